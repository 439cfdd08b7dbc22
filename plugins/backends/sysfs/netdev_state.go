package sysfs

import (
	"strconv"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/netdev"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// netdevState tells what a port's own state does not. The files that it reads take no lock.
type netdevState struct {
	host kernel.Host
	// directory is empty if the port has no netdev that matters.
	directory    string
	alwaysActive bool
}

func newNetdevState(host kernel.Host, dev *collector.Device, p collector.Port) netdevState {
	s := netdevState{host: host, alwaysActive: vendors.Lookup(dev.Driver).AlwaysActive}
	switch {
	case p.LinkNetdev != "" && p.Role == node.Link:
		s.directory = netdev.Path(p.LinkNetdev)
	case s.alwaysActive:
		s.directory = p.NetdevPath
	}
	return s
}

func (s netdevState) read(p pass, state node.PortState) {
	const iffUp = 1
	if s.directory == "" || state.Active() && !s.alwaysActive {
		return
	}
	text := func(name string) string {
		content, _ := s.host.ReadFile(s.directory + name) // what cannot be read says nothing
		return strings.TrimSpace(string(content))
	}
	flags, err := strconv.ParseUint(text("/flags"), 0, 32)
	link := node.LinkState{SetDown: err == nil && flags&iffUp == 0}
	if s.alwaysActive {
		link = node.LinkState{NoCarrier: err == nil && !link.SetDown && netdev.LacksLink(text("/operstate"))}
	}
	p.report.SetLink(p.port, link)
}
