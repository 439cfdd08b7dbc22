// Package slab cuts a poll's many small slices from one allocation.
package slab

// Slab hands out slices, each of which then belongs to its taker for good. The zero value is ready.
type Slab[T any] struct {
	free  []T
	taken int
}

// Renew begins a poll, with room for what the last one took.
func (s *Slab[T]) Renew() { s.free, s.taken = make([]T, s.taken), 0 }

// Take returns n zero values.
func (s *Slab[T]) Take(n int) []T {
	s.taken += n
	if n > len(s.free) || n == 0 {
		return make([]T, n)
	}
	part := s.free[:n:n]
	s.free = s.free[n:]
	return part
}
