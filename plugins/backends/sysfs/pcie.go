package sysfs

import (
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// pcieLink holds the files of one end of a PCIe link. It can retrain at any time, so its state is
// read at every poll. What the end is capable of is read once.
type pcieLink struct {
	watch                            watch
	width, maxWidth, speed, maxSpeed file
	mostLanes                        int
	topSpeed                         float64
}

// failure is why a file gave no value.
type failure struct {
	path string
	err  error
}

func newPCIeLink(host kernel.Host, path string) *pcieLink {
	return &pcieLink{
		watch: watch{handle: host.Keep(path)},
		width: newFile(host, path+"/current_link_width"), maxWidth: newFile(host, path+"/max_link_width"),
		speed: newFile(host, path+"/current_link_speed"), maxSpeed: newFile(host, path+"/max_link_speed"),
	}
}

// read gives the maxima, and with current the state too, which is the same at both ends.
func (l *pcieLink) read(p pass, current bool) (state node.PCIeLink, failures []failure) {
	if !current && l.mostLanes != 0 && l.topSpeed != 0 {
		return node.PCIeLink{MaxWidth: l.mostLanes, MaxSpeed: l.topSpeed}, nil
	}
	if l.watch.changed() {
		l.reset()
	}
	if current {
		fill(p, &l.width, parseLinkWidth, &state.Width, &failures)
		fill(p, &l.speed, parseLinkSpeed, &state.Speed, &failures)
	}
	fill(p, &l.maxWidth, parseLinkWidth, &l.mostLanes, &failures)
	fill(p, &l.maxSpeed, parseLinkSpeed, &l.topSpeed, &failures)
	state.MaxWidth, state.MaxSpeed = l.mostLanes, l.topSpeed
	return state, failures
}

// fill reads a value that is still zero.
func fill[T int | float64](p pass, f *file, parse func([]byte) (T, error), known *T, failures *[]failure) {
	if *known != 0 {
		return
	}
	if v, err := value(p, f, parse); err != nil {
		*failures = append(*failures, failure{f.path, err})
	} else {
		*known = v
	}
}

func (l *pcieLink) reset() {
	l.mostLanes, l.topSpeed = 0, 0
	for _, f := range []*file{&l.width, &l.maxWidth, &l.speed, &l.maxSpeed} {
		f.reset()
	}
}

func (l *pcieLink) close() {
	l.watch.handle.Close()
	l.reset()
}
