// Package option reads what users write in a configuration: tables, globs and mistyped names.
// Its errors name the key and the fix.
package option

import (
	"encoding"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// UnknownKeyError is a key that its table does not have.
type UnknownKeyError struct {
	Table, Name string
	// Known are the keys that it has.
	Known []string
}

// Key returns the whole path, such as agent.intervall.
func (e *UnknownKeyError) Key() string { return join(e.Table, e.Name) }

func (e *UnknownKeyError) Error() string {
	return e.Key() + ": unknown key; " + Suggest(e.Name, e.Known)
}

// Decode fills the struct that into points to, by its fields' toml tags, and refuses unknown keys.
// Tables come from two TOML parsers, ours and Telegraf's, which cannot check them. Fields that the
// table does not name keep their values. A new element of a slice of structs first has its
// SetDefaults method called, if it has one. Errors never quote a value, which may be a secret.
func Decode(table map[string]any, into any) error {
	return bind("", reflect.ValueOf(table), reflect.ValueOf(into).Elem())
}

func bind(key string, from, to reflect.Value) error {
	if from.Kind() == reflect.Interface {
		from = from.Elem()
	}
	if s, ok := to.Addr().Interface().(*Switch); ok {
		return s.bind(key, from)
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
		to.Set(reflect.New(to.Type().Elem()))
		return bind(key, from, to.Elem())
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

// addFields adds a struct's fields under their keys.
func addFields(fields map[string]reflect.Value, of reflect.Value) {
	for _, f := range reflect.VisibleFields(of.Type()) {
		name := f.Tag.Get("toml")
		if name != "" && name != "-" {
			fields[name] = of.FieldByIndex(f.Index)
		}
	}
}

func bindFields(key string, from reflect.Value, fields map[string]reflect.Value) error {
	for _, name := range sortedKeys(from) {
		field, ok := fields[name]
		if !ok {
			return &UnknownKeyError{Table: key, Name: name, Known: slices.Collect(maps.Keys(fields))}
		}
		if err := bind(join(key, name), from.MapIndex(reflect.ValueOf(name)), field); err != nil {
			return err
		}
	}
	return nil
}

func bindMap(key string, from, to reflect.Value) error {
	to.Set(reflect.MakeMap(to.Type()))
	for _, name := range sortedKeys(from) {
		value := reflect.New(to.Type().Elem()).Elem()
		// A name with a space or a colon may be a whole header, with its secret.
		shown := name
		i := strings.IndexAny(name, " :")
		if i >= 0 {
			shown = name[:i] + "..."
		}
		if err := bind(join(key, shown), from.MapIndex(reflect.ValueOf(name)), value); err != nil {
			return err
		}
		to.SetMapIndex(reflect.ValueOf(name), value)
	}
	return nil
}

func bindSlice(key string, from, to reflect.Value) error {
	to.Set(reflect.MakeSlice(to.Type(), from.Len(), from.Len()))
	for i := range from.Len() {
		if d, ok := to.Index(i).Addr().Interface().(interface{ SetDefaults() }); ok {
			d.SetDefaults()
		}
		item := key
		if from.Len() > 1 {
			item = fmt.Sprintf("%s (number %d)", key, i+1)
		}
		if err := bind(item, from.Index(i), to.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func sortedKeys(table reflect.Value) []string {
	var keys []string
	for _, k := range table.MapKeys() {
		keys = append(keys, k.String())
	}
	slices.Sort(keys)
	return keys
}

func join(key, name string) string {
	if key == "" {
		return name
	}
	return key + "." + name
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
	case kind == reflect.Bool:
		return "true or false, without quotes"
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Struct:
		return "a table whose name stands in double brackets, [[like.this]]"
	case kind == reflect.Slice:
		return `a list in brackets, such as ["a", "b"]`
	case kind == reflect.Struct || kind == reflect.Map:
		return "a table, in braces or under a name in single brackets, [like.this]"
	default:
		return "a whole number, without quotes"
	}
}
