package recording

import (
	"context"
	"fmt"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// runKey spells a run as `ibv_devinfo ["-v"]`. The bare name is the key of the search for the program.
func runKey(name string, args []string) string { return fmt.Sprintf("%s %q", name, args) }

// FindProgram implements [kernel.Runner].
func (r *Recorder) FindProgram(name string) error {
	note := r.note()
	err := kernel.FindProgram(r.host, name)
	note(func(f *frame) { f.Programs.put(name, "", err) })
	return err
}

// Run implements [kernel.Runner].
func (r *Recorder) Run(ctx context.Context, name string, args ...string) ([]byte, error) {
	note := r.note()
	output, err := kernel.Run(ctx, r.host, name, args...)
	note(func(f *frame) { f.Programs.put(runKey(name, args), escape(string(output)), err) })
	return output, err
}

// FindProgram implements [kernel.Runner].
func (p *Player) FindProgram(name string) error {
	_, err := p.current.Load().Programs.get(name)
	return err
}

// Run implements [kernel.Runner]. It runs nothing.
func (p *Player) Run(_ context.Context, name string, args ...string) ([]byte, error) {
	output, err := p.current.Load().Programs.get(runKey(name, args))
	if len(output.String()) > kernel.MaxOutputSize {
		return nil, kernel.ErrTooLarge
	}
	return []byte(output.String()), err
}
