//go:build linux

// Hold creates a known set of RDMA resources on a device, prints "ready" and keeps them
// until it is killed: one context, one PD and one CQ, and what the flags ask for.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

var (
	device  = flag.String("device", "rxe0", "the `device`: Soft-RoCE, simulated or usNIC")
	also    = flag.String("also", "", "a second `device`, on which it holds only a context and a PD")
	name    = flag.String("name", "hold", "the process's `name`")
	rc      = flag.Int("qps", 0, "RC queue pairs in RESET, which have no port")
	failed  = flag.Int("failed-qps", 0, "RC queue pairs in ERR")
	ud      = flag.Int("ud-qps", 0, "UD queue pairs in RTS")
	srqs    = flag.Int("srqs", 0, "shared receive queues; the RC queue pairs in RESET use them in turn")
	mrs     = flag.Int("mrs", 0, "memory regions")
	mrBytes = flag.Int("mr-bytes", 4096, "the size of each memory region")
	flows   = flag.String("flows", "", "usNIC queue pairs in RTS: a `list` such as udp:198.51.100.1:5000,custom:7")
	thread  = flag.String("thread", "main", `who creates them: the "main" thread, a "live" second one, an "ended" one,
or "mixed", where the main thread opens the context and PD and an ended one does the rest`)
)

// The kernel notes the thread that creates each object, so main keeps to the main thread.
func init() { runtime.LockOSThread() }

func main() {
	log.SetFlags(0)
	log.SetPrefix("hold: ")
	flag.Parse()
	check(os.WriteFile("/proc/self/comm", []byte(*name), 0))

	var v verbs
	if *also != "" {
		new(verbs).open(*also)
	}
	open := func() { v.open(*device) }
	fill := func() { create(&v) }
	switch *thread {
	case "main":
		open()
		fill()
	case "live":
		onThread(false, open, fill)
	case "ended":
		onThread(true, open, fill)
	case "mixed":
		open()
		onThread(true, fill)
	default:
		log.Fatalf("unknown -thread %q", *thread)
	}
	fmt.Println("ready")
	sleep()
}

func create(v *verbs) {
	cq := v.createCQ()
	for range *mrs {
		v.registerMR(*mrBytes)
	}
	shared := make([]uint32, *srqs)
	for i := range shared {
		shared[i] = v.createSRQ()
	}
	for i := range *rc {
		var srq *uint32
		if len(shared) > 0 {
			srq = &shared[i%len(shared)]
		}
		v.createQP(typeRC, cq, srq, nil)
	}
	for range *failed {
		qp := v.createQP(typeRC, cq, nil, nil)
		v.modifyQP(qp, stateInit, attrPKeyIndex|attrPort|attrAccessFlags)
		v.modifyQP(qp, stateErr, 0)
	}
	for range *ud {
		createUD(v, cq, nil)
	}
	for flow := range strings.SplitSeq(*flows, ",") {
		if flow != "" {
			createUD(v, cq, usnicTransport(flow))
		}
	}
}

func createUD(v *verbs, cq uint32, driverData []byte) {
	qp := v.createQP(typeUD, cq, nil, driverData)
	v.modifyQP(qp, stateInit, attrPKeyIndex|attrPort|attrQKey)
	v.modifyQP(qp, stateRTR, 0)
	v.modifyQP(qp, stateRTS, attrSQPSN)
}

// onThread runs steps on a second thread with a name of its own. It returns when they are done
// and, if the thread is to end, when it is gone.
func onThread(end bool, steps ...func()) {
	done := make(chan int)
	go func() {
		runtime.LockOSThread() // never unlocked, so the thread ends with the goroutine
		check(os.WriteFile("/proc/thread-self/comm", []byte("worker"), 0))
		for _, step := range steps {
			step()
		}
		done <- unix.Gettid()
		if !end {
			sleep()
		}
	}()
	task := fmt.Sprintf("/proc/self/task/%d", <-done)
	for end && unix.Access(task, unix.F_OK) == nil {
		time.Sleep(time.Millisecond)
	}
}

func sleep() {
	for {
		time.Sleep(time.Hour)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
