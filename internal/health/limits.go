package health

import (
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/option"
)

// many bounds a count that has no natural limit.
const many = 1e15

// limit is a key of the health.limits table. Its help names the source of its default, if it has one.
type limit[T int64 | float64 | option.Duration] struct {
	key                string
	usual, least, most T
	help               string
}

// setting is a limit of any type.
type setting interface {
	name() string
	decode(written any) (float64, error)
	sample() string
	value(scope) float64
}

func (l *limit[T]) name() string { return l.key }

func (l *limit[T]) decode(written any) (float64, error) {
	var value T
	if err := option.DecodeValue(l.key, written, &value); err != nil {
		return 0, err
	}
	return float64(value), within(l.key, value, l.least, l.most)
}

func (l *limit[T]) sample() (lines string) {
	for _, line := range regexp.MustCompile(`.{1,71}(?: |$)`).FindAllString(l.help, -1) {
		lines += "  #   ## " + strings.TrimSpace(line) + "\n"
	}
	value := strings.Replace(fmt.Sprint(l.usual), "e-0", "e-", 1)
	if period, ok := any(l.usual).(option.Duration); ok {
		value = strconv.Quote(spell(time.Duration(period)))
	}
	return lines + "  #   " + l.key + " = " + value + "\n"
}

func (l *limit[T]) value(s scope) float64 { return float64(l.in(s)) }

// in returns the value that holds in a scope.
func (l *limit[T]) in(s scope) T {
	for _, o := range slices.Backward(s.overrides) {
		if value, set := o.limits[l.key]; set && o.covers(s) {
			return T(value)
		}
	}
	if value, set := s.limits[l.key]; set {
		return T(value)
	}
	return l.usual
}

// limitValues are those that a table sets, by key.
type limitValues map[string]float64

func allLimits() (all []setting) {
	for _, r := range rules {
		all = append(all, r.limits...)
	}
	return all
}

// decodeLimits passes over the other keys that the table may have.
func decodeLimits(table Table, others ...string) (limitValues, error) {
	known := map[string]setting{}
	for _, l := range allLimits() {
		known[l.name()] = l
	}
	values := limitValues{}
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(table)) {
		var err error
		if l := known[key]; l != nil {
			values[key], err = l.decode(table[key])
		} else if !slices.Contains(others, key) {
			err = &option.UnknownKeyError{Name: key, Known: slices.AppendSeq(slices.Clone(others), maps.Keys(known))}
		}
		errs = append(errs, err)
	}
	return values, errors.Join(errs...)
}

//go:embed sample.conf
var sample string

// Sample returns the health tables of the sample configuration. They follow those of the monitor.
func Sample() string {
	const header = "  # [inputs.rdmastat.health.limits]\n"
	var keys []string
	for _, l := range allLimits() {
		keys = append(keys, l.sample())
	}
	return strings.Replace(sample, header, header+strings.Join(keys, "  #\n"), 1)
}
