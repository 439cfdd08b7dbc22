package shipping

import (
	"errors"
	"time"
)

// window keeps batches small enough to get through before they time out. The zero value is wide open.
type window struct {
	points  int
	timeout time.Duration // how long the last batch that timed out had
}

func (w *window) limit(batchSize int) int {
	if w.points == 0 {
		return batchSize
	}
	return min(w.points, batchSize)
}

// adapt takes in how a batch fared.
func (w *window) adapt(points int, took time.Duration, err error) {
	switch {
	case timedOut(err):
		w.points, w.timeout = max(points/4, 1), took
	case err != nil || points != w.points:
		// Only a batch that filled the window says that it could be wider.
	case took < w.timeout/3:
		w.points *= 2
	default:
		// The time may not depend on the size at all, so it still grows.
		w.points += w.points/16 + 1
	}
}

func timedOut(err error) bool {
	timeout, ok := errors.AsType[interface {
		error
		Timeout() bool
	}](err)
	return ok && timeout.Timeout()
}
