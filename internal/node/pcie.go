package node

import (
	"fmt"
	"slices"
	"strings"
)

// PCIeLink is the state of a PCIe link, in lanes and GT/s. What is not known is 0.
type PCIeLink struct {
	Width, MaxWidth int
	Speed, MaxSpeed float64
}

// Bandwidth is in Gb/s. The first two generations spend a fifth on their coding.
func (l PCIeLink) Bandwidth() float64 {
	if l.Speed <= 5 {
		return float64(l.Width) * l.Speed * 0.8
	}
	return float64(l.Width) * l.Speed
}

// PCIeHop is one link between a card and the CPU. Its own maxima are those of its lower end.
type PCIeHop struct {
	PCIeLink
	// Lower and Upper are the PCI addresses of its ends. Upper is the nearer to the CPU, and may be out of sight.
	Lower, Upper  string
	UpperMaxWidth int
	UpperMaxSpeed float64
}

// Degraded says how the link runs below what both its ends can do, as "x4 where ... can do x16",
// and is empty if it does not. Where one end is out of sight, the other sets the bar.
func (h PCIeHop) Degraded() string {
	var faults []string
	if most, who := lesser(h.MaxWidth, h.UpperMaxWidth); h.Width > 0 && h.Width < most {
		faults = append(faults, fmt.Sprintf("x%v where %s can do x%v", h.Width, who, most))
	}
	if most, who := lesser(h.MaxSpeed, h.UpperMaxSpeed); h.Speed > 0 && h.Speed < most {
		faults = append(faults, fmt.Sprintf("%v GT/s where %s can do %v GT/s", h.Speed, who, most))
	}
	return strings.Join(faults, ", and at ")
}

func lesser[T int | float64](lower, upper T) (most T, who string) {
	if upper == 0 {
		return lower, "the card"
	}
	return min(lower, upper), "both ends"
}

// Best is what both its ends can do, and empty where one is out of sight.
func (h PCIeHop) Best() PCIeLink {
	return PCIeLink{Width: min(h.MaxWidth, h.UpperMaxWidth), Speed: min(h.MaxSpeed, h.UpperMaxSpeed)}
}

// PCIePath is the links from a card up to the CPU, beginning with the card's own.
type PCIePath []PCIeHop

// Slowest returns the link that carries least, unless some part of the path is out of sight.
func (p PCIePath) Slowest() (slowest PCIeHop, known bool) {
	unseen := func(h PCIeHop) bool { return h.Bandwidth() == 0 || h.UpperMaxWidth == 0 }
	if len(p) == 0 || slices.ContainsFunc(p, unseen) {
		return PCIeHop{}, false
	}
	slowest = p[0]
	for _, h := range p {
		if h.Bandwidth() < slowest.Bandwidth() {
			slowest = h
		}
	}
	return slowest, true
}

// Faults puts each degraded link in words.
func (p PCIePath) Faults() (faults []string) {
	for i, h := range p {
		switch how := h.Degraded(); {
		case how == "":
		case i == 0:
			faults = append(faults, "PCIe runs at "+how)
		case h.UpperMaxWidth > 0 && h.UpperMaxSpeed > 0:
			faults = append(faults, fmt.Sprintf("the PCIe link between %s and %s runs at %s", h.Upper, h.Lower, how))
		}
	}
	return faults
}

// Limit says in words what keeps a card from its best though no link is degraded, if anything does.
func (p PCIePath) Limit() string {
	slowest, known := p.Slowest()
	if !known || len(p.Faults()) > 0 {
		return ""
	}
	card := PCIeLink{Width: p[0].MaxWidth, Speed: p[0].MaxSpeed}
	if slowest.Bandwidth() >= card.Bandwidth() {
		return ""
	}
	what := "its slot"
	if slowest != p[0] {
		what = fmt.Sprintf("the link between %s and %s", slowest.Upper, slowest.Lower)
	}
	return fmt.Sprintf("the card can do PCIe x%v at %v GT/s, and %s only x%v at %v GT/s",
		card.Width, card.Speed, what, slowest.Width, slowest.Speed)
}
