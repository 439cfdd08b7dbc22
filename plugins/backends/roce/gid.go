package roce

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"syscall"

	"github.com/rdmastat/rdmastat/internal/identity"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// routableGID returns the index of a port's first RoCE v2 GID that is a routable IPv4 address, or
// failing that IPv6.
func routableGID(host kernel.Host, port string) (index node.Optional[int64], err error) {
	var typeErr error
	err = identity.WalkGIDs(host, port, func(i int64, address netip.Addr) bool {
		if !address.IsGlobalUnicast() || index.Known && !address.Is4In6() {
			return true
		}
		kind, err := host.ReadFile(fmt.Sprint(port, "/gid_attrs/types/", i))
		if err != nil && !errors.Is(err, syscall.EINVAL) { // which says that it has just been removed
			typeErr = err
			return false
		}
		if strings.TrimSpace(string(kind)) != "RoCE v2" {
			return true
		}
		index = node.Some(i)
		return !address.Is4In6()
	})
	if err = cmp.Or(err, typeErr); err != nil {
		return node.Optional[int64]{}, err
	}
	return index, nil
}
