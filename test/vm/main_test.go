//go:build linux

package main

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm"
)

// A harness that lost a failure would make every test on a real kernel worthless.
func TestGuestsFailureReachesGoTest(t *testing.T) {
	if _, err := vm.New(vm.Oldest); err != nil {
		testenv.Skip(t, "%v", err)
	}
	t.Setenv("RDMASTAT_KERNELS", "")
	t.Setenv("RDMASTAT_BIN", testenv.Binary(t))

	for test, want := range map[string]string{
		"TestFails": "failed on " + vm.Oldest + ".",
		"TestSkips": "in the guest a skip is a failure",
	} {
		out, err := exec.Command("go", "test", "./testdata/outcomes", "-run", test).CombinedOutput()
		assert.Error(t, err, test)
		assert.Contains(t, string(out), want)
	}
}
