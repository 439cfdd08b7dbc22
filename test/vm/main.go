//go:build linux

// Vm runs a command as root on a real kernel that has RDMA, with rdmastat and hold on its PATH.
//
//	go run ./test/vm -rxe 2 sh -c 'hold -qps 5 & sleep 1; rdmastat -once'
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm"
)

func main() {
	kernel := flag.String("kernel", vm.Newest, "the kernel's `series`: "+vm.Oldest+" or "+vm.Newest)
	devices := flag.Int("rxe", 1, "create this `many` Soft-RoCE devices: rxe0 on net0 at "+guest.Address(0)+", and so on")
	timeout := flag.Duration("timeout", 10*time.Minute, "stop the guest after this `long`")
	flag.Parse()
	if flag.NArg() == 0 {
		fmt.Fprintln(os.Stderr, "usage: vm [flags] COMMAND [ARGUMENT...]")
		flag.PrintDefaults()
		os.Exit(2)
	}
	args := append([]string{"sh", "-ec", guest.RXEScript(*devices) + `exec "$@"`, "sh"}, flag.Args()...)
	status, err := run(*kernel, *timeout, args)
	if err != nil {
		fmt.Fprintln(os.Stderr, "vm:", err)
		status = 1
	}
	os.Exit(status)
}

func run(kernel string, timeout time.Duration, args []string) (int, error) {
	machine, err := vm.New(kernel)
	if err != nil {
		return 0, err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return machine.Run(ctx, os.Stdout, args...)
}
