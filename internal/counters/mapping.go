package counters

import (
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/schema"
)

// This file reads the drivers' tables.

// table returns the driver's table as it holds for one of a device's ports.
func table(dev *node.Identity, port node.PortIdentity, besidePhysical bool) vendors.Driver {
	place := vendors.Place{
		Ethernet: port.LinkLayer == node.Ethernet, Virtual: dev.Virtual(), BesidePhysical: besidePhysical,
	}
	return vendors.Lookup(dev.Driver).At(place)
}

// findTerms returns the counters of a source, those that it adds first, or nil unless all are there.
func findTerms(indexes map[rawID]int, source string) (columns []int) {
	for _, id := range terms(source) {
		i, ok := indexes[id]
		if !ok {
			return nil
		}
		columns = append(columns, i)
	}
	return columns
}

// terms reads a source of a driver's table.
func terms(source string) (ids []rawID) {
	added, taken := vendors.Terms(source)
	for _, name := range slices.Concat(added, taken) {
		id := rawID{node.Hardware, name}
		if file, ok := strings.CutPrefix(name, vendors.Standard); ok {
			id = rawID{node.Standard, file}
		}
		ids = append(ids, id)
	}
	return ids
}

// Feeds names the fields of rdma_traffic that derive from any of some raw counters.
func Feeds(dev *node.Identity, set node.CounterSet, names []string) (fields []string) {
	place := vendors.Place{Ethernet: dev.Protocol != "ib" && dev.Protocol != "opa", Virtual: dev.Virtual()}
	uses := func(id rawID) bool { return id.set == set && slices.Contains(names, id.name) }
	for _, m := range vendors.Lookup(dev.Driver).At(place).Mappings() {
		if slices.ContainsFunc(m.Sources, func(source string) bool { return slices.ContainsFunc(terms(source), uses) }) {
			fields = append(fields, m.Field.String())
		}
	}
	return fields
}

// Derivable returns the fields of rdma_traffic that a port has, or would have if the listed counters gave values.
func Derivable(p *node.Port, listed []node.Source, besidePhysical bool) (fields []schema.TrafficField) {
	indexes := map[rawID]int{}
	for i, s := range listed {
		indexes[rawID{s.Set, s.Name}] = i
	}
	for _, m := range table(p.Device, p.PortIdentity, besidePhysical).Mappings() {
		isField := func(c node.Counter) bool { return c.Derived && c.Name == m.Field.String() }
		isListed := func(source string) bool { return findTerms(indexes, source) != nil }
		if slices.ContainsFunc(p.Counters, isField) || slices.ContainsFunc(m.Sources, isListed) {
			fields = append(fields, m.Field)
		}
	}
	return fields
}
