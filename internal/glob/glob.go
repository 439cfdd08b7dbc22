// Package glob matches names against lists of patterns with *, ?, [a-z] and {a,b}.
package glob

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/rdmastat/rdmastat/internal/suggest"
)

// Set matches a name that any of its patterns matches. The zero Set matches nothing.
type Set struct {
	patterns []string
}

// Compile checks the patterns.
func Compile(patterns []string) (Set, error) {
	var s Set
	for _, p := range patterns {
		if p == "" {
			return Set{}, errors.New(`empty pattern; remove it, or write "*" for everything`)
		}
		if !doublestar.ValidatePattern(flatten(p)) {
			return Set{}, fmt.Errorf(`bad pattern %q; close each [ and {, or put \ before a literal one`, p)
		}
		s.patterns = append(s.patterns, flatten(p))
	}
	return s, nil
}

// Empty reports whether the set has no patterns.
func (s Set) Empty() bool { return len(s.patterns) == 0 }

// Match reports whether any pattern matches the whole name.
func (s Set) Match(name string) bool {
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
	Include, Exclude Set
}

// Pass reports whether a name is included, as all are by an empty list, and not excluded.
func (f Filter) Pass(name string) bool {
	return (f.Include.Empty() || f.Include.Match(name)) && !f.Exclude.Match(name)
}

// Choose compiles patterns that pick from a fixed list of names, and refuses one that picks none.
func Choose(patterns, names []string) (Set, error) {
	for _, p := range patterns {
		one, err := Compile([]string{p})
		if err != nil {
			return Set{}, err
		}
		if !slices.ContainsFunc(names, one.Match) {
			return Set{}, fmt.Errorf("unknown name %q; %s", p, suggest.Fix(p, names))
		}
	}
	return Compile(patterns)
}
