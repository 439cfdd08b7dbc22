package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rdmastat/rdmastat/internal/cli/report"
)

// The observer is this program again, with no streams but a socket to the process that runs the
// command. That one sends the command's pid, and shuts its side when the command has ended.

// observerEnv names the observer's end of the socket.
const observerEnv = "RDMASTAT_OBSERVER_FD"

// news is a message from the observer, with one of its fields.
type news struct {
	// Patience is how long its next steps can take, and Ready says that the command may start.
	Patience time.Duration  `json:",omitempty"`
	Ready    bool           `json:",omitempty"`
	Report   *report.Report `json:",omitempty"`
	Failure  string         `json:",omitempty"`
	// Signal is one that the observer got.
	Signal syscall.Signal `json:",omitempty"`
}

// observerName is what ps calls it.
const observerName = "rdma-observer"

// startPatience is for an observer that has yet to read its configuration.
const startPatience = 30 * time.Second

// observer is the other process, as the one that runs the command sees it.
type observer struct {
	socket   *os.File
	process  *os.Process
	patience time.Duration
	// failure is why there will be no report.
	failure error
	// news is closed when the observer has ended.
	news chan news
	// signals are those that it got.
	signals chan os.Signal
	stop    func()
}

// startObserver returns once the first poll is done, or has failed.
func startObserver() *observer {
	o := &observer{patience: startPatience, news: make(chan news, 4), signals: make(chan os.Signal, signalBacklog)}
	o.stop = sync.OnceFunc(o.kill)
	if o.failure = o.spawn(); o.failure != nil {
		return o
	}
	go o.listen()
	o.await(func(n news) bool { return n.Ready })
	return o
}

func (o *observer) spawn() error {
	if !canRestart {
		return errors.New("the program was started with other arguments, so it cannot start itself to read the devices")
	}
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer syscall.Close(ends[1])
	o.socket = os.NewFile(uintptr(ends[0]), "observer")
	if _, err := unix.FcntlInt(uintptr(ends[1]), unix.F_SETFD, 0); err != nil {
		return err
	}
	args := append([]string{observerName}, os.Args[1:]...)
	o.process, err = os.StartProcess("/proc/self/exe", args, &os.ProcAttr{
		Env:   append(os.Environ(), fmt.Sprintf("%s=%d", observerEnv, ends[1])),
		Files: []*os.File{os.Stdin, os.Stdout, os.Stderr},
	})
	return err
}

func (o *observer) listen() {
	defer close(o.news)
	for decoder := json.NewDecoder(o.socket); ; {
		var n news
		if decoder.Decode(&n) != nil {
			return
		}
		if n.Signal == 0 {
			o.news <- n
			continue
		}
		select {
		case o.signals <- n.Signal:
		default: // the command is not running, and the report must not wait behind them
		}
	}
}

// await returns the news that is wanted, or sets failure.
func (o *observer) await(wanted func(news) bool) news {
	for o.failure == nil {
		select {
		case n, open := <-o.news:
			switch {
			case !open:
				o.failure = errors.New("the process that read the devices has ended")
			case n.Failure != "":
				o.failure = errors.New(n.Failure)
			case wanted(n):
				return n
			}
			o.patience = cmp.Or(n.Patience, o.patience)
		case <-time.After(o.patience):
			o.failure = fmt.Errorf("the devices were not read within %v", o.patience)
		}
	}
	return news{}
}

func (o *observer) tell(pid int) {
	if o.failure == nil {
		fmt.Fprintln(o.socket, pid) // if it has ended, finish says so
	}
}

// finish has the last poll taken.
func (o *observer) finish() (report.Report, error) {
	if o.failure == nil {
		_ = syscall.Shutdown(int(o.socket.Fd()), syscall.SHUT_WR) // if it has ended, await says so
	}
	if n := o.await(func(n news) bool { return n.Report != nil }); n.Report != nil {
		return *n.Report, nil
	}
	return report.Report{}, o.failure
}

// kill reaps the observer too, unless a driver holds it.
func (o *observer) kill() {
	if o.process == nil {
		return
	}
	_ = o.process.Kill() // it may have ended
	reaped := make(chan struct{})
	go func() {
		defer close(reaped)
		_, _ = o.process.Wait()
	}()
	select {
	case <-reaped:
	case <-time.After(reapPatience):
	}
}
