package recording

import "github.com/rdmastat/rdmastat/pkg/kernel"

func symbolKey(module, name string) string { return module + " " + name }

// HasSymbol implements [kernel.SymbolFinder].
func (r *Recorder) HasSymbol(module, name string) (bool, error) {
	note := r.note()
	found, err := kernel.HasSymbol(r.host, module, name)
	note(func(f *frame) { f.Symbols.put(symbolKey(module, name), found, err) })
	return found, err
}

// HasSymbol implements [kernel.SymbolFinder].
func (p *Player) HasSymbol(module, name string) (bool, error) {
	return p.current.Load().Symbols.get(symbolKey(module, name))
}
