package health

import (
	"slices"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// verdict sums up the standing findings on a host or a device.
type verdict struct {
	status   Status
	findings int64
}

func (m *Monitor) addPoints(result *collector.Result, report Report) {
	e := m.engine
	names := make([]string, 0, len(result.Status.Devices)) // as the findings spell them
	raw := map[string]string{}                             // where the host spells them otherwise
	for _, d := range result.Status.Devices {
		name := text.Printable(d.Name)
		if name != d.Name {
			raw[name] = d.Name
		}
		if !e.ignores(d.Name, d.PCIAddress) {
			names = append(names, name)
		}
	}
	add := func(device string, port int, p metric.Point) {
		if raw[device] != "" {
			device = raw[device]
		}
		m.Append(result, device, port, p)
	}

	verdicts := map[string]verdict{}
	judged := slices.DeleteFunc(slices.Clone(e.memory.Standing), func(s *standing) bool { return s.unjudged })
	for _, s := range judged {
		v := verdicts[s.Device]
		if s.Status.gravity() > v.status.gravity() {
			v.status = s.Status
		}
		v.findings++
		verdicts[s.Device] = v
		add(s.Device, s.Port, metric.Point{
			Name: schema.Finding, Tags: []metric.Tag{{Key: "check", Value: string(s.Check)}},
			Fields: []metric.Field{
				metric.Int("status", int64(s.Status)),
				metric.Int("since", e.epoch.Add(s.Since).Unix()),
				metric.Text("message", e.wording(s)),
			},
		})
	}
	verdicts[""] = verdict{report.Status, int64(len(judged))}

	names = append(names, "")
	fields := make([]metric.Field, 0, 2*len(names)+1)
	addVerdict := func(device string) {
		v := verdicts[device]
		delete(verdicts, device)
		first := len(fields)
		fields = append(fields, metric.Int("status", int64(v.status)), metric.Int("findings", v.findings))
		if device == "" && e.keeper.failing() {
			fields = append(fields, metric.Int("unsaved", 1))
		}
		add(device, collector.NoPort, metric.Point{Name: schema.Health, Fields: slices.Clip(fields[first:])})
	}
	for _, name := range names {
		addVerdict(name)
	}
	for _, s := range judged {
		if _, gone := verdicts[s.Device]; gone {
			addVerdict(s.Device)
		}
	}
}
