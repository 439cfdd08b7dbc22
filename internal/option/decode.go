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
	if text, ok := to.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return bindText(key, from, text)
	}
	switch kind := to.Kind(); {
	case kind == reflect.Interface:
		to.Set(from)
	case kind == reflect.Pointer:
		to.Set(reflect.New(to.Type().Elem()))
		return bind(key, from, to.Elem())
	case kind == reflect.Struct && from.Kind() == reflect.Map:
		return bindStruct(key, from, to)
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

func bindStruct(key string, from, to reflect.Value) error {
	fields := map[string][]int{}
	for _, f := range reflect.VisibleFields(to.Type()) {
		if name := f.Tag.Get("toml"); name != "" && name != "-" {
			fields[name] = f.Index
		}
	}
	for _, name := range sortedKeys(from) {
		index, ok := fields[name]
		if !ok {
			return fmt.Errorf("%s: unknown key; %s", join(key, name), Suggest(name, slices.Collect(maps.Keys(fields))))
		}
		if err := bind(join(key, name), from.MapIndex(reflect.ValueOf(name)), to.FieldByIndex(index)); err != nil {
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
		if i := strings.IndexAny(name, " :"); i >= 0 {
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
	switch kind := t.Kind(); {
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
