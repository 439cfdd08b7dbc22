package health_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
)

// addRail stages a RoCE card, in a slot, that shares a PCIe switch with a GPU.
func (s *scene) addRail(n int, iommu string) *fakehost.Device {
	above := fmt.Sprintf("00:0%d.0/%[1]d1:00.0/%[1]d2:0", n)
	d := s.AddAt(fmt.Sprint("r", n), fakehost.MLX5RoCE(fmt.Sprint("eth", n)), fmt.Sprintf("%s0.0/%d3:00.0", above, n))
	s.AddGPU(fmt.Sprintf("%s1.0/%d4:00.0", above, n))
	s.Write(fmt.Sprintf("/sys/bus/pci/slots/%d/address", n), fmt.Sprintf("0000:%d3:00", n))
	s.Write(d.PCIPath+"/iommu_group/type", iommu)
	return d
}

func TestTheTextHasTheTicketOfALinkThatHasGone(t *testing.T) {
	s := newScene(t)
	s.config += "\n[[device]]\nmatch = ['r2/1']\nstatic_tags = {cable = 'R12-C17'}"
	d := s.addRail(2, "identity")
	s.poll()
	s.Hear("eth2", fakehost.LLDP("leaf07", "swp5"))
	s.after(time.Second)
	unplug(d)
	var out bytes.Buffer
	require.NoError(t, s.after(time.Second).WriteText(&out))
	const ticket = " [to leaf07 swp5, slot 2, GPU 0000:24:00.0, cable=R12-C17]"
	lines := strings.Split(out.String(), "\n")
	assert.True(t, strings.HasSuffix(lines[0], ticket), lines[0])
	assert.Contains(t, lines[1], ticket+" -> check the cable")
}

func TestANewNeighbourIsANoteForADay(t *testing.T) {
	s := newScene(t)
	s.addRail(2, "identity")
	s.poll()
	s.Hear("eth2", fakehost.LLDP("leaf07", "swp5"))
	assert.NotContains(t, notesOf(s.after(time.Second)), "leads to")
	s.Advance(time.Hour)
	s.Hear("eth2", fakehost.LLDP("leaf08", "swp9"))
	report := s.after(time.Second)
	s.finds(report)
	assert.Regexp(t, "r2/1: leads to leaf08 swp9, and until .* led to leaf07 swp5", notesOf(report))
	assert.NotContains(t, notesOf(s.after(25*time.Hour)), "leads to")
}

func TestARailThatIsPlacedUnlikeItsSiblingsIsANote(t *testing.T) {
	s := newScene(t)
	s.addRail(2, "identity")
	s.addRail(3, "DMA-FQ")
	s.addRail(4, "identity")
	s.SetACS("/sys/bus/pci/devices/0000:42:01.0", 0x1d)
	report := s.judge()
	s.finds(report)
	assert.Contains(t, notesOf(report), "r3: has the IOMMU mode DMA-FQ, where r2 has identity\n")
	assert.Contains(t, notesOf(report), "r4: has ACS redirect, where r2 has direct\n")
	assert.NotContains(t, notesOf(report), "GPU path")

	tie := newScene(t)
	tie.addRail(2, "identity")
	tie.addRail(3, "DMA-FQ")
	assert.Contains(t, "\n"+notesOf(tie.judge()), "\nr2 has the IOMMU mode identity, and r3 has DMA-FQ\n")
}
