package nlwire

// Commands, from enum rdma_nldev_command in include/uapi/rdma/rdma_netlink.h.
const (
	CmdGet     = 1
	CmdPortGet = 5
	CmdSysGet  = 6
	CmdResGet  = 9
	CmdQPGet   = 10
	CmdCMIDGet = 11
	CmdCQGet   = 12
	CmdMRGet   = 13
	CmdPDGet   = 14
	CmdStatGet = 17
	CmdCtxGet  = 22
	CmdSRQGet  = 23
)

// Attributes, from enum rdma_nldev_attr. The entries of a table have the table's number plus one.
const (
	DevIndex       = 1
	DevName        = 2
	PortIndex      = 3
	FWVersion      = 5
	NodeGUID       = 6
	LID            = 9
	SMLID          = 10
	PortState      = 12
	PortPhysState  = 13
	SummaryTable   = 15
	SummaryName    = 17
	SummaryCurr    = 18
	QPTable        = 19
	LQPN           = 21
	RQPN           = 22
	RQPSN          = 23
	SQPSN          = 24
	PathMigState   = 25
	Type           = 26
	State          = 27
	PID            = 28
	KernName       = 29
	CMIDTable      = 30
	PortSpace      = 32
	SrcAddr        = 33
	DstAddr        = 34
	CQTable        = 35
	CQE            = 37
	UseCount       = 38
	PollCtx        = 39
	MRTable        = 40
	RKey           = 42
	LKey           = 43
	IOVA           = 44
	MRLen          = 45
	PDTable        = 46
	LocalDMALKey   = 48
	UnsafeRKey     = 49
	NetdevName     = 51
	Driver         = 52
	DriverString   = 54
	DriverS32      = 56
	DriverU32      = 57
	DriverS64      = 58
	DriverU64      = 59
	PDN            = 60
	CQN            = 61
	MRN            = 62
	CMIDN          = 63
	CtxN           = 64
	NetnsMode      = 66
	DevProtocol    = 67
	StatRes        = 75
	CounterTable   = 77
	CounterID      = 79
	HWCounterTable = 80
	HWCounterName  = 82
	HWCounterValue = 83
	DIM            = 84
	CtxTable       = 86
	SRQTable       = 88
	SRQN           = 90
	MinRange       = 91
	MaxRange       = 92
	DriverDetails  = 97
	Subtype        = 98
	DevType        = 99
	ParentName     = 100
)

// TypeSMI is from enum rdma_nl_dev_type.
const TypeSMI = 1
