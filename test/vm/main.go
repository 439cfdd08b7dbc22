//go:build linux

// Vm runs a command as root on a real kernel that has RDMA, with rdmastat and hold on its PATH.
//
//	go run ./test/vm -rxe 2 sh -c 'hold -qps 5 & sleep 1; rdmastat -once'
//	go run ./test/vm -card '{"Name": "ib0", "Driver": "mlx5_core"}' -usnic 1 rdmastat -once
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm/boot"
)

func main() {
	kernel := flag.String("kernel", vm.Newest, "the kernel's `series`: "+vm.Oldest+" or "+vm.Newest)
	devices := flag.Int("rxe", 1, "create this `many` Soft-RoCE devices: rxe0 on net0 at "+guest.Address(0)+", and so on")
	timeout := flag.Duration("timeout", 10*time.Minute, "stop the guest after this `long`")
	vics := flag.Int("usnic", 0, "create this `many` usNIC devices")
	var cards []guest.CardOptions
	flag.Func("card", "add a simulated card, given its guest.CardOptions as `JSON`; may be repeated", func(text string) error {
		var card guest.CardOptions
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.DisallowUnknownFields()
		err := decoder.Decode(&card)
		cards = append(cards, card)
		return err
	})
	flag.Parse()
	if flag.NArg() == 0 {
		fmt.Fprintln(os.Stderr, "usage: vm [flags] COMMAND [ARGUMENT...]")
		flag.PrintDefaults()
		os.Exit(2)
	}
	if os.Getenv(boot.KernelVariable) != "" {
		stage(*devices, *vics, cards)
		log.Fatal(syscall.Exec("/usr/bin/env", append([]string{"env"}, flag.Args()...), os.Environ()))
	}
	status, err := run(*kernel, *timeout)
	if err != nil {
		fmt.Fprintln(os.Stderr, "vm:", err)
		status = 1
	}
	os.Exit(status)
}

// run starts this program again in a guest, with the same arguments.
func run(kernel string, timeout time.Duration) (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	machine, err := vm.New(kernel)
	if err != nil {
		return 0, err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return machine.Run(ctx, os.Stdout, append([]string{self}, os.Args[1:]...)...)
}
