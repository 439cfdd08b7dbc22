package cli

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/option"
)

// windowFlags are -since and -until.
type windowFlags struct{ since, until string }

func (f *windowFlags) register(flags *flag.FlagSet) {
	add := func(name, help string, value *string) {
		flags.Func(name, help, func(typed string) error {
			*value = typed
			_, _, err := parseTime(typed, time.Now())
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
func parseTime(typed string, now time.Time) (t time.Time, daily bool, err error) {
	now = now.Local()
	// The layouts want AM and PM in capitals.
	s := strings.ToUpper(strings.Join(strings.Fields(typed), " "))
	if clock, ok := parseClock(s); ok {
		if t = onDay(now, clock); t.After(now) {
			t = t.AddDate(0, 0, -1)
		}
		return t, true, nil
	}
	word, rest, _ := strings.Cut(s, " ")
	if days, isDay := map[string]int{"TODAY": 0, "YESTERDAY": -1}[word]; isDay {
		if clock, ok := parseClock(cmp.Or(rest, "00:00")); ok {
			return onDay(now.AddDate(0, 0, days), clock), false, nil
		}
	}
	if t, ok := parseDate(s); ok {
		return t, false, nil
	}
	if ago, ok := parseAgo(strings.TrimSpace(typed)); ok {
		return now.Add(-ago), false, nil
	}
	return t, false, fmt.Errorf("%.64q is not a time; write one such as 02:14, '2026-12-30 02:14' or 90m", typed)
}

func parseClock(s string) (time.Time, bool) {
	for _, layout := range []string{"15:04", time.TimeOnly, "3PM", "3 PM", "3:04PM", "3:04 PM"} {
		if clock, err := time.Parse(layout, s); err == nil {
			return clock, true
		}
	}
	return time.Time{}, false
}

func onDay(day, clock time.Time) time.Time {
	return time.Date(day.Year(), day.Month(), day.Day(), clock.Hour(), clock.Minute(), clock.Second(), 0, time.Local)
}

// parseDate also reads the times that we print, which end with the name of their zone.
func parseDate(s string) (time.Time, bool) {
	s = strings.Replace(s, " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, s, time.Local); err == nil {
			return t, true
		}
		// Any other zone's name would be given the offset 0.
		t, err := time.ParseInLocation(layout+" MST", s, time.Local)
		if err == nil && (t.Location() == time.Local || t.Location() == time.UTC) {
			return t, true
		}
	}
	return time.Time{}, false
}

var spelledUnit = text.Pattern(`^([\d.]+) ?(?:(s)ec(?:ond)?|(m)in(?:ute)?|(h)(?:ou)?r|(d)ay)s?$`)

func parseAgo(s string) (time.Duration, bool) {
	if s == "now" {
		return 0, true
	}
	ago, err := parseDuration(spelledUnit().ReplaceAllString(strings.TrimSuffix(s, " ago"), "$1$2$3$4$5"))
	return ago.Abs(), err == nil && s != "0"
}

// parseDuration knows days. It refuses a bare number but 0, which may be meant as hours, as 02:14 or as a Unix time.
func parseDuration(s string) (time.Duration, error) {
	var d option.Duration
	if _, err := strconv.ParseFloat(s, 64); err == nil && s != "0" || d.UnmarshalText([]byte(s)) != nil {
		return 0, errors.New("write a duration such as 90m, 2h or 3d")
	}
	return time.Duration(d), nil
}
