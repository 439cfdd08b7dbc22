package sysfs

import (
	"bytes"
	"errors"
	"io/fs"
	"strings"
	"syscall"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/netdev"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// ethernetLink is the netdev under an Ethernet port. The port's own rate is the nearest InfiniBand
// step at best, and one member's on a bond, so the rate is the netdev's speed. Reading that holds
// the RTNL lock while the firmware answers, so it is done when the link has changed.
type ethernetLink struct {
	host           kernel.Host
	bond           string
	speed, changes file
	// lifetime is how long a change of speed can go unseen if the link stays up through it, as
	// only that of a virtual NIC does.
	lifetime time.Duration

	// sign is what showed of the link before its speed was read. It is empty if nothing did.
	sign, scratch []byte
	rate          int64
	refresh       guard.Schedule
}

func newEthernetLink(env *collector.Env, p collector.Port) *ethernetLink {
	host, directory := env.Host, netdev.Path(p.LinkNetdev)
	l := &ethernetLink{
		host: host, bond: p.Bond, lifetime: env.SlowInterval,
		speed: newFile(host, directory+"/speed"), changes: newFile(host, directory+"/carrier_changes"),
	}
	l.speed.backoff = kernel.EagerBackoff()
	return l
}

// look reports the bond, if there is one, and forgets the speed if anything has happened to the link.
func (l *ethernetLink) look(p pass) {
	changes, err := l.changes.handle.Read(p.buf[:])
	sign := l.scratch[:0]
	sign = append(sign, changes...)
	if l.bond != "" {
		sign = l.readBond(p, sign)
	}
	if err != nil || !bytes.Equal(sign, l.sign) {
		l.rate = 0
	}
	l.sign, l.scratch = sign, l.sign
}

// readBond reads no file that takes a lock. It adds to sign all that the bond's speed depends on.
func (l *ethernetLink) readBond(p pass, sign []byte) []byte {
	stack, err := netdev.ReadStack(l.host, l.bond)
	if err != nil {
		return sign
	}
	text := func(name, file string) string {
		content, _ := l.host.ReadFile(netdev.Path(name) + file)
		sign = append(append(sign, name...), content...)
		return strings.TrimSpace(string(content))
	}
	var bond node.BondStatus
	bond.Mode, _, _ = strings.Cut(text(l.bond, "/bonding/mode"), " ")
	for _, name := range stack.Lower {
		text(name, "/carrier_changes")
		text(name, "/bonding_slave/state")
		// A bond without a link monitor takes a dead member for up, and one with ARP sees more than the carrier.
		own, monitored := text(name, "/operstate"), text(name, "/bonding_slave/mii_status")
		up := !netdev.LacksLink(own) && (monitored == "up" || monitored == "")
		bond.Members = append(bond.Members, node.BondMember{
			Netdev: name, Up: node.Optional[bool]{Value: up, Known: own+monitored != ""},
		})
	}
	p.report.SetLink(p.port, node.LinkState{BondStatus: &bond})
	return sign
}

// readRate gives 0 where the netdev knows no speed, and the kernel would make one up. It is not ok
// where the file is missing, as from a copied tree or an older recording.
func (l *ethernetLink) readRate(p pass) (rate int64, ok bool) {
	if l.rate != 0 && !l.refresh.Due(p.now, l.lifetime) {
		return l.rate, true
	}
	if p.ctx.Err() != nil {
		return 0, true
	}
	leave, err := kernel.EnterRTNL(p.ctx, kernel.PollPriority)
	if err != nil {
		if l.rate == 0 {
			p.report.UnreadableOn(p.port, l.speed.path, err)
		}
		return l.rate, true
	}
	defer leave()
	rate, err = value(p, &l.speed, parseSpeed)
	l.rate = rate
	l.refresh.Ran(p.now)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, false
	}
	if !errors.Is(err, syscall.EINVAL) {
		p.report.UnreadableOn(p.port, l.speed.path, err)
	}
	return rate, true
}

// reset may be called on nil.
func (l *ethernetLink) reset() {
	if l == nil {
		return
	}
	l.rate = 0
	l.speed.reset()
	l.changes.reset()
}
