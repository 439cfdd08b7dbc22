//go:build linux

package vm

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm/boot"
)

// Main moves a package's tests and benchmarks into a guest when TestMain calls it. It boots each
// of the kernels and runs the test binary there with the flags that it was given.
// $RDMASTAT_KERNELS, such as "6.1", overrides the choice of kernels. Main does not return.
func Main(m *testing.M, kernels ...string) {
	flag.Parse()
	if os.Getenv(boot.KernelVariable) != "" || flag.Lookup("test.list").Value.String() != "" {
		os.Exit(m.Run())
	}
	if chosen := os.Getenv("RDMASTAT_KERNELS"); chosen != "" {
		kernels = strings.Fields(strings.ReplaceAll(chosen, ",", " "))
	}
	// A guest has one CPU, so they run side by side. Only the first one's output can be shown at once.
	outputs, errs := make([]bytes.Buffer, len(kernels)), make([]error, len(kernels))
	var guests sync.WaitGroup
	for i, series := range kernels {
		var out io.Writer = &outputs[i]
		if i == 0 {
			out = os.Stdout
		}
		guests.Go(func() { errs[i] = runTests(series, out) })
	}
	guests.Wait()
	status := 0
	for i, series := range kernels {
		fmt.Print(outputs[i].String())
		if errs[i] != nil {
			fmt.Printf("FAIL on Linux %s: %v\n", series, errs[i])
			status = 1
		}
	}
	os.Exit(status)
}

func runTests(series string, out io.Writer) error {
	machine, err := New(series)
	if err != nil {
		fmt.Fprintf(out, "skipped Linux %s: %v\n", series, err)
		return testenv.NoteSkip("the tests on Linux "+series, err.Error())
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// Only verbose output shows skips. go test shows it only for a failure, unless asked.
	args := []string{self, "-test.v"}
	for _, arg := range os.Args[1:] {
		// Without its log of the files that a test read, go test never takes the result from its cache.
		if !strings.HasPrefix(arg, "-test.testlogfile=") {
			args = append(args, arg)
		}
	}

	fmt.Fprintf(out, "booting Linux %s\n", series)
	var output strings.Builder
	status, err := machine.Run(context.Background(), io.MultiWriter(out, &output), args...)
	switch {
	case err != nil:
		return err
	case status != 0:
		return fmt.Errorf("exit status %d", status)
	case strings.Count(output.String(), "--- SKIP: ") > strings.Count(output.String(), boot.OtherKernel):
		return errors.New("in the guest a skip is a failure")
	}
	return nil
}
