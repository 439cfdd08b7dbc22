package option

import "reflect"

// Table is a field that [Decode] leaves for later, as its keys are known only at run time. The
// zero value is empty.
type Table struct {
	// Key is the table's place in the file, as errors give it.
	Key string

	values reflect.Value
}

// Decode is the package's [Decode], with the keys shared among several structs.
func (t Table) Decode(into ...any) error {
	fields := map[string]reflect.Value{}
	for _, target := range into {
		addFields(fields, reflect.ValueOf(target).Elem())
	}
	return t.bind(fields)
}

// Lists decodes a table that holds only lists of tables, with the given names. With an error it
// still returns those that are right.
func (t Table) Lists(names []string) (map[string][]Table, error) {
	found := make([][]Table, len(names))
	fields := map[string]reflect.Value{}
	for i, name := range names {
		fields[name] = reflect.ValueOf(&found[i]).Elem()
	}
	err := t.bind(fields)
	lists := map[string][]Table{}
	for i, name := range names {
		lists[name] = found[i]
	}
	return lists, err
}

func (t Table) bind(fields map[string]reflect.Value) error {
	if !t.values.IsValid() {
		return nil
	}
	return bindFields(t.Key, t.values, fields)
}

// Strings calls visit with every string in the table, at any depth, and its key as errors give it.
// The strings of a list have the list's key.
func Strings(table map[string]any, visit func(key, value string)) {
	visitStrings("", reflect.ValueOf(table), visit)
}

func visitStrings(key string, v reflect.Value, visit func(key, value string)) {
	switch v.Kind() {
	case reflect.Interface:
		visitStrings(key, v.Elem(), visit)
	case reflect.String:
		visit(key, v.String())
	case reflect.Map:
		for _, name := range sortedKeys(v) {
			visitStrings(join(key, shown(name)), v.MapIndex(reflect.ValueOf(name)), visit)
		}
	case reflect.Slice:
		for i := range v.Len() {
			item, itsKey := reflect.ValueOf(v.Index(i).Interface()), key
			if item.Kind() == reflect.Map {
				itsKey = itemKey(key, i, v.Len())
			}
			visitStrings(itsKey, item, visit)
		}
	default:
	}
}
