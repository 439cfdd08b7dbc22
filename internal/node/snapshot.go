package node

import "time"

// Snapshot is what one poll read.
type Snapshot struct {
	Poll
	// Devices are those that passed the filters, by name.
	Devices []Reading
}

// Reading is what one poll read of a device.
type Reading struct {
	Facts
	// Ports ends with the device's own counters, under [NoPort], if it has any.
	Ports []PortReading
}

// Facts are what a Snapshot and its Frame say of a device, apart from its ports.
type Facts struct {
	// Identity has only the name of a device that has never answered.
	*Identity `json:"Identity"`
	// Registration tells the device from others that have had its name since the host booted, and
	// whose counters were not these. Inode is that of its directory, and does the same in a copied tree.
	Registration, Inode uint64
	// Answered is false for a device that was not read in time.
	Answered bool
	// Failing says that it answered every call with an error.
	Failing bool
	// LikelyManagement says that it looks like a management function, which only root can tell for sure.
	LikelyManagement bool
	// Began and Ended enclose the reading of its counters, in uptime. Both are 0 if that time is unclear.
	Began, Ended time.Duration
	// Load is unknown in a replay, which asks no driver.
	Load Optional[Load]

	// Uverbs says whether the device has its entry in /sys/class/infiniband_verbs, without which no
	// program can open it. It is unknown where that class is absent or hidden, and for an SMI device.
	Uverbs Optional[bool]
	// PCIe is the card's own link, with which PCIePath begins.
	PCIe     PCIeLink
	PCIePath PCIePath
	// FatalLines are the kernel's from which the card has not recovered, in order. Of many, they are
	// the first and the latest.
	FatalLines []KernelLine
	// Recovered says that the log has the card's start or its recovery, and no fatal line after that.
	Recovered bool

	// Owners are those of the latest survey, and Users those that held the device in this poll.
	Owners []Owner
	Users  UserList

	Records    []Record
	Background []Background
	Problems   []Problem
}

// Load is what the backends have asked of a device's driver since the collector found it.
type Load struct {
	Calls int64
	Took  time.Duration
}

// Background is the latest outcome of a survey or a slow reading.
type Background struct {
	*Outcome
	// Fresh says that it ended in this poll.
	Fresh bool
}

// Outcome is what one run in the background read. Polls share it until the next run ends.
type Outcome struct {
	Backend string
	// Name is that of a slow reading, and empty for a survey.
	Name string
	// Time and Uptime are those of the poll that began the run.
	Time    time.Time
	Uptime  time.Duration
	Records []Record
}

// PortReading is what one poll read of a port.
type PortReading struct {
	PortIdentity
	LinkState
	// Sources name the raw counters, each once, and Values has a value for each.
	Sources []Source
	Values  []int64
	// CachedAt is nil, or has for each counter that this poll did not read the time of the poll that did.
	CachedAt []*time.Time
}

// Source names a raw counter as the kernel does.
type Source struct {
	Set  CounterSet
	Name string
	// Backend is the one that read it.
	Backend string
}

// CounterSet says where a raw counter comes from, and so which measurement holds it.
type CounterSet uint8

// The counter sets.
const (
	Standard CounterSet = iota // counters/, for rdma_counters
	Hardware                   // the driver's own, for rdma_hw_counters and rdma_hw_gauges
	Netdev                     // the netdev's, which only feed rdma_traffic
)
