package prometheus

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"hash/crc32"
	"slices"
)

// stillScrapes is for how many a family must not change before it counts as steady again.
const stillScrapes = 16

// gzipHeader is that of RFC 1952, with no name and no time.
const gzipHeader = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"

// compressor makes pages in gzip. Most families, such as errors and identity, are the same poll after
// poll, so they go first and are compressed once. Two gzip files in a row would be simpler, but curl
// and browsers read only the first.
type compressor struct {
	text    textWriter
	deflate *flate.Writer
	// plain is the trailer for what has been written so far.
	plain trailer

	steady      []*family
	steadyPart  bytes.Buffer
	steadyPlain trailer
}

// trailer is what gzip notes of the text.
type trailer struct{ checksum, size uint32 }

func (c *compressor) compress(page *bytes.Buffer, families []*family) {
	if c.deflate == nil {
		// The default level would take most of a scrape's time.
		c.deflate, _ = flate.NewWriter(nil, flate.BestSpeed) // fails only for a level that there is not
	}
	var steady, moving []*family
	for _, f := range families {
		if f.noteChange(); f.last.movesFor > 0 {
			moving = append(moving, f)
		} else {
			steady = append(steady, f)
		}
	}
	// Writing to memory does not fail.
	if !slices.Equal(steady, c.steady) {
		c.steadyPart.Reset()
		c.deflate.Reset(&c.steadyPart)
		c.plain = trailer{}
		c.text.write(c, steady)
		_ = c.deflate.Flush()
		c.steady, c.steadyPlain = steady, c.plain
	}
	page.WriteString(gzipHeader)
	page.Write(c.steadyPart.Bytes())
	c.deflate.Reset(page)
	c.plain = c.steadyPlain
	c.text.write(c, moving)
	_ = c.deflate.Close()
	_ = binary.Write(page, binary.LittleEndian, []uint32{c.plain.checksum, c.plain.size})
}

// Write takes the text.
func (c *compressor) Write(text []byte) (int, error) {
	c.plain = trailer{crc32.Update(c.plain.checksum, crc32.IEEETable, text), c.plain.size + uint32(len(text))}
	return c.deflate.Write(text)
}

// lastPage is what a family was in the last page in gzip.
type lastPage struct {
	naming *naming
	series []series
	// movesFor is the number of pages until it is steady.
	movesFor int
}

func (f *family) noteChange() {
	last := &f.last
	last.movesFor = max(last.movesFor-1, 0)
	if last.naming == f.first && slices.Equal(last.series, f.series) {
		return
	}
	if last.naming != nil {
		last.movesFor = stillScrapes
	}
	clear(last.series)
	last.naming, last.series = f.first, append(last.series[:0], f.series...)
}
