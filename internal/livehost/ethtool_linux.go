package livehost

import (
	"github.com/safchain/ethtool"
	"golang.org/x/sys/unix"
)

func (*host) EthtoolStats(netdev string) (map[string]uint64, error) {
	// The library would cut a longer name, and so ask about another netdev.
	if len(netdev) >= unix.IFNAMSIZ {
		return nil, unix.ENODEV
	}
	tool, err := ethtool.NewEthtool()
	if err != nil {
		return nil, err
	}
	defer tool.Close()
	return tool.Stats(netdev)
}
