package health

import (
	"sync"

	"github.com/rdmastat/rdmastat/internal/store"
)

// StallDisk has every opening of the engine's files wait until release is called.
func (e *Engine) StallDisk() (release func()) {
	released := make(chan struct{})
	e.keeper.file.read = func(path string, limit int64) ([]byte, error) {
		<-released
		return store.ReadFile(path, limit)
	}
	return sync.OnceFunc(func() { close(released) })
}
