package prometheus

import "maps"

// memo keeps values for as long as they are asked for, so owners that come and go leave nothing behind.
type memo[K comparable, V any] struct {
	entries map[K]*memoEntry[V]
}

type memoEntry[V any] struct {
	value V
	used  bool
}

func (m *memo[K, V]) get(key K) (value V, ok bool) {
	e := m.entries[key]
	if e == nil {
		return value, false
	}
	e.used = true
	return e.value, true
}

func (m *memo[K, V]) put(key K, value V) V {
	if m.entries == nil {
		m.entries = map[K]*memoEntry[V]{}
	}
	m.entries[key] = &memoEntry[V]{value: value, used: true}
	return value
}

// sweep drops what has not been used since the last sweep.
func (m *memo[K, V]) sweep() {
	maps.DeleteFunc(m.entries, func(_ K, e *memoEntry[V]) bool {
		unused := !e.used
		e.used = false
		return unused
	})
	if len(m.entries) == 0 {
		m.entries = nil // a map never shrinks
	}
}
