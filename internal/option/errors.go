package option

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// UnknownKeyError is a key that its table does not have.
type UnknownKeyError struct {
	Table, Name string
	// Known are the keys that it has.
	Known []string
}

// Key returns the whole path, such as agent.intervall.
func (e *UnknownKeyError) Key() string { return join(e.Table, shown(e.Name)) }

func (e *UnknownKeyError) Error() string {
	return e.Key() + ": unknown key; " + Suggest(e.Name, e.Known)
}

// Split returns the parts of an [errors.Join], at any depth, or else the one error.
func Split(err error) []error {
	if err == nil {
		return nil
	}
	// An error of fmt.Errorf can have several parts too, but would lose its own words.
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || reflect.TypeOf(err) != reflect.TypeOf(errors.Join(errors.ErrUnsupported)) {
		return []error{err}
	}
	var parts []error
	for _, part := range joined.Unwrap() {
		parts = append(parts, Split(part)...)
	}
	return parts
}

// Within puts a table's key before each of the errors, which begin with keys of that table.
// Like [errors.Join], it returns nil if they all are.
func Within(table string, errs ...error) error {
	parts := Split(errors.Join(errs...))
	for i, part := range parts {
		parts[i] = fmt.Errorf("%s.%w", table, part)
		unknown, ok := part.(*UnknownKeyError) //nolint:errorlint // a wrapper's words must stay
		if ok {
			inner := strings.TrimSuffix(table+"."+unknown.Table, ".")
			parts[i] = &UnknownKeyError{Table: inner, Name: unknown.Name, Known: unknown.Known}
		}
	}
	return errors.Join(parts...)
}

// At puts the key before the error about its value, unless that is nil.
func At(key string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", key, err)
}

// KeyOf returns the key with which an error about a configuration begins.
func KeyOf(err error) string {
	unknown, ok := errors.AsType[*UnknownKeyError](err)
	if ok {
		return unknown.Key()
	}
	key, _, _ := strings.Cut(err.Error(), ": ")
	return key
}

func join(key, name string) string {
	if key == "" {
		return name
	}
	return key + "." + name
}

// shown shortens a name for an error. One with a space or a colon may be a whole header, with its secret.
func shown(name string) string {
	short := fmt.Sprintf("%.64s", name)
	i := strings.IndexAny(short, " :")
	if i >= 0 {
		short = short[:i]
	}
	if short != name {
		return short + "..."
	}
	return name
}
