//go:build !linux

package nldev

import (
	"io"
	"syscall"
)

func dialSocket() (io.ReadWriteCloser, error) { return nil, syscall.EPROTONOSUPPORT }
