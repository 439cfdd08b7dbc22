package netdev

import (
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// Stack is what a netdev's directory says of those beneath it.
type Stack struct {
	Lower []string
	// Bond says that it joins the lower ones into one link, as a bond or a team does.
	Bond bool
}

// ReadStack lists one netdev's directory.
func ReadStack(host kernel.Host, name string) (Stack, error) {
	entries, err := host.ReadDir(Path(name))
	var s Stack
	for _, e := range entries {
		if lower, ok := strings.CutPrefix(e.Name, "lower_"); ok {
			s.Lower = append(s.Lower, lower)
		}
	}
	s.Bond = has(entries, "bonding") || len(s.Lower) > 1 && !has(entries, "bridge")
	return s, err
}

// Base follows VLANs and the like down to a bond, or else to the last netdev that is alone at its level.
func Base(host kernel.Host, name string) (string, Stack) {
	for depth := 0; ; depth++ {
		s, _ := ReadStack(host, name)
		if s.Bond || len(s.Lower) != 1 || depth == maxDepth {
			return name, s
		}
		name = s.Lower[0]
	}
}

// HasOtherDevice reports whether a netdev has an RDMA device of its own that is not the named one.
// Without hardware LAG, each member of a bond has one, and all of them name the bond.
func HasOtherDevice(host kernel.Host, name, device string) bool {
	devices, _ := host.ReadDir(Path(name) + "/device/infiniband")
	return len(devices) > 0 && !has(devices, device)
}

// LacksLink reports whether an operstate says that there is no link. That file, unlike carrier, takes no lock.
func LacksLink(operstate string) bool {
	return operstate == "down" || operstate == "lowerlayerdown" || operstate == "notpresent"
}

func has(entries []kernel.Entry, name string) bool {
	return slices.ContainsFunc(entries, func(e kernel.Entry) bool { return e.Name == name })
}
