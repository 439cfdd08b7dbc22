//go:build linux

package vm

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm/boot"
)

// Main moves a package's tests and benchmarks into a guest when TestMain calls it. It boots each
// of the kernels in turn and runs the test binary there with the flags that it was given.
// $RDMASTAT_KERNELS, such as "6.1", overrides the choice of kernels. Main does not return.
func Main(m *testing.M, kernels ...string) {
	flag.Parse()
	if os.Getenv(boot.KernelVariable) != "" || flag.Lookup("test.list").Value.String() != "" {
		os.Exit(m.Run())
	}
	if chosen := os.Getenv("RDMASTAT_KERNELS"); chosen != "" {
		kernels = strings.Fields(strings.ReplaceAll(chosen, ",", " "))
	}
	status := 0
	for _, series := range kernels {
		if err := runTests(series); err != nil {
			fmt.Printf("FAIL on Linux %s: %v\n", series, err)
			status = 1
		}
	}
	os.Exit(status)
}

func runTests(series string) error {
	machine, err := New(series)
	if err != nil {
		fmt.Printf("skipped Linux %s: %v\n", series, err)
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

	fmt.Printf("booting Linux %s\n", series)
	var output strings.Builder
	status, err := machine.Run(context.Background(), io.MultiWriter(os.Stdout, &output), args...)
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
