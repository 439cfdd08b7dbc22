package option

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Globs matches names against patterns with *, ?, [a-z] and {a,b}. The zero value matches nothing.
type Globs struct {
	patterns []string
}

// CompileGlobs checks the patterns.
func CompileGlobs(patterns []string) (Globs, error) {
	var s Globs
	for _, p := range patterns {
		if p == "" {
			return Globs{}, errors.New(`empty pattern; remove it, or write "*" for everything`)
		}
		if !doublestar.ValidatePattern(flatten(p)) {
			return Globs{}, fmt.Errorf(`bad pattern %q; close each [ and {, or put \ before a literal one`, p)
		}
		s.patterns = append(s.patterns, flatten(p))
	}
	return s, nil
}

// Empty reports whether the set has no patterns.
func (s Globs) Empty() bool { return len(s.patterns) == 0 }

// Match reports whether any pattern matches the whole name.
func (s Globs) Match(name string) bool {
	for _, p := range s.patterns {
		if doublestar.MatchUnvalidated(p, flatten(name)) {
			return true
		}
	}
	return false
}

// flatten hides slashes from the matcher: names are not paths, so * must match them too.
func flatten(s string) string { return strings.ReplaceAll(s, "/", "\x00") }

// Filter is a pair of include and exclude lists. The zero Filter passes everything.
type Filter struct {
	Include, Exclude Globs
}

// Pass reports whether a name is included, as all are by an empty list, and not excluded.
func (f Filter) Pass(name string) bool {
	return (f.Include.Empty() || f.Include.Match(name)) && !f.Exclude.Match(name)
}

// ChooseGlobs compiles patterns that pick from a fixed list of names, and refuses one that picks none.
func ChooseGlobs(patterns, names []string) (Globs, error) {
	for _, p := range patterns {
		one, err := CompileGlobs([]string{p})
		if err != nil {
			return Globs{}, err
		}
		if !slices.ContainsFunc(names, one.Match) {
			return Globs{}, fmt.Errorf("unknown name %q; %s", p, Suggest(p, names))
		}
	}
	return CompileGlobs(patterns)
}
