package identity

import (
	"context"
	"encoding/binary"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/nlwire"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// A Kubernetes node can have an address for each service of its cluster.
const maxAddresses, maxGIDs = 64, 16

// AddressBook reads the host's addresses and its ports' GIDs, in the background.
type AddressBook struct {
	Host kernel.Host
	// Interval is the time between two readings, and Limit the time that one may take.
	Interval, Limit time.Duration

	devices []*node.Identity
	lookup  lookup[*node.Addresses]
}

// Expire has the next poll read them.
func (b *AddressBook) Expire() { b.lookup.schedule = guard.Schedule{} }

// Due returns the calls to run in this poll.
func (b *AddressBook) Due(now time.Duration, devices []*node.Identity) []*guard.Call {
	if !slices.Equal(devices, b.devices) {
		b.devices = slices.Clone(devices)
		b.Expire()
	}
	if len(devices) == 0 || !b.lookup.idle() || !b.lookup.schedule.Take(now, b.Interval) {
		return nil
	}
	host, devices := b.Host, b.devices
	return []*guard.Call{b.lookup.prepare(now, b.Limit, func(ctx context.Context) *node.Addresses {
		return readAddresses(ctx, host, devices)
	})}
}

// Collect returns the latest answer, or nil if that was late.
func (b *AddressBook) Collect(now time.Duration) *node.Addresses {
	b.lookup.collect(now)
	return b.lookup.latest
}

func readAddresses(ctx context.Context, host kernel.Host, devices []*node.Identity) *node.Addresses {
	found, netdevs := &node.Addresses{GIDs: map[string][]string{}}, map[string]bool{}
	for _, d := range devices {
		for _, p := range d.Ports {
			if p.Role != node.Link || d.Management || ctx.Err() != nil {
				continue
			}
			if gids, err := readGIDs(host, p.Path); err == nil {
				found.GIDs[p.Path] = gids
			}
			if p.NetdevPath != "" {
				index, _ := host.ReadFile(p.NetdevPath + "/ifindex") // without it, only its link-local address is left out
				netdevs[strings.TrimSpace(string(index))] = true
			}
		}
	}
	if ctx.Err() == nil {
		found.Host = hostAddresses(host, netdevs)
	}
	return found
}

func readGIDs(host kernel.Host, port string) ([]string, error) {
	gids := []string{}
	_, err := WalkGIDs(host, port, func(_ int64, gid netip.Addr) bool {
		if !slices.Contains(gids, gid.String()) { // RoCE has each once for each of its versions
			gids = append(gids, gid.String())
		}
		return len(gids) < maxGIDs
	})
	slices.Sort(gids)
	return gids, err
}

// hostAddresses takes the indexes of the ports' netdevs, whose addresses go first. Of the other netdevs
// it leaves out the link-local ones, which come and go with each pod.
func hostAddresses(host kernel.Host, portNetdevs map[string]bool) []string {
	// From linux/rtnetlink.h and linux/if_addr.h.
	const getAddr, headerSize, attrAddress, attrLocal = 22, 8, 1, 2
	replies, err := host.Query(kernel.Query{
		Family: kernel.RouteFamily, Command: getAddr, Dump: true, Data: make([]byte, headerSize),
	})
	if err != nil {
		return nil
	}
	all, others := []string{}, []string{}
	for _, reply := range replies {
		if len(reply) < headerSize {
			continue
		}
		var address netip.Addr
		for a := nlwire.Walk(reply[headerSize:]); a.Next(); {
			// Where there are both, the other is that of the peer.
			if a.Type == attrLocal || a.Type == attrAddress && !address.IsValid() {
				address, _ = netip.AddrFromSlice(a.Data())
			}
		}
		index := strconv.FormatUint(uint64(binary.NativeEndian.Uint32(reply[4:])), 10)
		if address.IsValid() && portNetdevs[index] {
			all = append(all, address.String())
		} else if address.IsGlobalUnicast() {
			others = append(others, address.String())
		}
	}
	all = append(all, others...)
	all = all[:min(len(all), maxAddresses)]
	slices.Sort(all)
	return slices.Compact(all)
}
