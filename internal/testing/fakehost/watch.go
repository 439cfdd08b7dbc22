package fakehost

import "github.com/rdmastat/rdmastat/pkg/kernel"

// AnnounceCarrier has the kernel announce, now, that a netdev has got or lost its link.
func (h *Host) AnnounceCarrier(netdev string, up bool) {
	change := kernel.CarrierChange{Netdev: netdev, Up: up, Time: h.Now()}
	h.locked(func() { h.news.Carriers = append(h.news.Carriers, change) })
}

// WatchNetdevs implements [kernel.Host].
func (h *Host) WatchNetdevs() (kernel.NetdevWatch, error) { return netdevWatch{h}, nil }

type netdevWatch struct{ host *Host }

func (w netdevWatch) Take() (news kernel.NetdevNews) {
	w.host.locked(func() { news, w.host.news = w.host.news, kernel.NetdevNews{} })
	return news
}

func (netdevWatch) Close() {}
