package health

// ReadingWith returns the options of an engine that reads its files through a function.
func (o Options) ReadingWith(read func(path string, limit int64) ([]byte, error)) Options {
	o.readFile = read
	return o
}
