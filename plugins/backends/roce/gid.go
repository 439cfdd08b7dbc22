package roce

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"strings"
	"syscall"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

const (
	// maxUnused entries in a row end the search. The kernel fills the table from its start, so the
	// only holes are those of addresses that have been removed.
	maxUnused = 16
	// maxGIDs bounds the search in a pod, whose entries can begin anywhere.
	maxGIDs = 1024
)

// routableGID returns the index of a port's first RoCE v2 GID that is a routable IPv4 address, or
// failing that IPv6.
func routableGID(host kernel.Host, port string) (index node.Optional[int64], err error) {
	var none node.Optional[int64]
	for i, end := int64(0), int64(maxGIDs); i < end; i++ {
		address, err := readGID(host, fmt.Sprint(port, "/gids/", i))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return index, nil
		case errors.Is(err, syscall.EINVAL) || address.IsUnspecified():
			continue
		case err != nil:
			return none, err
		}
		end = min(i+1+maxUnused, maxGIDs)
		if !address.IsGlobalUnicast() || index.Known && !address.Is4In6() {
			continue
		}
		kind, err := host.ReadFile(fmt.Sprint(port, "/gid_attrs/types/", i))
		if err != nil && !errors.Is(err, syscall.EINVAL) { // which says that it has just been removed
			return none, err
		}
		if strings.TrimSpace(string(kind)) != "RoCE v2" {
			continue
		}
		index = node.Optional[int64]{Value: i, Known: true}
		if address.Is4In6() {
			break
		}
	}
	return index, nil
}

func readGID(host kernel.Host, file string) (netip.Addr, error) {
	content, err := host.ReadFile(file)
	if err != nil {
		return netip.Addr{}, err
	}
	address, err := netip.ParseAddr(strings.TrimSpace(string(content)))
	if err != nil {
		return netip.Addr{}, fmt.Errorf("%.64q is not a GID", content)
	}
	return address, nil
}
