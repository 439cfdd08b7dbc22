package cli

import (
	"errors"
	"flag"
	"fmt"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/option"
)

// windowFlags are -since and -until.
type windowFlags struct{ since, until string }

func (f *windowFlags) register(flags *flag.FlagSet) {
	add := func(name, help string, value *string) {
		flags.Func(name, help, func(text string) error {
			*value = text
			_, _, err := parseTime(text, time.Now())
			return err
		})
	}
	add("since", "begin at `TIME`: 02:14, '2026-12-30 02:14', RFC 3339, or a duration before now such as 90m or 2d",
		&f.since)
	add("until", "end at `TIME` (default now)", &f.until)
}

// resolve returns the window, in which an end that was not given is zero. It never reaches past now.
func (f *windowFlags) resolve(now time.Time) (since, until time.Time, err error) {
	var sinceDaily, untilDaily bool
	if f.since != "" {
		since, sinceDaily, _ = parseTime(f.since, now) // the flags have checked both
	}
	if f.until != "" {
		until, untilDaily, _ = parseTime(f.until, now)
	}
	switch {
	case since.IsZero() || until.IsZero():
	case untilDaily: // the first after since
		until, _, _ = parseTime(f.until, since.AddDate(0, 0, 1).Add(-1))
	case sinceDaily:
		since, _, _ = parseTime(f.since, until)
	}
	switch {
	case since.After(now):
		err = errors.New("-since is in the future")
	case !until.IsZero() && !since.Before(until):
		err = errors.New("-since must be before -until")
	case until.After(now):
		until = now
	}
	return since, until, err
}

// parseTime takes a time of day for the latest such, and then reports daily.
func parseTime(text string, now time.Time) (t time.Time, daily bool, err error) {
	now = now.Local()
	for _, layout := range []string{"15:04", time.TimeOnly} {
		if clock, err := time.Parse(layout, text); err == nil {
			t = time.Date(now.Year(), now.Month(), now.Day(), clock.Hour(), clock.Minute(), clock.Second(), 0, time.Local)
			if t.After(now) {
				t = t.AddDate(0, 0, -1)
			}
			return t, true, nil
		}
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), time.Local); err == nil {
			return t, false, nil
		}
	}
	// A bare number may be meant as 02:14, or as a Unix time.
	var ago option.Duration
	if strings.Trim(text, "0123456789.") != "" && ago.UnmarshalText([]byte(text)) == nil {
		return now.Add(-time.Duration(ago).Abs()), false, nil
	}
	return t, false, fmt.Errorf("%.64q is not a time; write one such as 02:14, '2026-12-30 02:14' or 90m", text)
}
