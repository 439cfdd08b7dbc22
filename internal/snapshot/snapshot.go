// Package snapshot arranges a poll's points by device, port and owner, for the commands that
// show them to a person. It goes by the tags that no configuration can turn off.
package snapshot

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Host is one poll. It never changes once made. Its text has not passed [Printable].
type Host struct {
	Name string
	Time time.Time
	// Devices are in the order of [CompareNames].
	Devices []*Device
	Owners  []Owner
	// Points are those about no one device.
	Points []metric.Point
	// Problems are those about no one device.
	Problems []collector.Problem
	Excluded []string
}

// Device is one device in one poll.
type Device struct {
	*collector.Device
	// Answered is false for a device that was not read in time.
	Answered bool
	PCIe     PCIe
	Ports    []*Port
	// Whole holds what is counted only for the whole device. It may be nil.
	Whole    *Port
	Points   []metric.Point
	Problems []collector.Problem
}

// PCIe is the state of a PCIe link, in lanes and GT/s. What is not known is 0.
type PCIe struct{ Width, MaxWidth, Speed, MaxSpeed float64 }

// Port is one port in one poll, or with [collector.NoPort] a device's own counters.
type Port struct {
	collector.Port
	Device *Device
	// State and PhysState are as sysfs spells them, and empty if they were not read.
	State, PhysState string
	// Rate is in bits per second, and 0 if it is not known.
	Rate float64
	// Saturated names the files of counters/ that are stuck at their maximum.
	Saturated []string
	Counters  map[Counter]int64
	// Rates holds the collector's rates, by the field of rdma_traffic.
	Rates map[string]float64
}

// Owner is what one process or kernel module holds on one device.
type Owner struct {
	metric.Point
	Device *Device
}

// New arranges a poll.
func New(result *collector.Result) *Host {
	h := &Host{Time: result.Time, Excluded: result.Excluded}
	byTag := make(map[string]*Device, len(result.Devices))
	for _, identity := range result.Devices {
		d := &Device{Device: identity}
		for _, port := range identity.Ports {
			d.Ports = append(d.Ports, newPort(d, port))
		}
		h.Devices, byTag[metric.Clean(d.Name)] = append(h.Devices, d), d
	}
	slices.SortFunc(h.Devices, func(a, b *Device) int { return CompareNames(a.Name, b.Name) })

	for _, p := range slices.Concat(result.Points, result.Standing) {
		h.Name = cmp.Or(h.Name, p.Tag("host"))
		switch d := byTag[p.Tag("device")]; {
		case d == nil:
			h.Points = append(h.Points, p)
		case p.Name == "rdma_owner":
			d.Points, h.Owners = append(d.Points, p), append(h.Owners, Owner{p, d})
		default:
			d.addPoint(p)
		}
	}
	for _, p := range result.Problems {
		if d := byTag[metric.Clean(p.Device)]; d != nil {
			d.addProblem(p)
		} else {
			h.Problems = append(h.Problems, p)
		}
	}
	return h
}

func newPort(d *Device, identity collector.Port) *Port {
	return &Port{Port: identity, Device: d, Counters: map[Counter]int64{}, Rates: map[string]float64{}}
}

func (d *Device) addPoint(p metric.Point) {
	d.Points = append(d.Points, p)
	number := func(key string) float64 { f, _ := p.Field(key); return f.Float() }
	text := func(key string) string { f, _ := p.Field(key); return f.Text() }
	switch p.Name {
	case "rdma_device":
		d.Answered = number("up") == 1
		d.PCIe = PCIe{number("pcie_width"), number("pcie_width_max"), number("pcie_speed_gts"), number("pcie_speed_max_gts")}
	case "rdma_port":
		port := d.port(p.Tag("port"))
		port.State, port.PhysState, port.Rate = text("state"), text("phys_state"), number("rate_bits_per_second")
	case "rdma_rates":
		port := d.port(p.Tag("port"))
		for _, f := range p.Fields {
			port.Rates[strings.TrimSuffix(f.Key, schema.RateSuffix)] = f.Float()
		}
	case Traffic, Standard, Hardware, Gauges, Pause, Ethtool:
		port, counter := d.port(p.Tag("port")), Counter{Measurement: p.Name, Priority: p.Tag("priority")}
		if p.Name == Pause || p.Name == Ethtool {
			counter.Netdev = p.Tag("netdev")
		}
		for _, f := range p.Fields {
			counter.Name = f.Key
			port.Counters[counter] = f.Int()
		}
	}
}

// port finds a port by its tag. A point without one is about the whole device.
func (d *Device) port(tag string) *Port {
	if number, err := strconv.Atoi(tag); err == nil {
		if i, ok := slices.BinarySearchFunc(d.Ports, number, func(p *Port, n int) int { return p.Number - n }); ok {
			return d.Ports[i]
		}
	}
	if d.Whole == nil {
		d.Whole = newPort(d, collector.Port{Number: collector.NoPort, Path: d.Path})
	}
	return d.Whole
}

func (d *Device) addProblem(p collector.Problem) {
	d.Problems = append(d.Problems, p)
	if port, counter, ok := Saturation(p); ok {
		d.port(port).Saturated = append(d.port(port).Saturated, counter)
	}
}

// Saturation returns the port and counter that a problem says is saturated, if it says so.
func Saturation(p collector.Problem) (port, counter string, ok bool) {
	rest, ok := strings.CutPrefix(p.Subject, "port ")
	if !ok || p.Cause != collector.Notice || p.Backend != "" {
		return "", "", false
	}
	return strings.Cut(rest, " ")
}

// Point returns the device's first point of a measurement.
func (d *Device) Point(measurement string) (metric.Point, bool) {
	i := slices.IndexFunc(d.Points, func(p metric.Point) bool { return p.Name == measurement })
	if i < 0 {
		return metric.Point{}, false
	}
	return d.Points[i], true
}

// Counted returns the ports, and Whole if there is one.
func (d *Device) Counted() []*Port {
	if d.Whole == nil {
		return d.Ports
	}
	return append(slices.Clip(d.Ports), d.Whole)
}

// PortsByName indexes all that [Device.Counted] gives. A nil host has none.
func (h *Host) PortsByName() map[string]*Port {
	ports := map[string]*Port{}
	if h != nil {
		for _, d := range h.Devices {
			for _, p := range d.Counted() {
				ports[p.Name()] = p
			}
		}
	}
	return ports
}

// Name is "mlx5_0/1" as the rdma tool writes it, and the bare device for its own counters.
func (p *Port) Name() string {
	if p.Number == collector.NoPort {
		return p.Device.Name
	}
	return p.Device.Name + "/" + strconv.Itoa(p.Number)
}

// Active reports whether the port can carry traffic.
func (p *Port) Active() bool { return p.State == "ACTIVE" || p.State == "ACTIVE_DEFER" }

// Count returns one of an owner's fields, and whether its dump gave it.
func (o Owner) Count(field string) (int64, bool) {
	f, ok := o.Field(field)
	return f.Int(), ok
}

// Workload names the owner's Slurm job or Kubernetes pod, if it has one.
func (o Owner) Workload() string {
	switch job, pod := o.Tag("job_id"), o.Tag("pod_name"); {
	case job != "":
		return "job " + job
	case pod != "":
		return "pod " + strings.TrimPrefix(o.Tag("pod_namespace")+"/"+pod, "/")
	}
	return ""
}
