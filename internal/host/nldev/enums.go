package nldev

import "strconv"

// name spells a value of an enumeration, or gives the number of one that a later kernel added.
func name[T ~uint8](v T, names ...string) string {
	if int(v) < len(names) && names[v] != "" {
		return names[v]
	}
	return strconv.Itoa(int(v))
}

// PortState is enum ib_port_state. It prints as in sysfs.
type PortState uint8

func (s PortState) String() string {
	if s > 5 {
		return "UNKNOWN"
	}
	return name(s, "NOP", "DOWN", "INIT", "ARMED", "ACTIVE", "ACTIVE_DEFER")
}

// PhysState is enum ib_port_phys_state. It prints as in sysfs.
type PhysState uint8

func (s PhysState) String() string {
	if s == 0 || s > 7 {
		return "<unknown>"
	}
	return name(s, "", "Sleep", "Polling", "Disabled", "PortConfigurationTraining", "LinkUp", "LinkErrorRecovery",
		"Phy Test")
}

// QPType is enum ib_qp_type.
type QPType uint8

// The queue pair types that decide which attributes have a meaning.
const (
	QPTypeRC     QPType = 2
	QPTypeUC     QPType = 3
	QPTypeDriver QPType = 255
)

func (t QPType) String() string {
	if t == QPTypeDriver {
		return "DRIVER"
	}
	return name(t, "SMI", "GSI", "RC", "UC", "UD", "RAW_IPV6", "RAW_ETHERTYPE", "", "RAW_PACKET", "XRC_INI", "XRC_TGT")
}

// QPState is enum ib_qp_state.
type QPState uint8

// QPStateErr is the state of a queue pair that has failed, and the last of the states.
const QPStateErr QPState = 6

func (s QPState) String() string { return name(s, "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR") }

// PathMigState is enum ib_mig_state.
type PathMigState uint8

func (s PathMigState) String() string { return name(s, "MIGRATED", "REARM", "ARMED") }

// PollContext is enum ib_poll_context, in the order that it has had since Linux 5.8.
type PollContext uint8

func (c PollContext) String() string {
	return name(c, "SOFTIRQ", "WORKQUEUE", "UNBOUND_WORKQUEUE", "DIRECT")
}

// CMState is enum rdma_cm_state.
type CMState uint8

func (s CMState) String() string {
	return name(s, "IDLE", "ADDR_QUERY", "ADDR_RESOLVED", "ROUTE_QUERY", "ROUTE_RESOLVED", "CONNECT", "DISCONNECT",
		"ADDR_BOUND", "LISTEN", "DEVICE_REMOVAL", "DESTROYING", "ADDRINFO_QUERY", "ADDRINFO_RESOLVED")
}

// PortSpace is enum rdma_ucm_port_space.
type PortSpace uint32

func (s PortSpace) String() string {
	switch s {
	case 0x2:
		return "IPOIB"
	case 0x106:
		return "TCP"
	case 0x111:
		return "UDP"
	case 0x13f:
		return "IB"
	}
	return strconv.FormatUint(uint64(s), 10)
}

// SRQType is enum ib_srq_type.
type SRQType uint8

func (t SRQType) String() string { return name(t, "BASIC", "XRC", "TM") }
