package collector

import (
	"cmp"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Fault says what kind of error one of the port's counters counts, if it means [metric.Errors].
// It searches tables, so ask it of the counters that rose.
func (p *PortStatus) Fault(c Counter) metric.Fault {
	if c.Meaning != metric.Errors {
		return metric.NoFault
	}
	described := schema.Lookup(c.Measurement).Faults[c.Name]
	switch c.Measurement {
	case schema.Traffic:
		for field := range schema.TrafficFields {
			if field.String() == c.Name {
				return field.Fault()
			}
		}
	case schema.Standard, schema.Hardware:
		return cmp.Or(vendors.Lookup(p.Device.Driver).Fault(sourceOf(c.Measurement, c.Name)), described)
	}
	return described
}

// rawMeaning is that of a raw counter. One that feeds a field has none, since the field has it.
func rawMeaning(driver vendors.Driver, measurement, name string) metric.Meaning {
	source := sourceOf(measurement, name)
	switch {
	case driver.IsUnsound(source):
		return metric.NoMeaning
	case driver.Fault(source) != metric.NoFault:
		return metric.Errors
	}
	return schema.Lookup(measurement).Meanings[name]
}

// sourceOf spells a raw counter as the drivers' tables do.
func sourceOf(measurement, name string) string {
	if measurement == schema.Standard {
		return vendors.Standard + name
	}
	return name
}
