package sysfs

import (
	"bytes"
	"fmt"
	"io/fs"
	"math"
	"strconv"

	"github.com/rdmastat/rdmastat/pkg/collector"
)

// errUnknown is the kernel's own word that it has no value, which is not a fault.
var errUnknown = fs.ErrNotExist

func malformed(text []byte, want string) error { return fmt.Errorf("contains %q, not %s", text, want) }

func parseCounter(text []byte) (uint64, error) {
	n, err := strconv.ParseUint(string(text), 10, 64)
	switch {
	case err == nil:
		return n, nil
	case string(text) == "N/A (no PMA)": // from older kernels
		return 0, &collector.Gap{Code: collector.CodeUnsupported, Remedy: noAgent, Err: malformed(text, "a count")}
	}
	return 0, malformed(text, "a count")
}

// parseLID reads "0x12a".
func parseLID(text []byte) (int64, error) {
	digits, ok := bytes.CutPrefix(text, []byte("0x"))
	n, err := strconv.ParseUint(string(digits), 16, 32)
	if !ok || err != nil {
		return 0, malformed(text, "a LID")
	}
	return int64(n), nil
}

// state is a parsed "4: ACTIVE". Its name is valid until the next read.
type state struct {
	code int64
	name []byte
}

func parseState(text []byte) (state, error) {
	number, name, _ := bytes.Cut(text, []byte(": "))
	code, err := strconv.ParseUint(string(number), 10, 8)
	if err != nil || len(name) == 0 {
		return state{}, malformed(text, "a state")
	}
	return state{int64(code), name}, nil
}

// parseRate reads "2.5 Gb/sec (1X SDR)" as bits per second.
func parseRate(text []byte) (int64, error) {
	gigabits, ok := parseQuantity(text, "Gb/sec")
	switch {
	case !ok:
		return 0, malformed(text, "a rate")
	case gigabits == 0:
		return 0, errUnknown
	}
	return int64(math.Round(gigabits * 1e9)), nil
}

// parseSpeed reads a netdev's Mb/s as bits per second. It gives 0 for the ways of saying unknown:
// -1, and that as 16 or 32 bits.
func parseSpeed(text []byte) (int64, error) {
	megabits, err := strconv.ParseInt(string(text), 10, 64)
	switch {
	case err != nil:
		return 0, malformed(text, "a speed")
	case megabits < 0 || megabits == math.MaxUint16 || megabits > math.MaxInt32:
		return 0, nil
	}
	return megabits * 1e6, nil
}

// parseLinkSpeed reads "16.0 GT/s PCIe" and the older "8 GT/s".
func parseLinkSpeed(text []byte) (float64, error) {
	speed, ok := parseQuantity(text, "GT/s")
	switch {
	case bytes.HasPrefix(text, []byte("Unknown")):
		return 0, errUnknown
	case !ok:
		return 0, malformed(text, "a link speed")
	}
	return speed, nil
}

func parseLinkWidth(text []byte) (int, error) {
	const widest = 32
	lanes, err := parseCounter(text)
	if err == nil && (lanes == 0 || lanes > widest) {
		return 0, errUnknown
	}
	return int(lanes), err
}

func parseQuantity(text []byte, unit string) (float64, bool) {
	const implausible = 1e6
	number, rest, _ := bytes.Cut(text, []byte(" "))
	n, err := strconv.ParseFloat(string(number), 64)
	return n, err == nil && n >= 0 && n < implausible && bytes.HasPrefix(rest, []byte(unit))
}
