package collector

import (
	"bytes"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/netdev"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// settling is how long a driver may take to follow its netdev.
const settling = time.Second

// quietPort keeps an Ethernet port from being queried while its netdev has no speed, since each
// query can then write to the kernel's log. That is so without a link, and on many virtual netdevs
// always. The last answer holds for as long as the netdev's own files, which ask no driver, show
// that nothing has happened.
type quietPort struct {
	number    int
	host      kernel.Host
	directory string
	operstate kernel.File
	buf       [32]byte
	// mirrors says that the driver has no state but the netdev's. Only then can an answer hold
	// for a netdev that has a link and is speedless.
	mirrors, speedless, lacksLink bool

	// signature is what the netdev showed before the latest query, and "" if no answer may hold.
	signature string
	answer    node.LinkState
	since     time.Duration // when that answer first came under that signature
	holds     bool
}

// quietPorts belongs to the reading that is at StageState.
type quietPorts []*quietPort

func newQuietPorts(host kernel.Host, dev *Device) (ports quietPorts) {
	for _, p := range dev.Ports {
		if p.LinkNetdev != "" {
			directory := netdev.Path(p.LinkNetdev)
			ports = append(ports, &quietPort{
				number: p.Number, host: host, directory: directory, operstate: host.Keep(directory + "/operstate"),
				mirrors: vendors.Lookup(dev.Driver).MirrorsNetdev,
			})
		}
	}
	return ports
}

// repeat reports the answers that hold, which the backends then do not ask for. A device whose
// counters all fail is asked, so that it shows whether it answers at all.
func (ports quietPorts) repeat(r *reading) {
	if len(ports) == 0 {
		return
	}
	doubtful := false
	r.write(func() { doubtful = r.countersFailed() })
	for _, p := range ports {
		if signature := p.readSignature(); signature != p.signature || doubtful {
			p.signature, p.answer, p.holds = signature, node.LinkState{}, false
		}
		if p.holds {
			r.SetLink(p.number, p.answer)
		}
	}
}

// learn takes the backends' answers.
func (ports quietPorts) learn(r *reading, now time.Duration) {
	for _, p := range ports {
		link := r.Link(p.number)
		p.speedless = link.Rate == 0
		if p.signature == "" || p.holds {
			continue
		}
		answer := node.LinkState{
			State: link.State, StateCode: link.StateCode, PhysState: link.PhysState, PhysCode: link.PhysCode,
		}
		if answer != p.answer {
			p.answer, p.since = answer, now
		}
		if answer.State != "" && answer.PhysState != "" {
			followed := p.lacksLink && answer.State == node.StateDown
			p.holds = followed || now-p.since >= settling
		}
	}
}

// readSignature includes the bond that the netdev may be in, whose state some drivers give their ports.
func (p *quietPort) readSignature() string {
	operstate, err := p.operstate.Read(p.buf[:])
	p.lacksLink = netdev.LacksLink(string(bytes.TrimSpace(operstate)))
	if quiet := p.lacksLink || p.mirrors && p.speedless; err != nil || !quiet {
		return ""
	}
	signature := string(operstate)
	for _, name := range []string{"/flags", "/carrier_changes", "/master/operstate"} {
		content, _ := p.host.ReadFile(p.directory + name)
		signature += "," + string(content)
	}
	return signature
}

func (ports quietPorts) close() {
	for _, p := range ports {
		p.operstate.Close()
	}
}
