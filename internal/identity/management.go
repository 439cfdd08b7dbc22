package identity

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
)

// checkManagement recognizes an NVLink management function by its board or its vital product data.
// Only root may read that, and reading it is slow, so it is asked for only until there is an answer, and
// only on InfiniBand.
func (id identifier) checkManagement() {
	const maxTries = 3
	dev, s := id.dev, id.known
	driver := vendors.Lookup(dev.Driver)
	marker := driver.ManagementVPD
	if slices.Contains(driver.ManagementBoards, dev.BoardID) {
		dev.Management = true
		return
	}
	if s.vpdTries >= maxTries || marker == "" || dev.Virtual() || dev.Protocol != "ib" || dev.Layout != node.Plain {
		return
	}
	path := dev.Path + "/device/vpd"
	vpd, err := id.Host.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, fs.ErrNotExist) {
		s.vpdTries++
		id.unreadable(path, err)
		return
	}
	dev.Management, dev.VPDRead, s.vpdTries = bytes.Contains(vpd, []byte(marker)), len(vpd) > 0, maxTries
}

// LooksLikeManagement goes by what anyone can see of an NVLink management function: it refuses
// all standard counters, and is a lesser board than the cards that give them. A restricted
// function of a real card refuses them too, and so does a card whose firmware has failed.
func LooksLikeManagement(d *node.Reading, all []node.Reading) bool {
	if d.VPDRead || d.Failing || !slices.ContainsFunc(d.Problems, refusesStandardCounter) || hasStandardCounter(d) {
		return false
	}
	if vendors.Lookup(d.Driver).ManagementVPD == "" || d.Virtual() || d.Protocol != "ib" || d.Layout != node.Plain {
		return false
	}
	const narrow = 4
	lesser := d.PCIe.Width > 0 && d.PCIe.MaxWidth <= narrow
	for _, card := range all {
		if !hasStandardCounter(&card) {
			continue
		}
		if card.BoardID == d.BoardID {
			return false
		}
		lesser = lesser || d.PCIe.Width < card.PCIe.Width && topRate(d) < topRate(&card)
	}
	return lesser
}

func hasStandardCounter(d *node.Reading) bool {
	return slices.ContainsFunc(d.Ports, func(p node.PortReading) bool {
		return slices.ContainsFunc(p.Sources, func(s node.Source) bool { return s.Set == node.Standard })
	})
}

func refusesStandardCounter(p node.Problem) bool {
	return p.Code == node.CodeRefused && p.Counter != "" && p.Set == node.Standard
}

func topRate(d *node.Reading) (rate float64) {
	for _, p := range d.Ports {
		rate = max(rate, p.Rate)
	}
	return rate
}
