package option

import (
	"reflect"
)

// Switch is an option that is written true, false or "auto".
type Switch uint8

// The positions.
const (
	Auto Switch = iota
	On
	Off
)

func (s *Switch) bind(key string, from reflect.Value) error {
	switch {
	case from.Kind() == reflect.Bool && from.Bool():
		*s = On
	case from.Kind() == reflect.Bool:
		*s = Off
	case from.Kind() == reflect.String && from.String() == "auto":
		*s = Auto
	default:
		return mismatch(key, from, `true or false, without quotes, or "auto"`)
	}
	return nil
}
