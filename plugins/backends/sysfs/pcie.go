package sysfs

import (
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// pcieLink holds the files of a PCIe link. It can retrain at any time, so its state is read at
// every poll. What the card is capable of is read once.
type pcieLink struct {
	watch                            watch
	width, maxWidth, speed, maxSpeed file
	mostLanes                        int64
	topSpeed                         float64
}

func newPCIeLink(host kernel.Host, path string) *pcieLink {
	return &pcieLink{
		watch: watch{handle: host.Keep(path)},
		width: newFile(host, path+"/current_link_width"), maxWidth: newFile(host, path+"/max_link_width"),
		speed: newFile(host, path+"/current_link_speed"), maxSpeed: newFile(host, path+"/max_link_speed"),
	}
}

func (l *pcieLink) read(p pass) {
	if l.watch.changed() {
		l.reset()
	}
	if lanes, ok := read(p, &l.width, parseLinkWidth); ok {
		p.report.Set(collector.NoPort, metric.Int("pcie_width", lanes))
	}
	if speed, ok := read(p, &l.speed, parseLinkSpeed); ok {
		p.report.Set(collector.NoPort, metric.Float("pcie_speed_gts", speed))
	}
	if readOnce(p, &l.maxWidth, parseLinkWidth, &l.mostLanes) {
		p.report.Set(collector.NoPort, metric.Int("pcie_width_max", l.mostLanes))
	}
	if readOnce(p, &l.maxSpeed, parseLinkSpeed, &l.topSpeed) {
		p.report.Set(collector.NoPort, metric.Float("pcie_speed_max_gts", l.topSpeed))
	}
}

// readOnce fills a value that is still zero, and reports whether it is known.
func readOnce[T int64 | float64](p pass, f *file, parse func([]byte) (T, error), known *T) bool {
	if *known == 0 {
		if value, ok := read(p, f, parse); ok {
			*known = value
		}
	}
	return *known != 0
}

func (l *pcieLink) reset() {
	l.mostLanes, l.topSpeed = 0, 0
	for _, f := range []*file{&l.width, &l.maxWidth, &l.speed, &l.maxSpeed} {
		f.reset()
	}
}
