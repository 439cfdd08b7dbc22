package identity

import (
	"context"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

const uverbsPath = "/sys/class/infiniband_verbs"

// uverbsEntries says of a device's registration whether it has an entry, where that is known.
type uverbsEntries map[kernel.Entry]bool

func readUverbs(ctx context.Context, host kernel.Host, devices []kernel.Entry) uverbsEntries {
	if len(devices) == 0 {
		return nil
	}
	entries, _ := host.ReadDir(uverbsPath)
	// The class has this file even without a device, and an empty directory that hides it has not.
	whole := slices.ContainsFunc(entries, func(e kernel.Entry) bool { return e.Name == "abi_version" })
	named := map[string]bool{}
	for _, e := range entries {
		if strings.HasPrefix(e.Name, "uverbs") && ctx.Err() == nil {
			name, err := host.ReadFile(uverbsPath + "/" + e.Name + "/ibdev")
			named[strings.TrimSuffix(string(name), "\n")] = true
			whole = whole && err == nil
		}
	}
	found := uverbsEntries{}
	for _, device := range devices {
		if named[device.Name] || whole {
			found[device] = named[device.Name]
		}
	}
	return found
}
