package roce

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"syscall"

	"github.com/rdmastat/rdmastat/internal/host/netdev"
	"github.com/rdmastat/rdmastat/internal/identity"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// gidTable is what matters of a port's GIDs.
type gidTable struct {
	// index is that of the first RoCE v2 GID with an IP address: a routable IPv4 one, or failing that
	// IPv6, or failing that one from 169.254.0.0/16.
	index node.Optional[int64]
	// listed says that the table could be read, and used that it has any entry.
	listed, used bool
}

// rank is 0 for a GID that holds no address, and the higher the better.
func rank(gid netip.Addr) int {
	switch {
	case gid.IsGlobalUnicast() && gid.Is4In6():
		return bestRank
	case gid.IsGlobalUnicast():
		return 2
	case gid.Is4In6():
		return 1
	}
	return 0
}

const bestRank = 3

func readGIDs(host kernel.Host, port string) (t gidTable, err error) {
	var best int
	var typeErr error
	t.listed, err = identity.WalkGIDs(host, port, func(i int64, gid netip.Addr) bool {
		t.used = true
		if rank(gid) <= best {
			return true
		}
		kind, err := host.ReadFile(fmt.Sprint(port, "/gid_attrs/types/", i))
		if err != nil && !errors.Is(err, syscall.EINVAL) { // which says that it has just been removed
			typeErr = err
			return false
		}
		if strings.TrimSpace(string(kind)) == "RoCE v2" {
			t.index, best = node.Some(i), rank(gid)
		}
		return best < bestRank
	})
	if err = cmp.Or(err, typeErr); err != nil {
		return gidTable{}, err
	}
	return t, nil
}

// describe returns "" where the table says nothing of the port: the kernel takes the GIDs from a
// bond's member that stands by.
func (t gidTable) describe(host kernel.Host, p collector.Port) string {
	switch {
	case !t.listed || p.NetdevPath == "":
		return ""
	case t.index.Known:
		name, err := host.ReadFile(fmt.Sprint(p.Path, "/gid_attrs/ndevs/", t.index.Value))
		if err != nil {
			return ""
		}
		if _, err := host.ReadFile(netdev.Path(strings.TrimSpace(string(name))) + "/mtu"); err != nil {
			return node.ForeignGIDs
		}
		return node.GIDsWithAddress
	}
	if _, err := host.Readlink(p.NetdevPath + "/master"); err == nil {
		return ""
	}
	if t.used {
		return node.DefaultGIDs
	}
	return node.NoGIDs
}
