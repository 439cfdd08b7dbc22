package kernel

// RouteFamily is the [Query.Family] of rtnetlink.
const RouteFamily = "route"

// Query is a netlink request that only reads, of any family but RDMA's.
type Query struct {
	// Family names a generic netlink family, such as "ethtool", or is [RouteFamily].
	Family string
	// Command is the generic command, or rtnetlink's message type.
	Command uint16
	Dump    bool
	// Data is what follows the netlink header and, in a generic family, that family's.
	Data []byte
	// Netdev, if set, fails the query with ENODEV unless the netdev of that name in sysfs is the
	// one that netlink would answer about. In a container it can be another.
	Netdev string
}
