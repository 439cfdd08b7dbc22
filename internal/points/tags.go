package points

import (
	"maps"
	"slices"
	"strconv"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// tagger applies the configuration's rules for tags.
type tagger struct {
	host     []metric.Tag
	selected option.Globs
	vendors  map[string]vendorRule
	devices  []deviceRule
	users    map[string]bool // the keys of all global and static tags
}

type vendorRule struct {
	selected option.Globs
	static   []metric.Tag
}

type deviceRule struct {
	match, ports option.Globs
	static       []metric.Tag
}

// deviceTags are the finished tag lists of one device, which all its points share.
type deviceTags struct {
	selected []metric.Tag
	all      []metric.Tag // for rdma_device
	ports    map[int]portTags
	// base makes the tags of a port that the device lacks.
	base func(port int) []metric.Tag
}

type portTags struct {
	selected []metric.Tag
	all      []metric.Tag // for rdma_port
}

// static returns the user's tags for a port, or with NoPort for its device, in the order in which
// they apply: the vendor's, then each device rule in turn.
func (t *tagger) static(d *node.Identity, port int) []metric.Tag {
	tags := slices.Clone(t.vendors[d.Vendor].static)
	for _, rule := range t.devices {
		if rule.match.Match(d.Name) || port != node.NoPort && rule.ports.Match(d.Name+"/"+strconv.Itoa(port)) {
			tags = append(tags, rule.static...)
		}
	}
	return tags
}

// forDevice lets static tags win over global ones.
func (t *tagger) forDevice(d *node.Identity) *deviceTags {
	selection, named := t.selected, withTags(t.host, metric.Tag{Key: "device", Value: d.Name})
	if rule, ok := t.vendors[d.Vendor]; ok {
		selection = rule.selected
	}
	common := withTags(named, t.static(d, node.NoPort)...)
	chosen := func(tags []metric.Tag) []metric.Tag {
		return slices.DeleteFunc(slices.Clone(tags), func(tag metric.Tag) bool { return !selection.Match(tag.Key) })
	}

	identity := pairs(
		"vendor", d.Vendor, "driver", d.Driver, "protocol", d.Protocol, "node_type", d.NodeType, "model", d.Model,
		"board_id", d.BoardID, "fw_version", d.FWVersion, "node_guid", d.NodeGUID, "sys_image_guid", d.SysImageGUID,
		"node_desc", d.NodeDesc, "pci_address", d.PCIAddress, "numa_node", d.NUMANode, "function", d.Function, "parent",
		d.Parent)
	tags := &deviceTags{
		selected: withTags(common, chosen(identity)...), all: withTags(common, identity...), ports: map[int]portTags{},
	}
	tags.base = func(port int) []metric.Tag {
		return withTags(named, slices.Concat(t.static(d, port), chosen(identity), pairs("port", strconv.Itoa(port)))...)
	}
	for _, p := range d.Ports {
		base := tags.base(p.Number)
		if p.Role != node.Link {
			base = t.renameUsers(base, func(key string) bool { return key == "port_role" })
			base = withTags(base, pairs("port_role", string(p.Role))...)
		}
		identity := pairs("link_layer", p.LinkLayer, "netdev", p.Netdev, "port_guid", p.GUID)
		tags.ports[p.Number] = portTags{selected: withTags(base, chosen(identity)...), all: withTags(base, identity...)}
	}
	return tags
}

func (d *deviceTags) forPort(port int) []metric.Tag {
	if port == node.NoPort {
		return d.selected
	}
	if tags, ok := d.ports[port]; ok {
		return tags.selected
	}
	return d.base(port)
}

// StaticTags returns the user's tags for a port, or with [node.NoPort] for its device. It is nil for none.
func (m *Maker) StaticTags(d *node.Identity, port int) map[string]string {
	tags := withTags(nil, m.tagger.static(d, port)...)
	if len(tags) == 0 {
		return nil
	}
	values := map[string]string{}
	for _, tag := range tags {
		values[tag.Key] = tag.Value
	}
	return values
}

// withTags returns a sorted list of base and the cleaned extra tags, which replace those of
// the same key. A tag without a value is left off.
func withTags(base []metric.Tag, extra ...metric.Tag) []metric.Tag {
	if len(extra) == 0 {
		return base
	}
	tags := append(make([]metric.Tag, 0, len(base)+len(extra)), base...)
	for _, tag := range extra {
		tag = metric.Tag{Key: metric.Clean(tag.Key), Value: metric.Clean(tag.Value)}
		tags = slices.DeleteFunc(tags, func(old metric.Tag) bool { return old.Key == tag.Key })
		if tag.Key != "" && tag.Value != "" {
			tags = append(tags, tag)
		}
	}
	metric.SortTags(tags)
	return slices.Clip(tags)
}

func pairs(keysAndValues ...string) []metric.Tag {
	tags := make([]metric.Tag, 0, len(keysAndValues)/2)
	for pair := range slices.Chunk(keysAndValues, 2) {
		tags = append(tags, metric.Tag{Key: pair[0], Value: pair[1]})
	}
	return tags
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
