// Package fabric finds the far ends of InfiniBand ports in the output of ibnetdiscover.
package fabric

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rdmastat/rdmastat/internal/host/text"
)

const (
	// maxName is four times a node's description. A node name map can give a longer one.
	maxName = 256
	// maxSwitches is the number of unicast LIDs.
	maxSwitches = 0xbfff
)

// ErrFormat means that a file has no port of any adapter.
var ErrFormat = errors.New("it is not the output of ibnetdiscover, or lists no adapter")

// GUID is that of a node or a port.
type GUID uint64

// ParseGUID takes one as sysfs writes it, "0002:c903:00f9:bfa1", or as "0x0002c90300f9bfa1".
func ParseGUID(s string) (guid GUID, ok bool) {
	n, err := strconv.ParseUint(strings.ReplaceAll(strings.TrimPrefix(s, "0x"), ":", ""), 16, 64)
	return GUID(n), err == nil && n != 0
}

// String is as ibportstate and a node name map want it.
func (g GUID) String() string { return fmt.Sprintf("0x%016x", uint64(g)) }

// End is the far end of a cable: a switch, or back to back another adapter.
type End struct {
	GUID GUID
	// Name is its description, or what a node name map gave it. Unmanaged switches all describe
	// themselves alike, so a name that does not tell it from the others is followed by its GUID.
	Name string
	// Port is its number, followed on a chassis by that on the panel, as in "13 (ext 7)".
	Port string
}

// A port of an adapter, in the usual form and in that of -p. Each has the port's GUID, and the
// End's GUID, port and name:
//
//	[1](2c90300f9bfa1) 	"S-0002c90200423e70"[5][ext 3]		# lid 7 lmc 0 "leaf07" lid 2 4xNDR
//	CA     7  1 0x0002c90300f9bfa1 4x NDR - SW     2  5 0x0002c90200423e70 ( 'node1 HCA-1' - 'leaf07' )
var (
	blockPort = text.Pattern(`^\[\d+\](?:\[ext \d+\])?\s*\(\w+\)\s*"[A-Z]-(?P<guid>[[:xdigit:]]{1,16})"` +
		`\[(?P<port>\d{1,3})\](?:\[(?P<panel>ext \d{1,4})\])?[^#]*(?:#[^"]*"(?P<name>.*)")?`)
	listedPort = text.Pattern(`^CA\s.*? - [A-Z]{2}\s+\d+\s+(?P<port>\d{1,3}) 0x(?P<guid>[[:xdigit:]]{1,16})` +
		` \( '.*' - '(?P<name>.*)' \)`)
)

// Find returns the far ends of the wanted ports. It keeps nothing of the others.
func Find(r io.Reader, wanted func(port GUID) bool) (map[GUID]End, error) {
	ends, anyPort := map[GUID]End{}, false
	names := switchNames{maphash.MakeSeed(), map[uint64]GUID{}}
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Split(wholeLines)
	for number := 1; lines.Scan(); number++ {
		line := bytes.TrimSpace(lines.Bytes())
		names.note(line)
		port, pattern := adapterPort(line)
		anyPort = anyPort || pattern != nil
		if pattern == nil {
			continue
		}
		if bytes.ContainsRune(line, '\r') {
			return nil, fmt.Errorf("line %d: its lines end in a bare carriage return; save it with line feeds", number)
		}
		if !wanted(port) {
			continue
		}
		end, ok := parseEnd(pattern, line)
		if !ok {
			return nil, fmt.Errorf("line %d: the port %v is not as ibnetdiscover writes it; "+
				"has an editor changed its quotes or spaces?", number, port)
		}
		ends[port] = end
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong) || err == nil && !anyPort:
		return nil, ErrFormat
	case err != nil:
		return nil, err
	}
	for port, end := range ends {
		if end.Name == "" || names.isShared(end.Name) {
			end.Name = strings.TrimSpace(end.Name + " " + end.GUID.String())
			ends[port] = end
		}
	}
	return ends, nil
}

// wholeLines drops a last line that is cut short, as in a file that is still being written. One that
// only lacks its newline ends with its link's width and speed, or with a bracket.
func wholeLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	advance, line, err = bufio.ScanLines(data, atEOF)
	if line != nil && data[advance-1] != '\n' && !lineEnd().Match(line) {
		return advance, nil, err
	}
	return advance, line, err
}

var lineEnd = text.Pattern(`(" lid \d+ \d+x[^"]*|' \))$`)

// adapterPort returns the GUID of the port that a line is about and the pattern for the rest, or nil
// for any other line. It is the fast path, and so uses none.
func adapterPort(line []byte) (GUID, *regexp.Regexp) {
	switch {
	case bytes.HasPrefix(line, []byte("[")):
		own, _, _ := bytes.Cut(line, []byte(`"`))
		if guid, ok := guidBetween(own, "(", ")"); ok {
			return guid, blockPort()
		}
	case bytes.HasPrefix(line, []byte("CA ")):
		if guid, ok := guidBetween(line, " 0x", " "); ok {
			return guid, listedPort()
		}
	}
	return 0, nil
}

func guidBetween(line []byte, before, after string) (GUID, bool) {
	_, rest, _ := bytes.Cut(line, []byte(before))
	digits, _, found := bytes.Cut(rest, []byte(after))
	if !found {
		return 0, false
	}
	return ParseGUID(string(digits))
}

func parseEnd(pattern *regexp.Regexp, line []byte) (End, bool) {
	match := pattern.FindSubmatch(line)
	part := func(name string) []byte {
		if i := pattern.SubexpIndex(name); i >= 0 && match != nil {
			return match[i]
		}
		return nil
	}
	guid, ok := ParseGUID(string(part("guid")))
	end := End{GUID: guid, Name: string(tidy(part("name"))), Port: string(part("port"))}
	if panel := part("panel"); panel != nil {
		end.Port += " (" + string(panel) + ")"
	}
	return end, ok
}

func tidy(name []byte) []byte { return bytes.TrimSpace(name[:min(len(name), maxName)]) }

// switchNames has, by the hash of a name, the switch that bears it, or 0 if several do.
type switchNames struct {
	seed    maphash.Seed
	bearers map[uint64]GUID
}

// note takes the name from a switch's own line:
//
//	Switch	40 "S-0002c90200423e70"		# "leaf07" base port 0 lid 2 lmc 0
//	SW     2  5 0x0002c90200423e70 4x NDR - CA     7  1 0x0002c90300f9bfa1 ( 'leaf07' - 'node1 HCA-1' )
func (s switchNames) note(line []byte) {
	var guid GUID
	var name []byte
	switch {
	case bytes.HasPrefix(line, []byte("Switch")):
		guid, _ = guidBetween(line, `"S-`, `"`)
		_, name, _ = bytes.Cut(line, []byte(`# "`))
		name = name[:max(0, bytes.LastIndexByte(name, '"'))]
	case bytes.HasPrefix(line, []byte("SW ")):
		guid, _ = guidBetween(line, " 0x", " ")
		_, name, _ = bytes.Cut(line, []byte("( '"))
		name, _, _ = bytes.Cut(name, []byte("' - '"))
	}
	if len(name) == 0 || len(s.bearers) == maxSwitches {
		return
	}
	key := maphash.Bytes(s.seed, tidy(name))
	if first, known := s.bearers[key]; known && first != guid {
		guid = 0
	}
	s.bearers[key] = guid
}

func (s switchNames) isShared(name string) bool {
	bearer, known := s.bearers[maphash.String(s.seed, name)]
	return known && bearer == 0
}
