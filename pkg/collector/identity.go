package collector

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
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// maxTagLen bounds the text of an identity file. The kernel's longest, node_desc, has 64 bytes.
const maxTagLen = 256

var errIncomplete = errors.New("incomplete identity")

// identifier reads a device's identity from sysfs. Only the search for uplinks can make a driver ask its firmware.
type identifier struct {
	ctx     context.Context
	host    kernel.Host
	dev     *Device
	session *session
	netlink LayoutReader // nil without such a backend
	// representors says that those are to be read.
	representors bool
}

// identify returns a held session without readers. What never changes comes from previous, if any.
func (c *Collector) identify(ctx context.Context, name string, previous *session, now time.Duration) (*session, error) {
	dev := &Device{Name: name, Path: classPath + "/" + name}
	s := &session{device: dev, closer: &c.closer, folder: c.host.Keep(dev.Path), readAt: now}
	var err error
	if s.stamp, err = s.folder.Stamp(); err != nil {
		return nil, err
	}
	if previous != nil {
		dev.Management, s.incomplete, s.vpdTries = previous.device.Management, previous.incomplete, previous.vpdTries
		dev.vpdRead, s.eswitch = previous.device.vpdRead, previous.eswitch
	}
	id := identifier{ctx, c.host, dev, s, c.layoutReader(), c.representors}
	id.describe()
	driver := id.driver(id.locate())
	dev.Driver, dev.Vendor = driver.Name, driver.Vendor
	complete := id.ports()
	dev.Protocol = protocol(dev, driver)
	s.quiet = newQuietPorts(c.host, dev)
	id.checkManagement()
	if complete && len(s.problems) == 0 {
		s.incomplete.Record(now, nil)
	} else {
		s.incomplete.Record(now, errIncomplete)
	}
	return s.hold(), nil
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

func protocol(dev *Device, driver vendors.Driver) string {
	switch {
	case driver.Protocol != "":
		return driver.Protocol
	case dev.NodeType == "rnic":
		return "iw"
	case dev.Layout == Switchdev:
		return "roce"
	case len(dev.Ports) == 0:
		return ""
	case dev.Ports[0].LinkLayer == InfiniBand:
		return "ib"
	case dev.Ports[0].LinkLayer == Ethernet && dev.NodeType != "unspecified":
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
	content, err := id.host.ReadFile(path)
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
	entries, err := id.host.ReadDir(path)
	id.unreadable(path, err)
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name
	}
	return names
}

// link returns where a link points, or "" if there is none.
func (id identifier) link(path string) string {
	target, err := id.host.Readlink(path)
	id.unreadable(path, err)
	return target
}

// unreadable notes an error, except those by which sysfs says that there is no such value.
func (id identifier) unreadable(path string, err error) {
	if err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EINVAL) {
		return
	}
	id.session.problems = append(id.session.problems, newProblem(Unreadable, id.dev.Name, "", path, err))
}

// base is the last element of a link's target, or "" for none.
func base(target string) string {
	if target == "" {
		return ""
	}
	return path.Base(target)
}
