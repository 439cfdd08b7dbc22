package recording

func symbolKey(module, name string) string { return module + " " + name }

// HasSymbol implements [kernel.Host].
func (r *Recorder) HasSymbol(module, name string) (bool, error) {
	note := r.note()
	found, err := r.host.HasSymbol(module, name)
	note(func(f *frame) { f.Symbols.put(symbolKey(module, name), found, err) })
	return found, err
}

// HasSymbol implements [kernel.Host].
func (p *Player) HasSymbol(module, name string) (bool, error) {
	return p.current.Load().Symbols.get(symbolKey(module, name))
}
