package pci

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// GPUs lists the host's. It reads only what the kernel remembers of each function, so it wakes none.
func GPUs(host kernel.Host) (gpus []Function) {
	entries, _ := host.ReadDir(DevicesPath)
	for _, e := range entries {
		link := DevicesPath + "/" + e.Name
		if !isGPU(host, link) {
			continue
		}
		if gpu, found := Locate(host, link, e.Name); found {
			gpus = append(gpus, gpu)
		}
	}
	return gpus
}

// isGPU leaves out the BMC's display, which has a GPU's class.
func isGPU(host kernel.Host, directory string) bool {
	const (
		display, vga, accelerator  = 0x03, 0x0300, 0x12
		nvidia, amd, intel, habana = 0x10de, 0x1002, 0x8086, 0x1da3
		es1000, rageXL             = 0x515e, 0x4752
	)
	class := number(host, directory+"/class") >> 8
	if class>>8 != display && class>>8 != accelerator {
		return false
	}
	switch number(host, directory+"/vendor") {
	case nvidia, habana:
		return true
	case amd:
		device := number(host, directory+"/device")
		return device != es1000 && device != rageXL
	case intel:
		return class>>8 == display && class != vga
	}
	return false
}

// Distance is NCCL's class of the path between two functions.
type Distance uint8

// The distances, shortest first.
const (
	PIX Distance = iota // through one switch
	PXB                 // through several
	PHB                 // through the CPU's host bridge
	SYS                 // across NUMA nodes
)

func (d Distance) String() string { return [...]string{"PIX", "PXB", "PHB", "SYS"}[d] }

// Route is the way from a function to a GPU.
type Route struct {
	From, GPU Function
	Distance  Distance
	// shared counts the bridges that are above both.
	shared int
}

// Nearest returns the shortest route. Of GPUs that are as near, it takes the one with the closest address.
func (f Function) Nearest(gpus []Function) (nearest Route, found bool) {
	var routes []Route
	for _, gpu := range gpus {
		if route, known := f.routeTo(gpu); known {
			routes = append(routes, route)
		}
	}
	if len(routes) == 0 {
		return Route{}, false
	}
	gap := func(r Route) int64 { return max(r.GPU.bus()-f.bus(), f.bus()-r.GPU.bus()) }
	return slices.MinFunc(routes, func(a, b Route) int {
		return cmp.Or(cmp.Compare(a.Distance, b.Distance), cmp.Compare(b.shared, a.shared), cmp.Compare(gap(a), gap(b)))
	}), true
}

// bus includes the domain.
func (f Function) bus() int64 {
	n, _ := strconv.ParseInt(strings.Replace(f.Address[:max(0, len(f.Address)-len(":00.0"))], ":", "", 1), 16, 64)
	return n
}

func (f Function) routeTo(gpu Function) (r Route, known bool) {
	r = Route{From: f, GPU: gpu, shared: commonPrefix(f.bridges, gpu.bridges)}
	if r.shared > 1 { // the first is the root port
		ours, theirs := f.switches(), gpu.switches()
		if common := commonPrefix(ours, theirs); len(ours) > common || len(theirs) > common {
			r.Distance = PXB
		}
		return r, true
	}
	ours, theirs := number(f.host, f.directory+"/numa_node"), number(f.host, gpu.directory+"/numa_node")
	if r.Distance = PHB; ours != theirs {
		r.Distance = SYS
	}
	return r, !f.flat && !gpu.flat && ours >= 0 && theirs >= 0
}

func commonPrefix(a, b []string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// switches returns the upstream port of each switch above the function, from the top. Broadcom's show
// as two levels, which NCCL takes for one.
func (f Function) switches() (ports []string) {
	for i := 1; i < len(f.bridges); i += 2 {
		if len(ports) == 0 || !isInnerSwitch(f.host, ports[len(ports)-1], f.bridges[i]) {
			ports = append(ports, f.bridges[i])
		}
	}
	return ports
}

// isInnerSwitch has the ids of getBcmGen in NCCL's src/graph/topo.cc.
func isInnerSwitch(host kernel.Host, outer, inner string) bool {
	const broadcom, gen4, gen5 = 0x1000, 0xc010, 0xc030
	is := func(port string, device, level int64) bool {
		return number(host, port+"/vendor") == broadcom && number(host, port+"/device") == device &&
			number(host, port+"/subsystem_vendor") == broadcom && number(host, port+"/subsystem_device")>>12 == level
	}
	return path.Dir(path.Dir(inner)) == outer &&
		(is(outer, gen4, 0xa) && is(inner, gen4, 0xa) || is(outer, gen5, 0) && is(inner, gen5, 1))
}
