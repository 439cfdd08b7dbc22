package node

import "time"

// KernelLog is what the kernel logged about cards and GPUs since the poll before. The first poll of
// a process has all that the kernel still holds of this boot.
type KernelLog struct {
	// Seen is false if the log was not read. What came meanwhile is in the next poll that reads it.
	Seen bool
	// Lines are in the order of their Sequence. Their number is bounded, since floods are summed.
	// A bridge's line is there once for each card below it, with the same Sequence.
	Lines []KernelLine
	// The poll covers the sequence numbers from From, which is 0 in the first, up to but not Next.
	From, Next uint64
	// Lost is how many of those, on any subject, the kernel overwrote before they were read. After a
	// restart they are the earliest of the boot, which the process before may have seen.
	Lost int64
}

// KernelLine is a line that the kernel itself logged, or the sum of a flood of one Reason.
type KernelLine struct {
	// Sequence numbers the lines of a boot. It, Time and Text are those of a flood's last line.
	Sequence uint64
	// Time is an estimate for a line from before the process started. Since is that of a flood's
	// first line, and otherwise the same.
	Time, Since time.Time
	// Device is empty for a GPU's Xid, and for a fatal line of a PCI function at which this process has seen none.
	Device string
	// PCIAddress is the one that the line names, which can be that of a bridge above the device.
	PCIAddress string
	// Reason is the tag of rdma_kernel_log, such as "firmware_hung".
	Reason string
	// Fatal says that the card does not work until it has recovered.
	Fatal bool
	// Count is 1, or the number of lines in the flood.
	Count int64
	// Text is as the kernel escapes it, in printable ASCII, and cut if it is long.
	Text string
}
