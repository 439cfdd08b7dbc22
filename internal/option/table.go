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

// Lists decodes a table that holds only lists of tables, with the given names.
func (t Table) Lists(names []string) (map[string][]Table, error) {
	found := make([][]Table, len(names))
	fields := map[string]reflect.Value{}
	for i, name := range names {
		fields[name] = reflect.ValueOf(&found[i]).Elem()
	}
	if err := t.bind(fields); err != nil {
		return nil, err
	}
	lists := map[string][]Table{}
	for i, name := range names {
		lists[name] = found[i]
	}
	return lists, nil
}

func (t Table) bind(fields map[string]reflect.Value) error {
	if !t.values.IsValid() {
		return nil
	}
	return bindFields(t.Key, t.values, fields)
}
