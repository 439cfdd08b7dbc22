package buffer

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"hash/fnv"
	"io"
	"maps"
	"slices"

	"github.com/rdmastat/rdmastat/internal/store"
)

// Format 1 is a bbolt file. Its bucket "meta" holds "latest", and "records" holds under each
// sequence number a CRC-32 of what follows, the number of points, and the lines in gzip. Those
// numbers are big-endian, and bbolt's own are in the host's order.
//
// bbolt itself panics at the first damaged page. So the pages in use are read one by one,
// without the tree above them, and one that makes no sense is searched for records.
const (
	pageSize      = 4096
	boltMetaPages = 2
	// boltHeader is the size of a page's header, of an element's and of a bucket's.
	boltHeader                     = 16
	branchPage, leafPage, listPage = 0x01, 0x02, 0x10

	keySize, valueHeader = 8, 8
	// gzipMark is how the gzip of every record begins.
	gzipMark = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
)

var native = binary.NativeEndian

// boltRecord is some lines in gzip.
type boltRecord struct {
	first, points  int64
	offset, length int64
}

func (r boltRecord) end() int64 { return r.first + r.points }

// boltFile is what was found in a spool of format 1.
type boltFile struct {
	// records are in order, but not yet numbered.
	records []boltRecord
	latest  int64 // in Unix nanoseconds
	damaged bool
}

type boltScanner struct {
	boltFile
	file  io.ReaderAt
	pages int64
	byKey map[uint64]boltRecord
	// linked are the pages that others point to.
	linked []int64
	codec  store.Codec
}

func scanBolt(file *store.LockedFile, progress func()) (boltFile, error) {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil || size == 0 {
		return boltFile{}, err
	}
	b := boltScanner{file: store.ZeroBadPages(file), byKey: map[uint64]boltRecord{}}
	b.pages = (size + pageSize - 1) / pageSize
	free := b.readFreeList()
	b.readPages(free, progress)
	// No checksum covers the list, so it is believed only if the tree agrees.
	if slices.ContainsFunc(b.linked, func(id int64) bool { return free[id] }) {
		b.damaged = true
		b.readPages(nil, progress)
	}
	keys := slices.Sorted(maps.Keys(b.byKey))
	for i, key := range keys {
		b.records = append(b.records, b.byKey[key])
		b.damaged = b.damaged || i > 0 && key != keys[i-1]+1
	}
	return b.boltFile, nil
}

func (b *boltScanner) readPages(free map[int64]bool, progress func()) {
	for id := int64(boltMetaPages); id < b.pages; id++ {
		progress()
		if free[id] {
			continue
		}
		kind, data := b.page(id)
		if kind == branchPage {
			for i := range int(native.Uint16(data[10:])) {
				b.linked = append(b.linked, int64(native.Uint64(data[boltHeader*(1+i)+8:])))
			}
		}
		if kind == branchPage || kind == listPage || kind == leafPage && b.readLeaf(data, id*pageSize) {
			id += int64(len(data)-1) / pageSize
			continue
		}
		b.damaged = true
		b.search(id * pageSize)
	}
}

func (b *boltScanner) read(offset, length int64) []byte {
	data, _ := store.ReadAt(b.file, offset, length) // bad pages read as zeros
	return data
}

// page returns a page with those that it overflows into, or the kind 0 if it is damaged.
func (b *boltScanner) page(id int64) (kind uint16, data []byte) {
	header := b.read(id*pageSize, boltHeader)
	if len(header) < boltHeader || native.Uint64(header) != uint64(id) {
		return 0, nil
	}
	kind, count := native.Uint16(header[8:]), int64(native.Uint16(header[10:]))
	length := (1 + int64(native.Uint32(header[12:]))) * pageSize
	if length > 4*store.MaxRecordSize {
		return 0, nil
	}
	data = b.read(id*pageSize, length)
	// A wrong length or kind must not hide the records in or after it.
	hides := kind != leafPage && bytes.Contains(data, []byte(gzipMark))
	if int64(len(data)) < length || hides || kind != listPage && boltHeader*(count+1) > length {
		return 0, nil
	}
	return kind, data
}

// readFreeList returns the pages whose records were sent. If that is not known it returns none,
// since sending a point twice does no harm.
func (b *boltScanner) readFreeList() map[int64]bool {
	const rootAt, listAt, pagesAt, transactionAt, checksumAt = 16, 32, 40, 48, 56
	var newest []byte
	for id := range int64(boltMetaPages) {
		meta, sum := b.read(id*pageSize+boltHeader, checksumAt+8), fnv.New64a()
		sum.Write(meta[:min(checksumAt, len(meta))])
		if len(meta) < checksumAt+8 || sum.Sum64() != native.Uint64(meta[checksumAt:]) {
			b.damaged = true
			return nil
		}
		if newest == nil || native.Uint64(meta[transactionAt:]) > native.Uint64(newest[transactionAt:]) {
			newest = meta
		}
	}
	b.linked = append(b.linked, int64(native.Uint64(newest[rootAt:])))
	pages := int64(native.Uint64(newest[pagesAt:]))
	b.damaged, b.pages = pages > b.pages, min(pages, b.pages)

	kind, list := b.page(int64(native.Uint64(newest[listAt:])))
	if kind != listPage {
		b.damaged = true
		return nil
	}
	count, ids := uint64(native.Uint16(list[10:])), list[boltHeader:]
	if count == 0xffff {
		count, ids = native.Uint64(ids), ids[8:]
	}
	free, last := map[int64]bool{}, int64(boltMetaPages-1)
	for ; count > 0 && len(ids) > 0; count, ids = count-1, ids[8:] {
		id := int64(native.Uint64(ids))
		if id <= last || id >= pages {
			b.damaged = true
			return nil
		}
		free[id], last = true, id
	}
	return free
}

// readLeaf takes what a leaf at an offset in the file holds, and reports whether all is intact.
func (b *boltScanner) readLeaf(leaf []byte, offset int64) bool {
	if len(leaf) < boltHeader {
		return false
	}
	count := int(native.Uint16(leaf[10:]))
	end := boltHeader * (1 + count)
	for i := range count {
		at := boltHeader * (1 + i)
		if end > len(leaf) || at+int(native.Uint32(leaf[at+4:])) != end {
			return false
		}
		keyAt, valueAt := end, end+int(native.Uint32(leaf[at+8:]))
		end = valueAt + int(native.Uint32(leaf[at+12:]))
		if end > len(leaf) {
			return false
		}
		key, value := leaf[keyAt:valueAt], leaf[valueAt:end]
		isBucket, intact := string(key) == "meta" || string(key) == "records", true
		switch {
		case isBucket && len(value) > boltHeader: // a small bucket has its leaf inside
			intact = b.readLeaf(value[boltHeader:], offset+int64(valueAt+boltHeader))
		case isBucket && len(value) == boltHeader:
			b.linked = append(b.linked, int64(native.Uint64(value)))
		case string(key) == "version":
		case string(key) == "latest" && len(value) == 8:
			b.latest = max(b.latest, int64(binary.BigEndian.Uint64(value)))
		default:
			intact = len(key) == keySize && b.add(key, value, offset+int64(valueAt))
		}
		if !intact {
			return false
		}
	}
	// Only zeros follow the last value, unless the count or the length is wrong.
	return !bytes.Contains(leaf[end:], []byte(gzipMark))
}

func (b *boltScanner) add(key, value []byte, offset int64) bool {
	if len(value) <= valueHeader || binary.BigEndian.Uint32(value) != crc32.ChecksumIEEE(value[4:]) {
		return false
	}
	r := boltRecord{
		points: int64(binary.BigEndian.Uint32(value[4:])),
		offset: offset + valueHeader,
		length: int64(len(value) - valueHeader),
	}
	// No checksum covers a key, so a damaged one must not displace another record.
	n := binary.BigEndian.Uint64(key)
	for other, taken := b.byKey[n]; taken && !b.same(other, value); other, taken = b.byKey[n] {
		n, b.damaged = n+1<<32, true
	}
	if r.points > 0 {
		b.byKey[n] = r
	}
	return r.points > 0
}

func (b *boltScanner) same(r boltRecord, value []byte) bool {
	return bytes.Equal(b.read(r.offset-valueHeader, valueHeader), value[:valueHeader])
}

// search takes the records whose gzip begins in the page at an offset.
func (b *boltScanner) search(offset int64) {
	page := b.read(offset, int64(pageSize+len(gzipMark)-1))
	for at := range page {
		if !bytes.HasPrefix(page[at:], []byte(gzipMark)) {
			continue
		}
		begin := offset + int64(at)
		before := b.read(begin-keySize-valueHeader, keySize+valueHeader)
		// Only unpacking tells where it ends.
		section := io.NewSectionReader(b.file, begin, store.MaxRecordSize)
		reader := bufio.NewReader(section)
		ok := holdsLines(b.codec.Unpack(reader), int64(binary.BigEndian.Uint32(before[keySize+4:])))
		read, _ := section.Seek(0, io.SeekCurrent)
		if ok {
			length := read - int64(reader.Buffered())
			b.add(before[:keySize], b.read(begin-valueHeader, valueHeader+length), begin-valueHeader)
		}
	}
}
