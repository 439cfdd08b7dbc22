package collector

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Detail is one point of a [SlowReading], which stands until the next reading ends.
type Detail struct {
	Backend, Measurement string
	Port                 int // or NoPort
	// Netdev tells a bond's members apart, and Label the points of one netdev, as in "lane 2".
	Netdev, Label string
	// Time is that of the poll that began the reading, and Fresh says that it ended in this poll.
	Time   time.Time
	Fresh  bool
	Values []Value
	// Baseline says that the values are from [Report.AddBaseline], and not to be shown.
	Baseline bool
}

// Value is a field of a [Detail].
type Value struct {
	metric.Field
	Meaning metric.Meaning
	// A counter's Rise and PerSecond are since the last reading that had it.
	Rise      Optional[int64]
	PerSecond Optional[float64]
}

// Find returns the first value of a meaning, and whether there is one.
func (d Detail) Find(meaning metric.Meaning) (Value, bool) {
	i := slices.IndexFunc(d.Values, func(v Value) bool { return v.Meaning == meaning })
	if i < 0 {
		return Value{}, false
	}
	return d.Values[i], true
}

// series is a point's place among those of its measurement and port.
type series struct{ netdev, id, label string }

func seriesOf(p metric.Point, own []metric.Tag, m *metric.Measurement) (s series) {
	var words []string
	for _, tag := range own {
		if tag.Key == "netdev" {
			s.netdev = tag.Value
		} else if tag.Value != "" && tag.Key != "device" {
			words = append(words, tag.Key+" "+tag.Value)
		}
	}
	s.id = strings.Join(words, " ")
	s.label = s.id
	if m.Label != nil {
		ignorePanic(func() { s.label = m.Label(p) })
	}
	return s
}

type slowCounter struct {
	port int
	CounterID
}

// describe makes the details of a slow reading that has just ended. A counter that one reading
// lacks goes on from the last that had it, so that no error is missed.
func (s *survey) describe() {
	const gone = time.Hour
	if s.counters == nil {
		s.counters = map[slowCounter]lastRead{}
	}
	s.details = nil
	for _, p := range s.outcome {
		if d := s.detail(p); len(d.Values) > 0 {
			s.details = append(s.details, d)
		}
	}
	maps.DeleteFunc(s.counters, func(_ slowCounter, l lastRead) bool { return s.began-l.timed.ended > gone })
}

func (s *survey) detail(p portPoint) Detail {
	m := schema.Lookup(p.Name)
	place := seriesOf(p.Point, p.Tags, m)
	d := Detail{
		Backend: s.backend, Measurement: p.Name, Port: p.port,
		Netdev: place.netdev, Label: place.label, Time: s.outcomeTime, Baseline: p.baseline,
	}
	for _, f := range p.Fields {
		v := Value{Field: f, Meaning: m.Meanings[f.Key]}
		if (p.Kind == metric.Counter || m.Kind == metric.Counter) && f.Type() == metric.IntType {
			id := slowCounter{p.port, CounterID{p.Name, f.Key, place.netdev, place.id}}
			last := s.counters[id]
			v.Rise, v.PerSecond = last.advance(f.Int(), kernel.DeviceTiming{Began: s.began, Ended: s.began})
			s.counters[id] = last
		}
		if isFinite(f) {
			d.Values = append(d.Values, v)
		}
	}
	return d
}
