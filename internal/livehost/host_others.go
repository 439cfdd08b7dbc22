//go:build !linux

package livehost

import (
	"errors"
	"fmt"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

var errNotLinux = fmt.Errorf("reading a live host needs Linux: %w", errors.ErrUnsupported)

func budget() int64 { return 0 }

func (*host) ReadFile(string) ([]byte, error)                { return nil, errNotLinux }
func (*host) ReadDir(string) ([]kernel.Entry, error)         { return nil, errNotLinux }
func (*host) EthtoolStats(string) (map[string]uint64, error) { return nil, errNotLinux }
func (*host) Keep(string) kernel.File                        { return noFile{} }

type noFile struct{}

func (noFile) Read([]byte) ([]byte, error)  { return nil, errNotLinux }
func (noFile) Stamp() (kernel.Stamp, error) { return kernel.Stamp{}, errNotLinux }
func (noFile) Close()                       {}
