// Package identity finds out who a device is: its driver, its place on the bus, its ports and their
// netdevs. It also keeps the inventory of what the host has beside its devices.
package identity

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// maxTagLen bounds the text of an identity file. The kernel's longest, node_desc, has 64 bytes.
const maxTagLen = 256

var errIncomplete = errors.New("incomplete identity")

// ClassPath has an entry for each RDMA device.
const ClassPath = "/sys/class/infiniband"

// Reader reads identities from sysfs. Only the search for uplinks can make a driver ask its firmware.
type Reader struct {
	Host kernel.Host
	// Netlink is nil without such a backend.
	Netlink LayoutReader
	// Representors says that those are to be read.
	Representors bool
}

// identifier is one reading of one device's identity.
type identifier struct {
	Reader
	ctx   context.Context
	dev   *node.Identity
	known *Known
}

// Read identifies a device. What never changes comes from previous, which may be nil.
func (r Reader) Read(ctx context.Context, name string, previous *Known, now time.Duration) (*Known, error) {
	dev := &node.Identity{Name: name, Path: ClassPath + "/" + name}
	k := &Known{Device: dev, directory: r.Host.Keep(dev.Path), readAt: now}
	var err error
	if k.stamp, err = k.directory.Stamp(); err != nil {
		return nil, err
	}
	if previous != nil {
		dev.Management, dev.VPDRead = previous.Device.Management, previous.Device.VPDRead
		k.incomplete, k.vpdTries, k.eswitch = previous.incomplete, previous.vpdTries, previous.eswitch
	}
	id := identifier{r, ctx, dev, k}
	id.describe()
	driver := id.driver(id.locate())
	dev.Driver, dev.Vendor = driver.Name, driver.Vendor
	complete := id.ports()
	dev.Protocol = protocol(dev, driver)
	id.checkManagement()
	if complete && len(k.Problems) == 0 {
		k.incomplete.Record(now, nil)
	} else {
		k.incomplete.Record(now, errIncomplete)
	}
	return k, nil
}

func (id identifier) describe() {
	dev := id.dev
	dev.NodeType = nodeType(id.text(dev.Path + "/node_type"))
	dev.Model = id.text(dev.Path + "/hca_type")
	dev.BoardID = id.text(dev.Path + "/board_id")
	dev.FWVersion = id.text(dev.Path + "/fw_ver")
	dev.NodeGUID = nonZero(id.text(dev.Path + "/node_guid"))
	dev.SysImageGUID = nonZero(id.text(dev.Path + "/sys_image_guid"))
	dev.NodeDesc = id.text(dev.Path + "/node_desc")
}

func protocol(dev *node.Identity, driver vendors.Driver) string {
	switch {
	case driver.Protocol != "":
		return driver.Protocol
	case dev.NodeType == "rnic":
		return "iw"
	case dev.Layout == node.Switchdev:
		return "roce"
	case len(dev.Ports) == 0:
		return ""
	case dev.Ports[0].LinkLayer == node.InfiniBand:
		return "ib"
	case dev.Ports[0].LinkLayer == node.Ethernet && dev.NodeType != "unspecified":
		return "roce"
	}
	return ""
}

// nodeType goes by the number in "1: CA", since the words differ between kernels.
func nodeType(text string) string {
	names := [...]string{1: "ca", "switch", "router", "rnic", "usnic", "usnic_udp", "unspecified"}
	number, _, _ := strings.Cut(text, ":")
	if n, err := strconv.Atoi(number); err == nil && n > 0 && n < len(names) {
		return names[n]
	}
	return ""
}

// nonZero drops a GUID of zeros, which is how a device says that it has none.
func nonZero(guid string) string {
	if strings.Trim(guid, "0:") == "" {
		return ""
	}
	return guid
}

// text returns a file's trimmed content, or "" if it has none.
func (id identifier) text(path string) string {
	return strings.Trim(id.raw(path, maxTagLen), " \t\r\n\x00")
}

func (id identifier) raw(path string, limit int) string {
	if id.ctx.Err() != nil {
		return ""
	}
	content, err := id.Host.ReadFile(path)
	if err == nil && len(content) >= limit {
		err = kernel.ErrTooLarge
	}
	// The kernel prints a missing name so, as that of an rxe's netdev while it is being deleted.
	if err != nil || string(content) == "(null)\n" {
		id.unreadable(path, err)
		return ""
	}
	return string(content)
}

func (id identifier) names(path string) []string {
	entries, err := id.Host.ReadDir(path)
	id.unreadable(path, err)
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name
	}
	return names
}

// link returns where a link points, or "" if there is none.
func (id identifier) link(path string) string {
	target, err := id.Host.Readlink(path)
	id.unreadable(path, err)
	return target
}

// unreadable notes an error, except those by which sysfs says that there is no such value.
func (id identifier) unreadable(path string, err error) {
	if err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EINVAL) {
		return
	}
	id.known.Problems = append(id.known.Problems, node.NewProblem(node.Unreadable, id.dev.Name, "", path, err))
}

// base is the last element of a link's target, or "" for none.
func base(target string) string {
	if target == "" {
		return ""
	}
	return path.Base(target)
}
