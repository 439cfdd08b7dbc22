package metric

import "math"

// Type is the type of a field's value. There is no unsigned type: InfluxDB 1.x refuses it.
type Type uint8

// The types of field.
const (
	IntType Type = iota
	FloatType
	TextType
)

// Field is a named value. Make one with the handle of a declared field, such as an [IntField].
// [Int], [Float] and [Text] are for the fields that a driver names.
type Field struct {
	Key  string
	text string
	num  int64
	typ  Type
}

// Int returns an integer field.
func Int(key string, v int64) Field { return Field{Key: key, num: v} }

// Float returns a floating-point field.
func Float(key string, v float64) Field {
	return Field{Key: key, num: int64(math.Float64bits(v)), typ: FloatType}
}

// Text returns a string field, with the value passed through [Clean].
func Text(key, v string) Field { return Field{Key: key, text: Clean(v), typ: TextType} }

// Type says which of Int, Float and Text holds the value.
func (f Field) Type() Type { return f.typ }

// Int returns the value of an integer field, and 0 for any other.
func (f Field) Int() int64 {
	if f.typ != IntType {
		return 0
	}
	return f.num
}

// Float returns the value of a floating-point or integer field, and 0 for a string field.
func (f Field) Float() float64 {
	if f.typ == FloatType {
		return math.Float64frombits(uint64(f.num))
	}
	return float64(f.num)
}

// Finite is false for a float that is infinite or no number, which no output can hold.
func (f Field) Finite() bool { return !math.IsNaN(f.Float()) && !math.IsInf(f.Float(), 0) }

// Text returns the value of a string field, and "" for any other.
func (f Field) Text() string { return f.text }

// Value returns the value as an int64, a float64 or a string.
func (f Field) Value() any {
	switch f.typ {
	case FloatType:
		return f.Float()
	case TextType:
		return f.text
	default:
		return f.num
	}
}
