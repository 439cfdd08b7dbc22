package recording

import (
	"context"
	"fmt"

	"github.com/rdmastat/rdmastat/internal/host/limit"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// runKey spells a run as `ibv_devinfo ["-v"]`. The bare name is the key of the search for the program.
func runKey(name string, args []string) string { return fmt.Sprintf("%s %q", name, args) }

// FindProgram implements [kernel.Host].
func (r *Recorder) FindProgram(name string) error {
	note := r.note()
	err := r.host.FindProgram(name)
	note(func(f *frame) { f.Programs.put(name, "", err) })
	return err
}

// Run implements [kernel.Host].
func (r *Recorder) Run(ctx context.Context, name string, args ...string) ([]byte, error) {
	note := r.note()
	output, err := r.host.Run(ctx, name, args...)
	note(func(f *frame) { f.Programs.put(runKey(name, args), escape(string(output)), err) })
	return output, err
}

// FindProgram implements [kernel.Host].
func (p *Player) FindProgram(name string) error {
	_, err := p.current.Load().Programs.get(name)
	return err
}

// Run implements [kernel.Host]. It runs nothing.
func (p *Player) Run(_ context.Context, name string, args ...string) ([]byte, error) {
	output, err := p.current.Load().Programs.get(runKey(name, args))
	if len(output.String()) > limit.OutputSize {
		return nil, kernel.ErrTooLarge
	}
	return []byte(output.String()), err
}
