//go:build linux

// Package kernel_test runs rdmastat against real kernels in the test VM. Expected values come
// from iproute2's rdma, from ethtool, from sysfs and from what each test staged.
package kernel_test

import (
	"testing"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm"
)

func TestMain(m *testing.M) { vm.Main(m, vm.Newest, vm.Oldest) }
