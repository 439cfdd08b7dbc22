package doctor

import (
	"fmt"

	"github.com/rdmastat/rdmastat/pkg/collector"
)

func unboundCards(s *collector.Status) (gaps []collector.Gap) {
	for _, card := range s.Unbound {
		gaps = append(gaps, collector.Gap{
			Code:   collector.CodeNotLoaded,
			What:   fmt.Sprintf("the RDMA card at %s (%s) has no driver", card.PCIAddress, card.Vendor),
			Remedy: fmt.Sprintf(`"lspci -k -s %s" names its module, and dmesg says if that gave up on it`, card.PCIAddress),
		})
	}
	return gaps
}
