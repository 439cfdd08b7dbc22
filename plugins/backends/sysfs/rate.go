package sysfs

import (
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

const (
	linkDowns      = "link_downed"
	linkRecoveries = "link_error_recovery"
)

// knownRate spares an InfiniBand port the query for its rate, which changes only when the link is
// trained anew. Where the poll cannot tell whether that has happened, the rate is read.
type knownRate struct {
	// lifetime is 0 if the rate must be read in every poll.
	lifetime time.Duration
	// ceiling is where the counts of flaps and of recoveries stick, or 0.
	ceiling uint64

	rate    int64
	sign    linkSign
	refresh guard.Schedule
}

// linkSign is what a poll has seen of a link before it comes to the rate.
type linkSign struct {
	state, physState  int64
	downs, recoveries uint64
}

func newKnownRate(env *collector.Env, dev *collector.Device, p collector.Port) knownRate {
	driver := vendors.Lookup(dev.Driver).At(vendors.Place{Virtual: dev.Virtual()})
	if env.Recording || env.Unabridged || p.LinkLayer != collector.InfiniBand ||
		driver.IsUnsound(vendors.Standard+linkDowns) {
		return knownRate{}
	}
	return knownRate{lifetime: env.SlowInterval, ceiling: driver.Ceiling(linkDowns, true)}
}

// fillerRate returns the value of a port's rate file that does not tell the link's rate, or 0.
func fillerRate(dev *collector.Device, p collector.Port) int64 {
	driver := vendors.Lookup(dev.Driver)
	if p.LinkLayer == collector.Ethernet && inOtherNetns(p) && !driver.OwnEthernetRate {
		return 100e9 // what Linux 6.1 makes of any speed above 40 Gb/s
	}
	return driver.FillerRate
}

func inOtherNetns(p collector.Port) bool { return p.Netdev != "" && p.NetdevPath == "" }

func (k *knownRate) read(p pass, f *file) int64 {
	sign, telling := k.look(p)
	if !telling || k.rate == 0 || sign != k.sign || k.refresh.Due(p.now, k.lifetime) {
		k.rate, _ = read(p, f, parseRate)
		k.sign = sign
		k.refresh.Ran(p.now)
	}
	return k.rate
}

func (k *knownRate) look(p pass) (sign linkSign, telling bool) {
	var hasDowns, hasRecoveries bool
	link := p.report.Link(p.port)
	sign.state, sign.physState = link.StateCode, link.PhysCode
	sign.downs, hasDowns = p.report.CounterValue(p.port, collector.Standard, linkDowns)
	sign.recoveries, hasRecoveries = p.report.CounterValue(p.port, collector.Standard, linkRecoveries)
	if !hasRecoveries {
		sign.recoveries = k.sign.recoveries
	}
	stuck := k.ceiling != 0 && (sign.downs == k.ceiling || sign.recoveries == k.ceiling)
	return sign, link.State != "" && hasDowns && !stuck
}

func (k *knownRate) forget() { k.rate = 0 }
