//go:build linux

package fleet

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// remoteWrite sends series, with the values of their labels renamed, as version 1 of that protocol has it.
// Unlike a backfill, it can end a series, so that an alert sees what it would have seen live.
func remoteWrite(server string, all []*series, rename *strings.Replacer) error {
	var request, message, part []byte
	for _, s := range all {
		message = message[:0]
		for _, name := range slices.Sorted(maps.Keys(s.labels)) {
			part = appendBytes(part[:0], 1, []byte(name))
			part = appendBytes(part, 2, []byte(rename.Replace(s.labels[name])))
			message = appendBytes(message, 1, part)
		}
		for _, one := range s.samples {
			part = protowire.AppendTag(part[:0], 1, protowire.Fixed64Type)
			part = protowire.AppendFixed64(part, math.Float64bits(one.value))
			part = protowire.AppendTag(part, 2, protowire.VarintType)
			part = protowire.AppendVarint(part, uint64(one.time.UnixMilli()))
			message = appendBytes(message, 2, part)
		}
		request = appendBytes(request, 1, message)
	}
	return post(server+"/api/v1/write", snappyLiteral(request))
}

func appendBytes(b []byte, field protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(b, field, protowire.BytesType), value)
}

// snappyLiteral makes a Snappy block that compresses nothing.
func snappyLiteral(data []byte) []byte {
	const literalWith4ByteLength = 63 << 2
	block := append(binary.AppendUvarint(nil, uint64(len(data))), literalWith4ByteLength)
	return append(binary.LittleEndian.AppendUint32(block, uint32(len(data)-1)), data...)
}
