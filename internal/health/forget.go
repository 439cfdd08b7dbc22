package health

import (
	"fmt"
	"slices"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/option"
)

// forget clears the past of the devices and ports that match, as after a repair.
func (e *Engine) forget(pattern string) {
	glob, _ := option.CompileGlobs([]string{pattern}) // a bad one matches nothing
	matched := false
	e.memory.Devices = slices.DeleteFunc(e.memory.Devices, func(d *deviceMemory) bool {
		whole := glob.Match(d.Name) || d.Address != "" && glob.Match(d.Address)
		matches := func(port int) bool { return whole || glob.Match(fmt.Sprint(d.Name, "/", port)) }
		matched = matched || whole
		for _, p := range d.Ports {
			if matches(p.Number) {
				p.clear()
				matched = true
			}
		}
		e.memory.Standing = slices.DeleteFunc(e.memory.Standing, func(s *standing) bool {
			return s.Device == d.Name && matches(s.Port)
		})
		return whole && d.missing > 0
	})
	e.urgent = true

	note := fmt.Sprintf("the past of %q was cleared on request", pattern)
	if !matched {
		note = fmt.Sprintf("the request to forget %q matches nothing", pattern)
	}
	f := Finding{Status: OK, Check: Visibility, Message: text.Printable(note)}
	if e.opts.Check && !slices.Contains(e.forgotten, f) {
		e.forgotten = append(e.forgotten, f)
	}
	e.opts.Log.Info("health: " + f.Message)
}
