package doctor

import (
	"fmt"

	"github.com/rdmastat/rdmastat/internal/node"
)

func unboundCards(s *node.Frame) (gaps []node.Gap) {
	for _, card := range s.Unbound {
		gaps = append(gaps, node.Gap{
			Code:   node.CodeNotLoaded,
			What:   fmt.Sprintf("the RDMA card at %s (%s) has no driver", card.PCIAddress, card.Vendor),
			Remedy: fmt.Sprintf(`"lspci -k -s %s" names its module, and dmesg says if that gave up on it`, card.PCIAddress),
		})
	}
	return gaps
}
