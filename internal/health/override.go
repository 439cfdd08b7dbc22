package health

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/health/memory"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
)

// override is an [[inputs.rdmastat.health.override]] table.
type override struct {
	match  patterns
	checks []Kind
	// status replaces that of an alarm, if it is known. OK turns the check off.
	status node.Optional[Status]
	until  time.Time
	limits limitValues
}

func compileOverride(table Table) (*override, error) {
	var (
		o      override
		match  []string
		status string
		errs   []error
	)
	own := map[string]any{"match": &match, "checks": &o.checks, "status": &status, "until": &o.until}
	keys := slices.Sorted(maps.Keys(own))
	for _, key := range keys {
		if written, given := table[key]; given {
			errs = append(errs, option.DecodeValue(key, written, own[key]))
		}
	}
	var limitsErr, matchErr error
	o.limits, limitsErr = decodeLimits(table, keys...)
	o.match, matchErr = compilePatterns(match)
	statuses := map[string]Status{"CRITICAL": Critical, "WARNING": Warning, "OFF": OK}
	o.status.Value, o.status.Known = statuses[strings.ToUpper(status)]
	errs = append(errs, limitsErr, option.At("match", matchErr))
	for _, name := range o.checks {
		errs = append(errs, option.At("checks", o.checkName(name)))
	}

	// An empty list, as from a template with nothing to fill in, must not come to mean every port.
	for key, length := range map[string]int{"match": len(match), "checks": len(o.checks)} {
		if _, given := table[key]; given && length == 0 && errors.Join(errs...) == nil {
			errs = append(errs, fmt.Errorf("%s: the list is empty; leave the key out to mean all", key))
		}
	}
	switch {
	case status != "" && !o.status.Known:
		errs = append(errs, errors.New(`status: write "CRITICAL", "WARNING" or "off"`))
	case status == "" && len(o.limits) == 0 && errors.Join(errs...) == nil:
		errs = append(errs, errors.New("status: the table changes nothing; give it a status or a limit"))
	}
	return &o, errors.Join(errs...)
}

func (o *override) checkName(name Kind) error {
	var names []string
	for _, r := range rules {
		names = append(names, string(r.name))
	}
	switch {
	case name == Visibility:
		return errors.New("what cannot be examined stays UNKNOWN; put the device in ignore")
	case name == QPs && o.status.Value == Critical:
		return errors.New("qps blames a job, and only faults of a link or the host can be CRITICAL")
	case ruleNamed(rules, name) == nil:
		return fmt.Errorf("%.64q is not a check; %s", name, option.Suggest(string(name), names))
	}
	return nil
}

// scope is one check on one place, now. It decides which limits and overrides hold.
type scope struct {
	*policy
	check Kind
	place memory.Place
}

func (o *override) covers(s scope) bool {
	return !o.hasEnded(s.now) && (o.checks == nil || slices.Contains(o.checks, s.check)) &&
		(o.match.Empty() || s.place.Matches(o.match.Globs))
}

func (o *override) hasEnded(now time.Time) bool { return !o.until.IsZero() && !now.Before(o.until) }

// status returns what the last override that covers the scope makes of an alarm.
func (s scope) status() (status Status, overridden bool) {
	for _, o := range slices.Backward(s.overrides) {
		if o.status.Known && s.check != Visibility && o.covers(s) {
			return o.status.Value, true
		}
	}
	return OK, false
}

// isOff reports whether the check is skipped, or turned off for the place.
func (s scope) isOff() bool {
	status, overridden := s.status()
	return s.skip[s.check] || overridden && status == OK
}

// isLowered reports whether an operator has said that a fault here is no reason to drain.
func (s scope) isLowered() bool {
	status, overridden := s.status()
	return overridden && status != Critical
}
