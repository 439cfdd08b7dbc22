package points

import (
	"slices"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// summary sums up the conditions of a host or a device.
type summary struct {
	status     node.Status
	conditions int64
}

// addVerdict writes rdma_finding and rdma_health, also for a device that has gone.
func (b *builder) addVerdict(f *node.Frame) {
	v, summaries := f.Verdict, map[string]summary{}
	for _, c := range v.Conditions {
		s := summaries[c.Device]
		if c.Status.Severity() > s.status.Severity() {
			s.status = c.Status
		}
		s.conditions++
		summaries[c.Device] = s
		b.put(schema.FindingStatus.Of(int64(c.Status)), schema.FindingSince.Of(c.Since.Unix()),
			schema.FindingMessage.Of(c.Message), schema.FindingAction.Of(c.Action))
		if ticket := c.Where.Brief(); ticket != "" {
			b.put(schema.FindingTicket.Of(ticket))
		}
		tags := pairs("check", string(c.Check), "blame", string(c.Blame))
		p := metric.Point{Name: schema.Finding, Tags: tags, Fields: b.take()}
		b.addRecord(node.Record{Point: p}, c.Device, b.tagsOf(c.Device, c.Port))
	}
	summaries[""] = summary{v.Status, int64(len(v.Conditions))}

	addHealth := func(device string) {
		s := summaries[device]
		delete(summaries, device)
		b.put(schema.HealthStatus.Of(int64(s.status)), schema.HealthFindings.Of(s.conditions))
		if device == "" && v.Unsaved {
			b.put(schema.HealthUnsaved.Of(1))
		}
		b.end(schema.Health, b.tagsOf(device, node.NoPort), device, nil)
	}
	for _, d := range f.Devices {
		if !slices.Contains(v.Ignored, d.Name) {
			addHealth(d.Name)
		}
	}
	addHealth("")
	for _, c := range v.Conditions {
		if _, gone := summaries[c.Device]; gone {
			addHealth(c.Device)
		}
	}
}

// tagsOf takes "" for the host. The device need not be there.
func (b *builder) tagsOf(device string, port int) []metric.Tag {
	switch known := b.devices[device]; {
	case device == "":
		return b.tagger.host
	case known != nil:
		return known.tags.forPort(port)
	}
	return b.tagger.forDevice(&node.Identity{Name: device}).forPort(port)
}
