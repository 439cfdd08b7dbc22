package nldev

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/nldev"
	"github.com/rdmastat/rdmastat/internal/host/process"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// kinds are in the order of dumping: an object without an owner takes that of its PD, a PD
// that of its context, and a queue pair of the connection manager that of its CM id.
var kinds = [...]nldev.Kind{nldev.KindCtx, nldev.KindPD, nldev.KindCQ, nldev.KindMR, nldev.KindSRQ, nldev.KindCMID,
	nldev.KindQP}

// options is the [inputs.rdmastat.backend.nldev] table.
type options struct {
	Owners         option.Switch   `toml:"owners"`
	OwnersInterval option.Duration `toml:"owners_interval"`
	OwnerTags      []string        `toml:"owner_tags"`
	Usage          bool            `toml:"usage"`
	UsageTags      []string        `toml:"usage_tags"`
	MaxPoints      int             `toml:"max_points"`
	Details        []string        `toml:"details"`
	DetailFilter   struct {
		Type  []string `toml:"type"`
		State []string `toml:"state"`
		Comm  []string `toml:"comm"`
	} `toml:"detail_filter"`
	DriverDetails bool `toml:"driver_details"`
}

// settings are checked options.
type settings struct {
	owners        option.Switch
	driverDetails bool
	// usage asks for rdma_usage, and listsUsers for the dump of contexts in every poll.
	usage, listsUsers bool
	// listsHolders asks for as much of that as the history needs.
	listsHolders         bool
	interval             time.Duration
	maxPoints            int
	ownerTags, usageTags []string
	details              []nldev.Kind
	types, states, comms option.Globs
}

func defaultOptions() options {
	return options{
		Owners: option.Auto, OwnersInterval: option.Duration(time.Minute),
		OwnerTags: []string{"comm"}, MaxPoints: 1000,
	}
}

func newSettings(env *collector.Env) (settings, error) {
	o := defaultOptions()
	if err := env.Decode(&o); err != nil {
		return settings{}, err
	}
	s, err := o.check()
	if env.Unabridged {
		s.ownerTags = []string{"comm", "job_id", "pod_name", "pod_namespace", "username", "pid"}
		s.usageTags, s.maxPoints, s.details = s.ownerTags, defaultOptions().MaxPoints, nil
	}
	if env.Recording {
		s.widenForRecording(env.Listed)
	}
	s.listsUsers = s.usage || env.Recording || env.Unabridged && s.owners != option.Off
	s.listsHolders = env.History && !s.listsUsers && s.owners != option.Off
	return s, err
}

// widenForRecording asks for every dump that is safe, and for the others only as the configuration does.
func (s *settings) widenForRecording(listed bool) {
	s.ownerTags = process.Tags
	if !listed {
		s.details = nil
	}
	if !listed || s.owners == option.Off {
		s.owners = option.Auto
	}
}

func (o options) check() (s settings, err error) {
	s = settings{
		owners: o.Owners, usage: o.Usage, driverDetails: o.DriverDetails,
		interval: time.Duration(o.OwnersInterval), maxPoints: o.MaxPoints,
	}
	if s.interval <= 0 {
		return s, fmt.Errorf(`owners_interval: %v is not positive; write one such as "1m", or set owners = false`, s.interval)
	}
	if s.maxPoints <= 0 {
		return s, fmt.Errorf("max_points: %d is not positive; write a limit such as 1000", s.maxPoints)
	}
	if s.ownerTags, err = choose(o.OwnerTags, process.Tags); err != nil {
		return s, fmt.Errorf("owner_tags: %w", err)
	}
	if s.usageTags, err = o.chooseUsageTags(s.ownerTags); err != nil {
		return s, fmt.Errorf("usage_tags: %w", err)
	}
	if s.details, err = choose(o.Details, kinds[:]); err != nil {
		return s, fmt.Errorf("details: %w", err)
	}
	filter := o.DetailFilter
	if s.types, err = chooseValues(filter.Type, spellings[nldev.QPType], spellings[nldev.SRQType]); err != nil {
		return s, fmt.Errorf("detail_filter.type: %w", err)
	}
	if s.states, err = chooseValues(filter.State, spellings[nldev.QPState], spellings[nldev.CMState]); err != nil {
		return s, fmt.Errorf("detail_filter.state: %w", err)
	}
	if s.comms, err = option.CompileGlobs(filter.Comm); err != nil {
		return s, fmt.Errorf("detail_filter.comm: %w", err)
	}
	return s, nil
}

func (o options) chooseUsageTags(ownerTags []string) ([]string, error) {
	if len(o.UsageTags) == 0 {
		return ownerTags, nil
	}
	tags, err := choose(o.UsageTags, process.Tags)
	if err != nil {
		return nil, err
	}
	for _, tag := range tags {
		if !slices.Contains(ownerTags, tag) {
			return nil, fmt.Errorf("%q is not among the owner_tags; add it there", tag)
		}
	}
	return tags, nil
}

// choose returns those of all that the patterns pick.
func choose[S ~string](patterns []string, all []S) ([]S, error) {
	names := make([]string, len(all))
	for i, name := range all {
		names[i] = string(name)
	}
	set, err := option.ChooseGlobs(patterns, names)
	return slices.DeleteFunc(slices.Clone(all), func(name S) bool { return !set.Match(string(name)) }), err
}

// chooseValues compiles patterns, in either case, for the values of two enumerations.
func chooseValues(patterns []string, first, second func() []string) (option.Globs, error) {
	if len(patterns) == 0 {
		return option.Globs{}, nil
	}
	upper := make([]string, len(patterns))
	for i, p := range patterns {
		upper[i] = strings.ToUpper(p)
	}
	return option.ChooseGlobs(upper, append(first(), second()...))
}

// spellings lists the values of an enumeration that have names.
func spellings[T interface {
	~uint8
	fmt.Stringer
}]() (names []string) {
	for v := range 256 {
		if name := T(v).String(); name[0] > '9' {
			names = append(names, name)
		}
	}
	return names
}
