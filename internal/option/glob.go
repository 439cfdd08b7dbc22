package option

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Limits on one list. Matching tries each combination of a pattern's {a,b} in turn.
const (
	maxPatternLen = 4096
	maxPatterns   = 10000
)

// Globs matches names against patterns with *, ?, [a-z] and {a,b}. The zero value matches nothing.
type Globs struct {
	patterns []string
}

// CompileGlobs checks the patterns.
func CompileGlobs(patterns []string) (Globs, error) {
	var s Globs
	count := 0
	for _, p := range patterns {
		if len(p) > maxPatternLen {
			return Globs{}, fmt.Errorf("the pattern %.32q... has more than %d bytes; split it", p, maxPatternLen)
		}
		if p == "" {
			return Globs{}, errors.New(`empty pattern; remove it, or write "*" for everything`)
		}
		if !doublestar.ValidatePattern(flatten(p)) {
			return Globs{}, fmt.Errorf(`bad pattern %q; close each [ and {, or put \ before a literal one`, p)
		}
		count += combinations(p)
		if count > maxPatterns {
			return Globs{}, fmt.Errorf("more than %d patterns, with each choice of {a,b} counted as one; "+
				"use * or [a-z] to make them fewer", maxPatterns)
		}
		s.patterns = append(s.patterns, flatten(p))
	}
	return s, nil
}

// combinations counts the patterns without braces that a valid one stands for, as far as the limit.
func combinations(pattern string) int {
	// A level of braces has the count of its finished alternatives, and that of the one being read.
	type level struct{ done, current int }
	levels := []level{{0, 1}}
	for i := 0; i < len(pattern); i++ {
		top := len(levels) - 1
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '{':
			levels = append(levels, level{0, 1})
		case c == ',' && top > 0:
			levels[top] = level{levels[top].done + levels[top].current, 1}
		case c == '}' && top > 0:
			product := levels[top-1].current * (levels[top].done + levels[top].current)
			levels[top-1].current = min(product, maxPatterns+1)
			levels = levels[:top]
		}
	}
	count := 1
	for _, l := range levels { // a { inside [] leaves one open
		count = min(count*(l.done+l.current), maxPatterns+1)
	}
	return count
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

// Empty reports whether both lists are, so that everything passes.
func (f Filter) Empty() bool { return f.Include.Empty() && f.Exclude.Empty() }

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
			return Globs{}, fmt.Errorf("unknown name %.64q; %s", p, Suggest(p, names))
		}
	}
	return CompileGlobs(patterns)
}
