package identity

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"strings"
	"syscall"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

const (
	// maxUnusedGIDs in a row end the search. The kernel fills the table from its start, so the
	// only holes are those of addresses that have been removed.
	maxUnusedGIDs = 16
	// maxGIDIndex bounds the search in a pod, whose entries can begin anywhere.
	maxGIDIndex = 1024
)

// WalkGIDs visits the entries in use of the table in a port's directory, until visit returns false.
// It reports whether the port has a table at all.
func WalkGIDs(host kernel.Host, port string, visit func(index int64, gid netip.Addr) bool) (listed bool, err error) {
	for i, end := int64(0), int64(maxGIDIndex); i < end; i++ {
		gid, err := readGID(host, fmt.Sprint(port, "/gids/", i))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return i > 0, nil
		case errors.Is(err, syscall.EINVAL):
			continue
		case err != nil:
			return false, err
		case gid.IsUnspecified() || gid == unusedGID:
			continue
		}
		end = min(i+1+maxUnusedGIDs, maxGIDIndex)
		if !visit(i, gid) {
			break
		}
	}
	return true, nil
}

// unusedGID is what InfiniBand shows for an entry that has a prefix and no GUID.
var unusedGID = netip.MustParseAddr("fe80::")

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
