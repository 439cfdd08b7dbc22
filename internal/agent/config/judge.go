package config

import (
	"os"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/option"
)

// LoadToJudge is [Load] for a command that looks at the host, and may be run by a user who lacks the
// service's variables. Those in more stand in for any that are not set. One that has no value even so
// is an error only where it bears on a verdict, or once the outputs are made.
func LoadToJudge(path string, more map[string]string) (*Config, error) {
	c := defaults(path)
	c.toJudge = true
	c.lookup = func(variable string) (string, bool) {
		value, set := os.LookupEnv(variable)
		if !set {
			value, set = more[variable]
		}
		return value, set
	}
	return c.load()
}

// unneeded are the tables that no verdict depends on.
var unneeded = []string{"agent", "global_tags", "outputs", "tags", "static_tags"}

// dropUnneeded removes each of those that holds a variable without a value, and reports whether no
// such variable is left.
func dropUnneeded(table map[string]any) bool {
	for key, value := range table {
		switch value := value.(type) {
		case map[string]any:
			if slices.Contains(unneeded, key) && hasUnfilled(value) {
				delete(table, key)
			} else {
				dropUnneeded(value)
			}
		case []map[string]any:
			for _, item := range value {
				dropUnneeded(item)
			}
		}
	}
	return !hasUnfilled(table)
}

func hasUnfilled(table map[string]any) (found bool) {
	option.Strings(table, func(key, value string) { found = found || strings.Contains(key+value, unfilled) })
	return found
}
