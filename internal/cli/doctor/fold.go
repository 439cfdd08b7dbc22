package doctor

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

// entry is a gap with its device, which is nil if the gap's own words say what it is about.
type entry struct {
	node.Gap
	device *node.Device
}

// fold makes one entry of those that differ only in their device, and puts the devices' names first.
func fold(entries []entry) (folded []entry) {
	type key struct {
		code         node.Code
		what, remedy string
	}
	name := regexp.MustCompile(`[\w-]+([.:][\w-]+)*`)
	var order []key
	groups := map[key][]entry{}
	for _, e := range entries {
		k := key{e.Code, anonymous(name, e.Error(), e.device), anonymous(name, e.Remedy, e.device)}
		if groups[k] == nil {
			order = append(order, k)
		}
		groups[k] = append(groups[k], e)
	}
	for _, k := range order {
		var devices []*node.Device
		for _, e := range groups[k] {
			if e.device != nil {
				devices = append(devices, e.device)
			}
		}
		gap := groups[k][0].Gap
		if len(devices) > 1 {
			gap.What, gap.Remedy = k.what, k.remedy
		}
		gap.What = text.Join(": ", nameRanges(deviceNames(devices)), gap.Error())
		folded = append(folded, entry{Gap: gap})
	}
	return folded
}

// anonymous puts placeholders for a device's names in a text about it. The pattern matches any whole name.
func anonymous(name *regexp.Regexp, words string, d *node.Device) string {
	if d == nil {
		return words
	}
	placeholders := map[string]string{d.Name: "DEVICE", d.PCIAddress: "PCI_ADDRESS"}
	for _, p := range d.Identity.Ports {
		placeholders[p.Netdev], placeholders[p.LinkNetdev] = "NETDEV", "NETDEV"
	}
	return name.ReplaceAllStringFunc(words, func(word string) string {
		if placeholder, isName := placeholders[word]; isName {
			return placeholder
		}
		return word
	})
}

func deviceNames(devices []*node.Device) (names []string) {
	for _, d := range devices {
		names = append(names, d.Name)
	}
	return names
}

// nameRanges writes names as Slurm does, such as "mlx5_[0-3], mlx5_7".
func nameRanges(names []string) string {
	names = slices.Compact(slices.SortedFunc(slices.Values(names), text.CompareNames))
	var parts []string
	for len(names) > 0 {
		stem := strings.TrimRight(names[0], "0123456789")
		first, err := strconv.Atoi(names[0][len(stem):])
		n := 0
		for err == nil && n < len(names) && names[n] == stem+strconv.Itoa(first+n) {
			n++
		}
		if n > 1 {
			parts = append(parts, fmt.Sprintf("%s[%d-%d]", stem, first, first+n-1))
		} else {
			parts = append(parts, names[0])
		}
		names = names[max(n, 1):]
	}
	return strings.Join(parts, ", ")
}
