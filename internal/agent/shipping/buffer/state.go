package buffer

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

const (
	formatVersion = 2
	stateName     = "state"
	// stateMark and the version begin the state of every format, and a checksum ends it.
	stateMark = "rdmastat-spool"
	stateSize = len(stateMark) + 2 + 3*8 + 4
)

var errStateDamaged = errors.New("its state is damaged")

// state says which points wait. It is rewritten in place and seldom synced, since an old one
// only makes some points be sent twice.
type state struct {
	// head is the number of the oldest point that waits, and next that of the next to come.
	head, next int64
	// latest is the time of the newest poll ever taken, in Unix nanoseconds.
	latest int64
}

func (s state) marshal() []byte {
	data := binary.BigEndian.AppendUint16([]byte(stateMark), formatVersion)
	for _, n := range []int64{s.head, s.next, s.latest} {
		data = binary.BigEndian.AppendUint64(data, uint64(n))
	}
	return appendChecksum(data)
}

func parseState(data []byte) (state, error) {
	rest, marked := bytes.CutPrefix(data, []byte(stateMark))
	if !marked || !endsInChecksum(data) {
		return state{}, errStateDamaged
	}
	version := binary.BigEndian.Uint16(rest)
	if version > formatVersion {
		return state{}, fmt.Errorf("it has format version %d and this release reads up to %d; "+
			"run the newer release, or move it away", version, formatVersion)
	}
	if len(data) != stateSize {
		return state{}, errStateDamaged
	}
	number := func(i int) int64 { return int64(binary.BigEndian.Uint64(rest[2+8*i:])) }
	return state{head: number(0), next: number(1), latest: number(2)}, nil
}
