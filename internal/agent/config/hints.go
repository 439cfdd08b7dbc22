package config

import (
	_ "embed"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/option"
)

// telegrafKeys has lines of a table's name and keys that Telegraf takes there. A test writes it
// from Telegraf's source.
//
//go:embed telegraf_keys.txt
var telegrafKeys string

const underTelegraf = "run rdmastat under Telegraf (inputs.execd, or compiled in)"

var tableNumber = regexp.MustCompile(` \(number \d+\)`)

// withHint improves on the nearest name, for a key that is Telegraf's or is in the wrong table.
func withHint(err error) error {
	unknown, ok := errors.AsType[*option.UnknownKeyError](err)
	if !ok {
		return err
	}
	table := tableNumber.ReplaceAllString(unknown.Table, "")
	fix := otherWay(table, unknown)
	switch telegrafs := isTelegrafs(table, unknown.Name); {
	case telegrafs && fix != "":
		return fmt.Errorf("%s: only Telegraf takes this; %s, or %s", unknown.Key(), fix, underTelegraf)
	case telegrafs:
		return fmt.Errorf("%s: only Telegraf takes this; remove it, or %s", unknown.Key(), underTelegraf)
	case fix != "":
		return fmt.Errorf("%s: unknown key here; %s", unknown.Key(), fix)
	case strings.HasPrefix(table, "outputs."):
		// It may be the end of a token that an editor has wrapped.
		return fmt.Errorf("%s.%.64s: unknown key; %s",
			unknown.Table, option.Mask(unknown.Name), option.Suggest(unknown.Name, unknown.Known))
	default:
		return err
	}
}

// otherWay says how rdmastat does what the key was meant to, or returns "".
func otherWay(table string, unknown *option.UnknownKeyError) string {
	name, inInput := unknown.Name, strings.HasPrefix(table, "inputs.")
	switch {
	case table == "outputs" && name == "prometheus_client":
		return "use [[outputs.prometheus]], whose series have other names"
	case table == "inputs" || table == "outputs":
		return ""
	case name == "tags" && slices.Contains(unknown.Known, "static_tags"):
		return "write static_tags"
	case name == "tags" && !inInput:
		return "put the tags under [global_tags]"
	case name == "fieldpass" || name == "pass":
		return "write fieldinclude on an output"
	case name == "fielddrop" || name == "drop":
		return "write fieldexclude on an output"
	case hasKey[Agent](name):
		return "move it under [agent]"
	case hasKey[input](name):
		return "move it directly under [[inputs.rdmastat]], above any table that follows"
	case hasKey[filterKeys](name):
		return "move it to an output"
	default:
		return ""
	}
}

func isTelegrafs(table, name string) bool {
	// Every plugin of a kind takes some keys.
	everyPlugin := table
	kind, _, inPlugin := strings.Cut(table, ".")
	if inPlugin {
		everyPlugin = kind + ".*"
	}
	for line := range strings.Lines(telegrafKeys) {
		owner, keys, _ := strings.Cut(line, " ")
		applies := owner == "["+table+"]" || owner == "["+everyPlugin+"]"
		if applies && slices.Contains(strings.Fields(keys), name) {
			return true
		}
	}
	return false
}

func hasKey[Table any](name string) bool {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Table]()) {
		if name != "" && field.Tag.Get("toml") == name {
			return true
		}
	}
	return false
}
