package kernel

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"sync"
)

// maxSymbolsSize bounds /proc/kallsyms, which has 5 to 20 MiB on a distribution's kernel.
const maxSymbolsSize = 256 << 20

var errNoSymbols = errors.New("it lists no symbols")

// symbolCache holds conclusive answers. Its lock is held during a search, so that one serves all who ask.
type symbolCache struct {
	sync.Mutex
	found map[symbol]bool
}

type symbol struct {
	module, name string
	// load is the inode of the module's directory, which is new each time that it is loaded.
	load uint64
}

func (h *liveHost) HasSymbol(module, name string) (bool, error) {
	h.symbols.Lock()
	defer h.symbols.Unlock()
	directory := h.Keep("/sys/module/" + module)
	defer directory.Close()
	stamp, _ := directory.Stamp() // a module that is built in or not yet loaded may have none
	wanted := symbol{module, name, stamp.Inode}
	if found, known := h.symbols.found[wanted]; known {
		return found, nil
	}

	file, err := os.Open(h.locate("/proc/kallsyms"))
	if err != nil {
		return false, withoutPath(err)
	}
	defer file.Close()
	found, err := wanted.search(file)
	if err != nil {
		return false, withoutPath(err)
	}
	h.symbols.found[wanted] = found
	return found, nil
}

// search reads lines such as "0000000000000000 T name\t[module]".
func (s symbol) search(r io.Reader) (bool, error) {
	builtIn, inModule := []byte(" "+s.name), []byte(" "+s.name+"\t["+s.module+"]")
	limited := &io.LimitedReader{R: r, N: maxSymbolsSize}
	lines := bufio.NewScanner(limited)
	for lines.Scan() {
		if bytes.HasSuffix(lines.Bytes(), builtIn) || bytes.HasSuffix(lines.Bytes(), inModule) {
			return true, nil
		}
	}
	switch limited.N {
	case 0:
		return false, ErrTooLarge
	case maxSymbolsSize: // as when a container masks it
		return false, cmp.Or(lines.Err(), errNoSymbols)
	}
	return false, lines.Err()
}
