package buffer

import "bytes"

// memory is a queue of polls on the heap.
type memory struct {
	// polls are never written to, so a spool can read them meanwhile.
	polls  [][]byte
	points int
	bytes  int64
	// gone counts the points that have ever left.
	gone int64
}

func (m *memory) push(lines []byte) {
	m.polls = append(m.polls, bytes.Clone(lines))
	m.points += Count(lines)
	m.bytes += int64(len(lines))
}

// trim evicts the oldest points beyond the limit, but none of the newest poll. Otherwise the same
// devices would be missing from every poll.
func (m *memory) trim(limit int) (evicted int) {
	if m.points <= limit {
		return 0
	}
	evicted = m.points - max(limit, Count(m.polls[len(m.polls)-1]))
	m.discard(evicted)
	return evicted
}

// peek appends up to n of the oldest points to dst.
func (m *memory) peek(dst []byte, n int) []byte {
	for i := 0; n > 0 && i < len(m.polls); i++ {
		head, _ := Cut(m.polls[i], n)
		dst = append(dst, head...)
		n -= Count(head)
	}
	return dst
}

// discard removes up to n of the oldest points.
func (m *memory) discard(n int) {
	for n > 0 && len(m.polls) > 0 {
		head, tail := Cut(m.polls[0], n)
		gone := Count(head)
		n -= gone
		m.points -= gone
		m.gone += int64(gone)
		m.bytes -= int64(len(head))
		m.polls[0] = tail
		if len(tail) == 0 {
			m.polls[0] = nil
			m.polls = m.polls[1:]
		}
	}
}
