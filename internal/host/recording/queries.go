package recording

import (
	"bytes"
	"fmt"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// queryKey spells a query as "ethtool 29 10000180...", with its data in hex.
func queryKey(q kernel.Query) string {
	if q.Dump {
		return fmt.Sprintf("%s %d dump %x", q.Family, q.Command, q.Data)
	}
	return fmt.Sprintf("%s %d %x", q.Family, q.Command, q.Data)
}

// Query implements [kernel.Host].
func (r *Recorder) Query(q kernel.Query) ([][]byte, error) {
	note := r.note()
	replies, err := r.host.Query(q)
	note(func(f *frame) { f.Queries.put(queryKey(q), cloneReplies(replies), err) })
	return replies, err
}

// Query implements [kernel.Host].
func (p *Player) Query(q kernel.Query) ([][]byte, error) {
	replies, err := p.current.Load().Queries.get(queryKey(q))
	return cloneReplies(replies), err
}

func cloneReplies(replies [][]byte) (clones [][]byte) {
	for _, reply := range replies {
		clones = append(clones, bytes.Clone(reply))
	}
	return clones
}
