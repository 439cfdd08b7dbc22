// Package option reads what users write in a configuration: tables, globs and mistyped names.
// Its errors name the key and the fix.
package option

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Decode fills the struct that into points to, by its fields' toml tags, and refuses unknown keys.
// Tables come from two TOML parsers, ours and Telegraf's, which cannot check them. Fields that the
// table does not name keep their values. A new element of a slice of structs first has its
// SetDefaults method called, if it has one.
//
// It goes on past an error, and returns them all for [Split]. A value that is wrong leaves its field
// as it was. Errors never quote a value, which may be a secret.
func Decode(table map[string]any, into any) error {
	return bind("", reflect.ValueOf(table), reflect.ValueOf(into).Elem())
}

// DecodeValue is like [Decode], for the value of one key.
func DecodeValue(key string, value, into any) error {
	return bind(key, reflect.ValueOf(value), reflect.ValueOf(into).Elem())
}

// unmarshaler is a value that can be written in several forms. Telegraf's parser knows the same method.
type unmarshaler interface {
	UnmarshalTOML(decode func(into any) error) error
}

func bind(key string, from, to reflect.Value) error {
	if from.Kind() == reflect.Interface {
		from = from.Elem()
	}
	if s, ok := to.Addr().Interface().(*Switch); ok {
		return s.bind(key, from)
	}
	if t, ok := to.Addr().Interface().(*time.Time); ok {
		return bindTime(key, from, t)
	}
	if custom, ok := to.Addr().Interface().(unmarshaler); ok {
		return At(key, custom.UnmarshalTOML(func(into any) error { return bind(key, from, reflect.ValueOf(into).Elem()) }))
	}
	if text, ok := to.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return bindText(key, from, text)
	}
	kind := to.Kind()
	switch {
	case to.Type() == reflect.TypeFor[Table]() && from.Kind() == reflect.Map:
		to.Set(reflect.ValueOf(Table{Key: key, values: from}))
	case kind == reflect.Interface:
		to.Set(from)
	case kind == reflect.Pointer:
		target := reflect.New(to.Type().Elem())
		if err := bind(key, from, target.Elem()); err != nil {
			return err
		}
		to.Set(target)
	case kind == reflect.Struct && from.Kind() == reflect.Map:
		fields := map[string]reflect.Value{}
		addFields(fields, to)
		return bindFields(key, from, fields)
	case kind == reflect.Map && from.Kind() == reflect.Map:
		return bindMap(key, from, to)
	case kind == reflect.Slice && from.Kind() == reflect.Slice:
		return bindSlice(key, from, to)
	case to.CanInt() && from.CanInt():
		to.SetInt(from.Int())
	case to.CanFloat() && (from.CanInt() || from.CanFloat()):
		return bindFloat(key, from.Convert(to.Type()), to)
	case (kind == reflect.String || kind == reflect.Bool) && kind == from.Kind():
		to.Set(from.Convert(to.Type()))
	default:
		return mismatch(key, from, expected(to.Type()))
	}
	return nil
}

func bindText(key string, from reflect.Value, to encoding.TextUnmarshaler) error {
	if from.Kind() != reflect.String && !from.CanInt() && !from.CanFloat() {
		return mismatch(key, from, "a string in quotes")
	}
	if err := to.UnmarshalText(fmt.Append(nil, from.Interface())); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

func bindTime(key string, from reflect.Value, to *time.Time) error {
	t, ok := from.Interface().(time.Time)
	if !ok {
		return mismatch(key, from, "a date and time such as 2027-01-15T00:00:00Z, without quotes")
	}
	*to = t
	return nil
}

func bindFloat(key string, from, to reflect.Value) error {
	if math.IsNaN(from.Float()) || math.IsInf(from.Float(), 0) {
		return fmt.Errorf("%s: is not a finite number; write one such as 0.5", key)
	}
	to.Set(from)
	return nil
}

// addFields adds a struct's fields under their keys.
func addFields(fields map[string]reflect.Value, of reflect.Value) {
	for _, f := range reflect.VisibleFields(of.Type()) {
		name, _, _ := strings.Cut(f.Tag.Get("toml"), ",")
		if name != "" && name != "-" {
			fields[name] = of.FieldByIndex(f.Index)
		}
	}
}

func bindFields(key string, from reflect.Value, fields map[string]reflect.Value) error {
	var errs []error
	known := slices.Collect(maps.Keys(fields))
	for _, name := range sortedKeys(from) {
		field, ok := fields[name]
		if ok {
			errs = append(errs, bind(join(key, name), from.MapIndex(reflect.ValueOf(name)), field))
		} else {
			errs = append(errs, &UnknownKeyError{Table: key, Name: name, Known: known})
		}
	}
	return errors.Join(errs...)
}

func bindMap(key string, from, to reflect.Value) error {
	var errs []error
	to.Set(reflect.MakeMap(to.Type()))
	for _, name := range sortedKeys(from) {
		value := reflect.New(to.Type().Elem()).Elem()
		err := bind(join(key, shown(name)), from.MapIndex(reflect.ValueOf(name)), value)
		if err == nil || !value.IsZero() {
			to.SetMapIndex(reflect.ValueOf(name), value)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func bindSlice(key string, from, to reflect.Value) error {
	var errs []error
	list := reflect.MakeSlice(to.Type(), from.Len(), from.Len())
	for i := range from.Len() {
		if d, ok := list.Index(i).Addr().Interface().(interface{ SetDefaults() }); ok {
			d.SetDefaults()
		}
		err := bind(itemKey(key, i, from.Len()), from.Index(i), list.Index(i))
		// What is right in a table is kept, so that its values can be checked too.
		if err != nil && reflect.ValueOf(from.Index(i).Interface()).Kind() != reflect.Map {
			return err
		}
		errs = append(errs, err)
	}
	to.Set(list)
	return errors.Join(errs...)
}

func itemKey(list string, i, length int) string {
	if length == 1 {
		return list
	}
	return fmt.Sprintf("%s (number %d)", list, i+1)
}

func sortedKeys(table reflect.Value) []string {
	var keys []string
	for _, k := range table.MapKeys() {
		keys = append(keys, k.String())
	}
	slices.Sort(keys)
	return keys
}

func mismatch(key string, from reflect.Value, want string) error {
	found := map[reflect.Kind]string{
		reflect.String: "a string", reflect.Bool: "a boolean", reflect.Int: "a number", reflect.Int64: "a number",
		reflect.Float64: "a fraction", reflect.Slice: "a list", reflect.Map: "a table", reflect.Struct: "a date",
	}[from.Kind()]
	return fmt.Errorf("%s: found %s; write %s", key, found, want)
}

func expected(t reflect.Type) string {
	kind := t.Kind()
	switch {
	case kind == reflect.String:
		return "a string in quotes"
	case kind == reflect.Float32 || kind == reflect.Float64:
		return "a number such as 0.5, without quotes"
	case kind == reflect.Bool:
		return "true or false, without quotes"
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Struct:
		return "a table whose name is in double brackets, [[like.this]]"
	case kind == reflect.Slice:
		return `a list in brackets, such as ["a", "b"]`
	case kind == reflect.Struct || kind == reflect.Map:
		return "a table, in braces or under a name in single brackets, [like.this]"
	default:
		return "a whole number, without quotes"
	}
}
