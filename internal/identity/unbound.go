package identity

import (
	"context"
	"errors"
	"io/fs"
	"strconv"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/pci"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// findUnbound reads only what the kernel remembers of each function, so it wakes none.
func findUnbound(ctx context.Context, host kernel.Host) (cards []node.UnboundCard) {
	functions, _ := host.ReadDir(pci.DevicesPath)
	for _, function := range functions {
		if ctx.Err() != nil {
			return nil
		}
		if card, ok := unboundCard(host, function.Name); ok {
			cards = append(cards, card)
		}
	}
	return cards
}

func stillUnbound(host kernel.Host, suspects []node.UnboundCard) (cards []node.UnboundCard) {
	for _, suspect := range suspects {
		if card, ok := unboundCard(host, suspect.PCIAddress); ok {
			cards = append(cards, card)
		}
	}
	return cards
}

func unboundCard(host kernel.Host, address string) (node.UnboundCard, bool) {
	directory := pci.DevicesPath + "/" + address + "/"
	number := func(file string) uint64 {
		text, _ := host.ReadFile(directory + file)
		n, _ := strconv.ParseUint(strings.TrimSpace(string(text)), 0, 64)
		return n
	}
	lacks := func(link string) bool {
		_, err := host.Readlink(directory + link)
		return errors.Is(err, fs.ErrNotExist)
	}
	class := uint16(number("class") >> 8)
	if !vendors.MayBeCard(class) || !lacks("driver") || !lacks("physfn") {
		return node.UnboundCard{}, false
	}
	// The ids come last, since a function that has just been removed lacks those links too.
	vendor, device := uint16(number("vendor")), uint16(number("device"))
	clues := vendors.Clues{PCIVendor: vendor, PCIDevice: device}
	card := node.UnboundCard{PCIAddress: address, Vendor: vendors.Identify(clues).Vendor}
	return card, device != 0 && vendors.IsCard(class, vendor, device)
}
