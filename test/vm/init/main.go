//go:build linux

// Init is the test VM's first process. It makes the host's files its root, runs the job, reports
// the exit status and powers off. Its own errors go to the kernel's console.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm/boot"
)

func main() {
	if os.Getpid() != 1 {
		log.Fatal("init: this program is only for the test VM")
	}
	if err := run(); err != nil {
		log.Print("init: ", err)
	}
	unix.Sync()
	log.Fatal(unix.Reboot(unix.LINUX_REBOOT_CMD_POWER_OFF))
}

func run() error {
	var job boot.Job
	encoded, err := os.ReadFile(boot.JobFile)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(encoded, &job); err != nil {
		return err
	}
	if err := setUp(job); err != nil {
		return err
	}
	output, err := openPort(boot.OutputPort)
	if err != nil {
		return err
	}
	status, err := runJob(job, output)
	if err != nil {
		return err
	}
	port, err := openPort(boot.StatusPort)
	if err != nil {
		return err
	}
	_, err = port.WriteString(strconv.Itoa(status))
	return err
}

// openPort waits for a virtio port, which the host announces some time after the driver loads.
func openPort(name string) (*os.File, error) {
	for range 3000 {
		files, _ := filepath.Glob("/sys/class/virtio-ports/*/name")
		for _, file := range files {
			if text, _ := os.ReadFile(file); string(text) == name+"\n" {
				// Opened blocking, so that a write returns only once the host has the bytes.
				fd, err := unix.Open("/dev/"+filepath.Base(filepath.Dir(file)), unix.O_WRONLY|unix.O_CLOEXEC, 0)
				return os.NewFile(uintptr(fd), name), err
			}
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil, fmt.Errorf("no virtio port %q", name)
}

// runJob gives the job a pipe, since a port cannot be opened a second time as /dev/stdout.
func runJob(job boot.Job, output io.Writer) (int, error) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return 0, err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	// env finds the command on the job's own PATH.
	process, err := os.StartProcess("/usr/bin/env", append([]string{"env"}, job.Args...),
		&os.ProcAttr{Dir: job.Dir, Env: job.Env, Files: []*os.File{null, w, w}})
	if err != nil {
		return 0, err
	}
	w.Close()
	copied := make(chan error)
	go func() {
		_, err := io.Copy(output, r)
		copied <- err
	}()

	status, err := reapUntil(process.Pid)
	// What the job left running in the guest would hold the pipe open.
	_ = unix.Kill(-1, unix.SIGKILL)
	return status, errors.Join(err, <-copied)
}

// reapUntil waits for one process, and meanwhile for every orphan, as an init must.
func reapUntil(pid int) (int, error) {
	for {
		var status unix.WaitStatus
		ended, err := unix.Wait4(-1, &status, 0, nil)
		switch {
		case err != nil && !errors.Is(err, unix.EINTR):
			return 0, err
		case ended == pid && status.Signaled():
			return 128 + int(status.Signal()), nil
		case ended == pid:
			return status.ExitStatus(), nil
		}
	}
}
