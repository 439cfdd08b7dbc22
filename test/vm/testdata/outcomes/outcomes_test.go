// Package outcomes_test holds tests that end badly, for the tests of the VM itself.
package outcomes_test

import (
	"testing"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm"
)

func TestMain(m *testing.M) { vm.Main(m, vm.Oldest) }

func TestFails(t *testing.T) { t.Fatal("failed on", guest.Run(t, "uname -r")) }

func TestSkips(t *testing.T) { t.Skip() }
