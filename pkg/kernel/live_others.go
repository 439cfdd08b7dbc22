//go:build !linux

package kernel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"
)

var errNotLinux = fmt.Errorf("reading a live host needs Linux: %w", errors.ErrUnsupported)

func budget() int64 { return 0 }

func (*liveHost) ReadFile(string) ([]byte, error)                { return nil, errNotLinux }
func (*liveHost) ReadDir(string) ([]Entry, error)                { return nil, errNotLinux }
func (*liveHost) EthtoolStats(string) (map[string]uint64, error) { return nil, errNotLinux }
func (*liveHost) Query(Query) ([][]byte, error)                  { return nil, errNotLinux }
func (*liveHost) FindProgram(string) error                       { return errNotLinux }
func (*liveHost) Keep(string) File                               { return noFile{} }

func (*liveHost) Run(context.Context, string, ...string) ([]byte, error) { return nil, errNotLinux }

func (*liveHost) WatchNetdevs() (NetdevWatch, error)        { return nil, errNotLinux }
func (*liveHost) ReadAt(string, int64, int) ([]byte, error) { return nil, errNotLinux }
func (*liveHost) ListenLLDP(context.Context, string) error  { return errNotLinux }
func (*liveHost) LLDPFrames(string) []LLDPFrame             { return nil }

type noFile struct{}

func (noFile) Read([]byte) ([]byte, error) { return nil, errNotLinux }
func (noFile) Stamp() (Stamp, error)       { return Stamp{}, errNotLinux }
func (noFile) Close()                      {}

func (*liveHost) KernelLog() Log { return noLog{} }

type noLog struct{}

func (noLog) Read(context.Context, uint64, func(LogRecord) bool) (LogSpan, error) {
	return LogSpan{}, errNotLinux
}

func (noLog) Close() {}

func (*liveHost) openRDMA() (io.ReadWriteCloser, error) { return nil, syscall.EPROTONOSUPPORT }
