package collector

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
)

var errManagement = &Gap{Code: CodeUnsupported, What: "an NVLink management function is not asked for counters"}

// checkManagement recognizes an NVLink management function by its vital product data. Only root
// may read that, and reading it is slow, so it is asked for only until there is an answer, and
// only on InfiniBand.
func (id identifier) checkManagement() {
	const maxTries = 3
	dev, s := id.dev, id.session
	marker := vendors.Lookup(dev.Driver).ManagementVPD
	if s.vpdTries >= maxTries || marker == "" || dev.Virtual() || dev.Protocol != "ib" || dev.Layout != Plain {
		return
	}
	path := dev.Path + "/device/vpd"
	vpd, err := id.host.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, fs.ErrNotExist) {
		s.vpdTries++
		id.unreadable(path, err)
		return
	}
	dev.Management, dev.vpdRead, s.vpdTries = bytes.Contains(vpd, []byte(marker)), len(vpd) > 0, maxTries
}

// looksLikeManagement goes by what anyone can see of an NVLink management function: it refuses
// all standard counters, and is a lesser board than the cards that give them. A restricted
// function of a real card refuses them too, and so does a card whose firmware has failed.
func looksLikeManagement(d *DeviceStatus, all []*DeviceStatus) bool {
	if d.vpdRead || d.Failing || !slices.ContainsFunc(d.Problems, refusesStandardCounter) || d.hasStandard {
		return false
	}
	if vendors.Lookup(d.Driver).ManagementVPD == "" || d.Virtual() || d.Protocol != "ib" || d.Layout != Plain {
		return false
	}
	const narrow = 4
	lesser := d.PCIe.Width > 0 && d.PCIe.MaxWidth <= narrow
	for _, card := range all {
		if !card.hasStandard {
			continue
		}
		if card.BoardID == d.BoardID {
			return false
		}
		lesser = lesser || d.PCIe.Width < card.PCIe.Width && topRate(d) < topRate(card)
	}
	return lesser
}

func refusesStandardCounter(p Problem) bool {
	return p.Code == CodeRefused && p.Counter != "" && p.Set == Standard
}

func topRate(d *DeviceStatus) (rate float64) {
	for _, p := range d.Ports {
		rate = max(rate, p.Rate)
	}
	return rate
}
