package shipping

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/influxdata/line-protocol/v2/lineprotocol"
)

// status is what has become of a line.
type status uint8

const (
	pending status = iota
	written
	rejected
)

// line is one point of the batch that is being sent.
type line struct {
	text   []byte
	status status
	// singledOut is set if it took splitting to find that the line is bad.
	singledOut bool
	columns    string // kept by shape
}

func parseLines(batch []byte) []*line {
	var lines []*line
	for text := range bytes.Lines(batch) {
		lines = append(lines, &line{text: text})
	}
	return lines
}

func (l *line) decided() bool { return l.status != pending }

func (l *line) decoder() *lineprotocol.Decoder {
	decoder := lineprotocol.NewDecoderWithBytes(l.text)
	decoder.Next()
	return decoder
}

func (l *line) measurement() string {
	name, _ := l.decoder().Measurement()
	return string(name)
}

// shape is equal for lines with the same measurement, tag keys, and field keys and types.
// A line that cannot be read is like no other.
func (l *line) shape() string {
	if l.columns == "" {
		l.columns = cmp.Or(columns(l.decoder()), string(l.text))
	}
	return l.columns
}

func columns(decoder *lineprotocol.Decoder) string {
	name, err := decoder.Measurement()
	text := fmt.Appendf(nil, "%q", name)
	for more := true; more && err == nil; more = name != nil {
		name, _, err = decoder.NextTag()
		text = fmt.Appendf(text, "%q", name)
	}
	for more := true; more && err == nil; more = name != nil {
		var kind lineprotocol.ValueKind
		name, kind, _, err = decoder.NextFieldBytes()
		text = fmt.Appendf(text, "%q%d", name, kind)
	}
	if err != nil {
		return ""
	}
	return string(text)
}

// groupBy keeps the order of the lines within each group, and that of the groups' first lines.
func groupBy(lines []*line, key func(*line) string) [][]*line {
	var groups [][]*line
	index := map[string]int{}
	for _, l := range lines {
		k := key(l)
		i, seen := index[k]
		if !seen {
			i, index[k] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], l)
	}
	return groups
}

// splitByKind cuts between measurements, or else between shapes, as bad lines are mostly alike.
// That keeps the good ones together, and InfluxDB 3 takes a second over each write that it stores.
func splitByKind(lines []*line) (first, second []*line) {
	groups := groupBy(lines, (*line).measurement)
	if len(groups) == 1 {
		groups = groupBy(lines, (*line).shape)
	}
	if len(groups) == 1 {
		return halve(lines)
	}
	half := len(groups) / 2
	return slices.Concat(groups[:half]...), slices.Concat(groups[half:]...)
}

func halve(lines []*line) (first, second []*line) { return lines[:len(lines)/2], lines[len(lines)/2:] }

func size(lines []*line) (total int) {
	for _, l := range lines {
		total += len(l.text)
	}
	return total
}
