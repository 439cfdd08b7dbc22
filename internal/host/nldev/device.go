package nldev

import (
	"errors"

	"github.com/rdmastat/rdmastat/internal/host/nlwire"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// Device is an RDMA device. Its name can change; its index lasts until it is unregistered.
type Device struct {
	Index     uint32
	Name      string
	Ports     uint32
	NodeGUID  uint64
	FWVersion string
	Protocol  string // ib, opa, iw, roce or usnic; empty on EFA and before Linux 5.2
	// SMI marks a sub-device of Parent that serves subnet management alone, with a port for each plane.
	SMI    bool
	Parent string
}

// Devices lists the devices that this network namespace can see. One that comes or goes
// meanwhile can make the kernel skip or repeat another.
func (c *Client) Devices() ([]Device, error) {
	var devices []Device
	err := c.ask(Device{}, kernel.RDMARequest{Command: nlwire.CmdGet, Dump: true}, func(a *nlwire.Cursor) {
		// Each device's message begins with its index.
		if a.Type == nlwire.DevIndex {
			devices = append(devices, Device{Index: a.Uint32()})
		}
		if len(devices) == 0 {
			return
		}
		switch d := &devices[len(devices)-1]; a.Type {
		case nlwire.DevName:
			d.Name = string(a.Text())
		case nlwire.PortIndex:
			d.Ports = a.Uint32()
		case nlwire.NodeGUID:
			d.NodeGUID = a.Uint64()
		case nlwire.FWVersion:
			d.FWVersion = c.intern(a.Text())
		case nlwire.DevProtocol:
			d.Protocol = c.intern(a.Text())
		case nlwire.DevType:
			d.SMI = a.Uint8() == nlwire.TypeSMI
		case nlwire.ParentName:
			d.Parent = string(a.Text())
		}
	})
	if err != nil {
		return nil, err
	}
	return devices, nil
}

// Port is the state of a port.
type Port struct {
	State      Optional[PortState]
	PhysState  Optional[PhysState]
	LID, SMLID Optional[uint32] // InfiniBand only
	Netdev     string           // empty if there is none in this network namespace
}

// Port queries a port. On Ethernet most drivers take the host-wide RTNL lock for it.
func (c *Client) Port(dev Device, port uint32) (Port, error) {
	var p Port
	req := kernel.RDMARequest{Command: nlwire.CmdPortGet, Attrs: nlwire.AppendUint32(c.about(dev), nlwire.PortIndex, port)}
	err := c.ask(dev, req, func(a *nlwire.Cursor) {
		switch a.Type {
		case nlwire.PortState:
			p.State = some(PortState(a.Uint8()))
		case nlwire.PortPhysState:
			p.PhysState = some(PhysState(a.Uint8()))
		case nlwire.LID:
			p.LID = some(a.Uint32())
		case nlwire.SMLID:
			p.SMLID = some(a.Uint32())
		case nlwire.NetdevName:
			p.Netdev = c.intern(a.Text())
		}
	})
	if err != nil {
		return Port{}, err
	}
	return p, nil
}

// SharedNetns reports whether every network namespace sees every device. If not, the mode is
// exclusive, and each sees only its own. The error matches [errors.ErrUnsupported] if the
// reply does not say.
func (c *Client) SharedNetns() (bool, error) {
	var mode Optional[uint8]
	err := c.ask(Device{}, kernel.RDMARequest{Command: nlwire.CmdSysGet}, func(a *nlwire.Cursor) {
		if a.Type == nlwire.NetnsMode {
			mode = some(a.Uint8())
		}
	})
	if err == nil && !mode.Valid {
		err = errors.ErrUnsupported
	}
	return mode.Value == 1, err
}
