// Package netdev follows stacked network devices, such as VLANs and bonds, to the hardware.
package netdev

import (
	"slices"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// maxDepth is the kernel's MAX_NEST_DEV.
const maxDepth = 8

// NamespaceRemedy says how to see what is in another network namespace.
const NamespaceRemedy = "run rdmastat in that network namespace; for the host's, hostNetwork: true or --network host"

// Path returns a netdev's directory.
func Path(name string) string { return "/sys/class/net/" + name }

// Physical returns, sorted, the netdevs at the bottom of the stack under name, or name itself.
func Physical(host kernel.Host, name string) ([]string, error) {
	var physical []string
	level := []string{name}
	for depth := 0; depth <= maxDepth && len(level) > 0; depth++ {
		var below []string
		for _, name := range level {
			stack, err := ReadStack(host, name)
			if err != nil {
				return nil, err
			}
			below = append(below, stack.Lower...)
			if len(stack.Lower) == 0 {
				physical = append(physical, name)
			}
		}
		level = sortedSet(below)
	}
	return sortedSet(physical), nil
}

func sortedSet(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
