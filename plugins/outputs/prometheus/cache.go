package prometheus

import "maps"

// cache keeps values for as long as they are asked for, so owners that come and go leave nothing behind.
type cache[K comparable, V any] struct {
	entries map[K]*cacheEntry[V]
}

type cacheEntry[V any] struct {
	value V
	used  bool
}

func (m *cache[K, V]) get(key K) (value V, ok bool) {
	e := m.entries[key]
	if e == nil {
		return value, false
	}
	e.used = true
	return e.value, true
}

func (m *cache[K, V]) put(key K, value V) V {
	if m.entries == nil {
		m.entries = map[K]*cacheEntry[V]{}
	}
	m.entries[key] = &cacheEntry[V]{value: value, used: true}
	return value
}

// sweep drops what has not been used since the last sweep.
func (m *cache[K, V]) sweep() {
	maps.DeleteFunc(m.entries, func(_ K, e *cacheEntry[V]) bool {
		unused := !e.used
		e.used = false
		return unused
	})
	if len(m.entries) == 0 {
		m.entries = nil // a map never shrinks
	}
}
