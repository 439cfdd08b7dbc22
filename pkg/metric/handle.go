package metric

// IntField is an integer field that [Measurement.Int] has declared.
type IntField struct{ handle }

// FloatField is a floating-point field that [Measurement.Float] has declared.
type FloatField struct{ handle }

// TextField is a string field that [Measurement.Text] has declared.
type TextField struct{ handle }

type handle struct{ key string }

// Key returns the field's name.
func (h handle) Key() string { return h.key }

// Of returns the field with a value.
func (f IntField) Of(v int64) Field { return Int(f.key, v) }

// Of returns the field with a value.
func (f FloatField) Of(v float64) Field { return Float(f.key, v) }

// Of returns the field with a value, which passes [Clean].
func (f TextField) Of(v string) Field { return Text(f.key, v) }

// Int declares an integer field. The arguments are those of a [FieldInfo].
func (m *Measurement) Int(name, unit, source, help string, traits ...Trait) IntField {
	return IntField{m.declare(Info(name, unit, source, help), traits)}
}

// Float declares a floating-point field. Its unit may be empty.
func (m *Measurement) Float(name, unit, source, help string, traits ...Trait) FloatField {
	if unit != "" {
		unit = ", " + unit
	}
	return FloatField{m.declare(Info(name, "float"+unit, source, help), traits)}
}

// Text declares a string field.
func (m *Measurement) Text(name, source, help string, traits ...Trait) TextField {
	return TextField{m.declare(Info(name, "text", source, help), traits)}
}

// Point returns a point of the measurement, which takes over the slices.
func (m *Measurement) Point(tags []Tag, fields ...Field) Point {
	return Point{Name: m.Name, Kind: m.Kind, Tags: tags, Fields: fields}
}

func (m *Measurement) declare(info FieldInfo, traits []Trait) handle {
	m.Fields = append(m.Fields, info)
	for _, t := range traits {
		t.give(m, info.Name)
	}
	return handle{info.Name}
}

// Trait is a [Meaning], a [Fault], which implies [Errors], or a [BaseUnit].
type Trait interface {
	give(m *Measurement, field string)
}

func (meaning Meaning) give(m *Measurement, field string) { put(&m.Meanings, field, meaning) }
func (unit BaseUnit) give(m *Measurement, field string)   { put(&m.BaseUnits, field, unit) }

func (f Fault) give(m *Measurement, field string) {
	Errors.give(m, field)
	put(&m.Faults, field, f)
}

func put[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}
