package config

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/rdmastat/rdmastat/internal/option"
)

// withHint improves on the nearest name, for a key that is right but in the wrong table.
func withHint(err error) error {
	unknown, ok := errors.AsType[*option.UnknownKeyError](err)
	if !ok {
		return err
	}
	path, name := unknown.Key(), unknown.Name
	var fix string
	switch {
	case hasKey[Agent](name):
		fix = "move it under [agent]"
	case hasKey[input](name):
		fix = "move it directly under [[inputs.rdmastat]], above any table that follows"
	case path == "inputs.rdmastat.tags":
		fix = "put the tags under [global_tags]"
	case path == "inputs.rdmastat.namepass" || path == "inputs.rdmastat.namedrop":
		fix = "move it to an output"
	default:
		return err
	}
	return fmt.Errorf("%s: unknown key here; %s", path, fix)
}

func hasKey[Table any](name string) bool {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Table]()) {
		if name != "" && field.Tag.Get("toml") == name {
			return true
		}
	}
	return false
}
