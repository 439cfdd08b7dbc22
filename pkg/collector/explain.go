package collector

import (
	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/node"
)

// deviceExplainer is a [Backend] that can say what it leaves out of a device without a problem.
// It is also asked while it is off, and must ask nothing of the kernel.
type deviceExplainer interface {
	ExplainDevice(d *node.Device) []Gap
}

// settingsExplainer is like deviceExplainer, for what a backend's options leave out.
type settingsExplainer interface {
	ExplainSettings(f *node.Frame) []Gap
}

// Explain asks every backend what it was never asked to read, for the settings and by device.
func (c *Collector) Explain(f *node.Frame) (settings []Gap, devices map[string][]Gap) {
	devices = map[string][]Gap{}
	ask := func(b Backend) {
		if explainer, ok := b.(settingsExplainer); ok {
			guard.IgnorePanic(func() { settings = append(settings, explainer.ExplainSettings(f)...) })
		}
		for _, d := range f.Devices {
			if explainer, ok := b.(deviceExplainer); ok && d.Answered && !d.Management {
				guard.IgnorePanic(func() { devices[d.Name] = append(devices[d.Name], explainer.ExplainDevice(d)...) })
			}
		}
	}
	for _, p := range c.plugins {
		if b := c.backend(p.Name); b != nil {
			ask(b.Backend)
			continue
		}
		// One that cannot do without its table has nothing to add to being off.
		if idle, err := p.New(c.env.of(p.Name, c.tables)); err == nil {
			ask(idle)
			c.closer.start(idle.Close)
		}
	}
	return settings, devices
}
