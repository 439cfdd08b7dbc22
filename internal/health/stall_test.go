package health

import (
	"os"
	"sync"
)

// StallDisk has every opening of the engine's files wait until release is called.
func (e *Engine) StallDisk() (release func()) {
	released := make(chan struct{})
	e.keeper.file.open = func(path string, flags int) (*os.File, error) {
		<-released
		return openRegular(path, flags)
	}
	return sync.OnceFunc(func() { close(released) })
}
