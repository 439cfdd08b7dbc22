//go:build linux

package vm

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm/boot"
)

// programs maps the guest's own programs to where they were built.
var programs = sync.OnceValues(func() (map[string]string, error) {
	rdmastat, err := testenv.FindBinary()
	if err != nil {
		return nil, err
	}
	hold, err := testenv.Build("./test/vm/hold")
	if err != nil {
		return nil, err
	}
	pid1, err := testenv.Build("./test/vm/init")
	return map[string]string{"/init": pid1, boot.BinDir + "/hold": hold, boot.BinDir + "/rdmastat": rdmastat}, err
})

func (m *Machine) writeInitramfs(file string, job boot.Job) error {
	var a archive
	for _, dir := range []string{"/run", boot.BinDir} {
		a.add(dir, syscall.S_IFDIR|0o755, nil)
	}
	a.add(boot.TempDir, syscall.S_IFDIR|0o1777, nil)

	encoded, err := json.Marshal(job)
	if err != nil {
		return err
	}
	a.add(boot.JobFile, syscall.S_IFREG|0o644, encoded)

	built, err := programs()
	if err != nil {
		return err
	}
	for name, source := range built {
		if err := a.addTree(name, source); err != nil {
			return err
		}
	}
	if err := a.addTree(boot.ModuleDir, filepath.Join(m.kernelDir, "modules")); err != nil {
		return err
	}
	simulator, err := m.buildSimulator()
	if err != nil {
		return err
	}
	if err := a.addTree(boot.SimModules, simulator); err != nil {
		return err
	}
	a.add("TRAILER!!!", 0, nil)
	return os.WriteFile(file, a.Bytes(), 0o600)
}

// archive is a cpio archive in the "newc" format, the only one that the kernel unpacks.
type archive struct{ bytes.Buffer }

func (a *archive) add(name string, mode uint32, data []byte) {
	a.WriteString("070701")
	// inode, mode, uid, gid, links, mtime, size, two devices' major and minor, name size, checksum
	for _, n := range []int{0, int(mode), 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0} {
		fmt.Fprintf(a, "%08x", n)
	}
	for _, part := range [][]byte{[]byte(name + "\x00"), data} {
		a.Write(part)
		a.Write(make([]byte, -a.Len()&3))
	}
}

// addTree adds a file, or a folder with all that is in it, for every user to read and run.
func (a *archive) addTree(name, source string) error {
	return filepath.WalkDir(source, func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		target := path.Join(name, file[len(source):])
		if entry.IsDir() {
			a.add(target, syscall.S_IFDIR|0o755, nil)
			return nil
		}
		data, err := os.ReadFile(file)
		a.add(target, syscall.S_IFREG|0o755, data)
		return err
	})
}
