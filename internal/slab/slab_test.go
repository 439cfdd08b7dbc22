package slab_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/slab"
)

func TestSlicesNeverOverlapAndASteadyPollAllocatesOnce(t *testing.T) {
	var (
		s             slab.Slab[int]
		first, second []int
	)
	poll := func() {
		s.Renew()
		first, second = s.Take(2), s.Take(3)
	}
	assert.Equal(t, 1.0, testing.AllocsPerRun(10, poll))

	first = append(first, 7)
	first[0], second[1] = 5, 6
	earlier := second
	poll()
	assert.Equal(t, [][]int{{0, 6, 0}, {0, 0}, {0, 0, 0}}, [][]int{earlier, first, second})
}
