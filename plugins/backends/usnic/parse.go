package usnic

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"unicode"

	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// maxLineLen is the limit on a flow's text. The kernel's own buffer has 512 bytes.
const maxLineLen = 4096

// flow is one file of debugfs flows/.
type flow struct {
	id        string
	group     int64
	transport string
	address   netip.Addr
	fields    []metric.Field
	device    string // once joined
}

func (f flow) point() metric.Point {
	tags := []metric.Tag{{Key: "device", Value: f.device}, {Key: flowTag, Value: f.id},
		{Key: transportTag, Value: f.transport}}
	return flowMeasurement.Point(tags, f.fields...)
}

// parseFlow reads the lines of flowinfo_read in usnic_debugfs.c, and whatever follows them:
//
//	QP Grp ID: 5000 Transport: IPv4 UDP Proto:17 Addr:10.0.0.1 Port:5000
//	QP Grp ID: 7 Transport: roce custom Port_Num:7
func parseFlow(id string, text []byte) (flow, error) {
	if len(text) > maxLineLen {
		return flow{}, kernel.ErrTooLarge
	}
	head, rest, found := strings.Cut(string(text), " Transport: ")
	number, labelled := strings.CutPrefix(head, "QP Grp ID: ")
	group, err := strconv.ParseInt(number, 10, 32)
	if !found || !labelled || err != nil {
		return flow{}, fmt.Errorf("contains %.60q, not a flow", text)
	}
	f := flow{id: id, group: group, fields: []metric.Field{groupField.Of(group)}}
	if after, ok := strings.CutPrefix(rest, "IPv4 UDP"); ok {
		f.transport, rest = "ipv4_udp", after
	} else if after, ok := strings.CutPrefix(rest, "roce custom"); ok {
		f.transport, rest = "roce_custom", after
	} else {
		// Where an unknown transport's name ends and a key begins cannot be told.
		return f, nil
	}

	for {
		label, after, ok := strings.Cut(rest, ":")
		if !ok {
			return f, nil
		}
		after = strings.TrimLeft(after, " \t")
		end := strings.IndexFunc(after+" ", unicode.IsSpace)
		f.add(snakeCase(label[strings.LastIndexByte(label, '\n')+1:]), strings.TrimRight(after[:end], ",;"))
		rest = after[end:]
	}
}

func (f *flow) add(key, value string) {
	switch key {
	case "", "proto":
		return
	case "addr":
		// The kernel prints it in the usual order: nothing is swapped.
		if address, err := netip.ParseAddr(value); err == nil && !f.address.IsValid() {
			f.address = address
			f.fields = append(f.fields, addressField.Of(address.String()))
		}
		return
	case "port", "port_num":
		key = portField.Key()
	default:
		if schema.Help(flowMeasurement.Name, key) != "" {
			key += "_"
		}
	}
	n, err := strconv.ParseInt(value, 10, 64)
	if err == nil {
		f.fields = append(f.fields, metric.Int(key, n))
	}
}

// snakeCase turns "Rx Bytes" and "RxBytes" into rx_bytes.
func snakeCase(label string) string {
	var spaced strings.Builder
	var previous rune
	for _, c := range label {
		if unicode.IsUpper(c) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(c))
		previous = c
	}
	return strings.Join(strings.FieldsFunc(spaced.String(),
		func(c rune) bool { return (c < 'a' || c > 'z') && (c < '0' || c > '9') }), "_")
}

// parseSummary reads "QPN: 5000 State: (RTS) PID: 1234 VF Idx: 3 WQ[0] RQ[0] CQ[0]".
func parseSummary(text []byte) ([]metric.Field, error) {
	_, rest, _ := strings.Cut(string(text), " State: (")
	state, rest, _ := strings.Cut(rest, ")")
	var pid, vf uint32
	if _, err := fmt.Sscanf(rest, " PID: %d VF Idx: %d", &pid, &vf); err != nil {
		return nil, fmt.Errorf("contains %.60q, not a summary", text)
	}
	return []metric.Field{pidField.Of(int64(pid)), vfField.Of(int64(vf)), stateField.Of(state)}, nil
}

func parseBuildInfo(text []byte) (version, date string) {
	for line := range strings.Lines(string(text[:min(len(text), maxLineLen)])) {
		switch key, value, _ := strings.Cut(line, ":"); key {
		case "version":
			version = strings.TrimSpace(value)
		case "build date":
			date = strings.TrimSpace(value)
		}
	}
	return version, date
}
