package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rdmastat/rdmastat/internal/cli/report"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
)

// This file runs in the observer.

const (
	// shortestReportGap is for the first polls, so that a short command is seen on its devices.
	shortestReportGap = 50 * time.Millisecond
	// settleTime outlasts the 10 ms for which sysfs keeps a port's hardware counters.
	settleTime = 20 * time.Millisecond
)

// joinAsObserver returns the socket if this process is an observer, and else nil.
func joinAsObserver() *os.File {
	fd, err := strconv.Atoi(os.Getenv(observerEnv))
	if err != nil || fd <= 2 {
		return nil
	}
	syscall.CloseOnExec(fd)
	takeName()
	return os.NewFile(uintptr(fd), "parent")
}

func (f *reportFlags) observe(socket *os.File) int {
	// This hides our executable from the user's pidof and killall, whose signals are not the command's too.
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	ignoreUncatchable()
	signals := catchSignals()
	send := func(n news) {
		_ = json.NewEncoder(socket).Encode(n) // the parent may have gone
	}
	go func() {
		for s := range signals {
			send(news{Signal: s.(syscall.Signal)})
		}
	}()
	started, ended := make(chan int, 1), make(chan struct{})
	go func() {
		defer close(ended)
		var pid int
		if _, err := fmt.Fscanln(socket, &pid); err == nil {
			started <- pid
			_, _ = io.Copy(io.Discard, socket)
		}
	}()

	if r, err := f.watch(send, started, ended); err != nil {
		send(news{Failure: err.Error()})
	} else {
		send(news{Report: &r})
	}
	<-ended // even without a report, the parent needs to hear of our signals
	return exitOK
}

func (f *reportFlags) watch(send func(news), started <-chan int, ended <-chan struct{}) (report.Report, error) {
	r, err := f.newReporter()
	if err = errors.Join(err, releaseStreams()); err != nil {
		return report.Report{}, err
	}
	// A step is two polls at most, each of which can spend a few seconds on the host.
	send(news{Patience: 2*time.Duration(r.config.Input.Timeout) + 10*time.Second})

	ctx := context.Background()
	frame, err := r.monitor.Poll(ctx, 0)
	if err == nil && slices.ContainsFunc(frame.Devices, func(d *node.Device) bool { return !d.Answered }) {
		// The wait for a hung device is no part of the command's time, and the next poll has none.
		frame, err = r.monitor.Poll(ctx, 0)
	}
	if err != nil {
		return report.Report{}, err
	}
	w := report.Window{Command: f.command, Job: f.job, PeakPeriod: f.interval}
	w.Add(r.Sample(frame))
	send(news{Ready: true})
	select {
	case pid := <-started:
		r.Follow(r.monitor.Host(), pid)
	case <-ended:
	}
	for frame, err := range r.monitor.Polls(ctx, commandPace(f.interval, ended)) {
		if err != nil {
			return report.Report{}, err
		}
		w.Add(r.Sample(frame))
	}
	return w.Report(), nil
}

// commandPace polls until the command has ended, and once more. The gaps double from a fraction of
// the interval, and so add up to the first peak's period.
func commandPace(interval time.Duration, ended <-chan struct{}) monitor.Pace {
	first, waited, last := interval, time.Duration(0), false
	for first >= 2*shortestReportGap {
		first /= 2
	}
	return monitor.Pace{Wait: func(context.Context, int) bool {
		if last {
			return false
		}
		gap := min(max(first, waited), interval)
		waited += gap
		select {
		case <-time.After(gap):
		case <-ended:
			last = true
			time.Sleep(settleTime)
		}
		return true
	}}
}

// releaseStreams lets go of all that the caller can wait for, before any driver is asked. Until
// then the configuration may have come through one of them.
func releaseStreams() error {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	for _, fd := range append(inheritedDescriptors(), 0, 1, 2) {
		err = errors.Join(err, unix.Dup3(int(null.Fd()), fd, 0))
	}
	return err
}
