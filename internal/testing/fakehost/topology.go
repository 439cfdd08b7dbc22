package fakehost

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// TLV encodes one of LLDP's.
func TLV(kind int, value string) string {
	return string(binary.BigEndian.AppendUint16(nil, uint16(kind<<9|len(value)))) + value
}

// LLDP is the frame of a switch's port, which holds for 120 s.
func LLDP(name, port string) string {
	return TLV(1, "\x07id-"+name) + TLV(2, "\x05"+port) + TLV(3, "\x00\x78") + TLV(5, name) + TLV(7, "\x00\x14\x00\x04") + TLV(0, "")
}

// Hear has a netdev receive, now, one frame from each of its neighbours. With none it forgets them.
func (h *Host) Hear(netdev string, frames ...string) {
	var heard []kernel.LLDPFrame
	for _, data := range frames {
		heard = append(heard, kernel.LLDPFrame{Time: h.Now(), Data: []byte(data)})
	}
	h.locked(func() { h.lldp[netdev] = heard })
}

// ListenLLDP implements [kernel.Host].
func (h *Host) ListenLLDP(_ context.Context, netdev string) error { return h.call("listen " + netdev) }

// LLDPFrames implements [kernel.Host].
func (h *Host) LLDPFrames(netdev string) (frames []kernel.LLDPFrame) {
	h.locked(func() { frames = h.lldp[netdev] })
	return frames
}

// ReadAt implements [kernel.Host].
func (h *Host) ReadAt(path string, offset int64, length int) ([]byte, error) {
	if err := h.call("read " + path); err != nil {
		return nil, err
	}
	return h.Host.ReadAt(path, offset, length)
}

// AddFunction stages a PCI function of NUMA node 0 and the bridges above it, from a path in domain 0
// such as "00:01.0/01:00.0". It returns the function's directory.
func (h *Host) AddFunction(place string, class, vendor int) (directory string) {
	directory = "/sys/devices/pci0000:" + place[:2]
	for address := range strings.SplitSeq(place, "/") {
		directory += "/0000:" + address
		if _, err := os.Stat(h.Root + directory + "/class"); err != nil {
			h.Link("/sys/bus/pci/devices/"+path.Base(directory), "../../.."+strings.TrimPrefix(directory, "/sys"))
			h.Write(directory+"/class", "0x060400")
			h.Write(directory+"/vendor", "0x8086")
			h.Write(directory+"/numa_node", 0)
			h.SetACS(directory, 0)
		}
	}
	h.Write(directory+"/class", fmt.Sprintf("%#06x", class))
	h.Write(directory+"/vendor", fmt.Sprintf("%#04x", vendor))
	return directory
}

// AddGPU is AddFunction for one of NVIDIA's.
func (h *Host) AddGPU(place string) (directory string) { return h.AddFunction(place, 0x030200, 0x10de) }

// AddAt is Add, at a place as AddFunction takes it.
func (h *Host) AddAt(name string, card Card, place string) *Device {
	d := &Device{Card: card, Name: name, host: h, objects: map[Table][]Object{}}
	h.locked(func() { d.index, h.nextIndex = h.nextIndex, h.nextIndex+1 })
	d.attach(h.AddFunction(place, 0x020700, int(card.PCIVendor)))
	h.Write(d.PCIPath+"/device", fmt.Sprintf("%#04x", d.PCIDevice))
	h.Link(d.PCIPath+"/driver", "/sys/bus/pci/drivers/"+d.Bound)
	d.register()
	return d
}

// SetACS gives a bridge the capabilities AER and ACS, the second with a control word.
func (h *Host) SetACS(directory string, control uint16) {
	config := make([]byte, 0x150)
	binary.LittleEndian.PutUint32(config[0x100:], 0x148<<20|1<<16|0x01)
	binary.LittleEndian.PutUint32(config[0x148:], 1<<16|0x0d)
	binary.LittleEndian.PutUint32(config[0x14c:], uint32(control)<<16|0x5f)
	must(os.WriteFile(h.Root+directory+"/config", config, 0o644))
}
