//go:build linux

package top

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
)

func TestOnlyLinksAreSummedUp(t *testing.T) {
	w := watch(t, "")
	w.AddSwitchdev("sw", "", "pf0vf0", "p0")
	card := w.Add("ib", fakehost.MLX5())
	smi := card.AddSMI("smi", 2)
	w.next()
	card.Set("ports/1/counters/port_xmit_data", 1000)
	smi.Set("ports/1/counters/port_xmit_data", 500)
	assert.Equal(t, "2 ports, 2 active, rx 0b/s, tx 16kb/s", w.next().summary())

	assert.Empty(t, w.row("sw/1"), "an idle representor")
	assert.Equal(t, span{"representor", faint}, w.row("sw/2")["STATE"])
	assert.Equal(t, span{"ACTIVE", good}, w.row("sw/3")["STATE"])
	assert.Equal(t, span{"plane", faint}, w.row("smi/1")["STATE"])
}

func TestWhatHoldsALinkBackIsShown(t *testing.T) {
	w := watch(t, "")
	d := w.Add("lag", fakehost.MLX5RoCE("eth0"))
	w.Write(d.PCIPath+"/current_link_width", 8)
	d.Set("ports/1/gid_attrs/ndevs/0", "bond0")
	w.AddNetdev(d.PCIPath, "eth0", 200_000)
	w.AddNetdev(d.Function(1), "eth1", 200_000)
	w.AddBond("bond0", "802.3ad 4", 200_000, "eth0", "eth1")
	w.SetLink("eth1", -1)
	assert.Equal(t, span{"ACTIVE 1/2", warning}, w.row("lag/1")["STATE"])
	assert.Subset(t, w.last.ports[0].story(), []span{
		{"bond0 has 1 of 2 members down: eth1  ", warning},
		{"PCIe runs at x8 where the card can do x16  ", warning},
	})
}
