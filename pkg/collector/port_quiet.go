package collector

import (
	"bytes"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/netdev"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// settling is how long a driver may take to follow its netdev.
const settling = time.Second

// quietPort keeps an Ethernet port from being queried while its netdev has no speed, since each
// query can then write to the kernel's log. That is so without a link, and on many virtual netdevs
// always. The last answer stands for as long as the netdev's own files, which ask no driver, show
// that nothing has happened.
type quietPort struct {
	number    int
	host      kernel.Host
	folder    string
	operstate kernel.File
	buf       [32]byte
	// mirrors says that the driver has no state but the netdev's. Only then can an answer stand
	// for a netdev that has a link and is speedless.
	mirrors, speedless, lacksLink bool

	// sign is what the netdev showed before the latest query, and "" if no answer may stand.
	sign   string
	answer []metric.Field
	since  time.Duration // when that answer first came under that sign
	stands bool
}

// quietPorts belongs to the reading that is at StageState.
type quietPorts []*quietPort

func newQuietPorts(host kernel.Host, dev *Device) (ports quietPorts) {
	for _, p := range dev.Ports {
		if p.LinkNetdev != "" {
			folder := netdev.Path(p.LinkNetdev)
			ports = append(ports, &quietPort{
				number: p.Number, host: host, folder: folder, operstate: host.Keep(folder + "/operstate"),
				mirrors: vendors.Lookup(dev.Driver).MirrorsNetdev,
			})
		}
	}
	return ports
}

// repeat reports the answers that stand, which the backends then do not ask for. A device whose
// counters all fail is asked, so that it shows whether it answers at all.
func (ports quietPorts) repeat(r *reading) {
	if len(ports) == 0 {
		return
	}
	doubtful := false
	r.update(func() { doubtful = r.countersFailed() })
	for _, p := range ports {
		if sign := p.readSign(); sign != p.sign || doubtful {
			p.sign, p.answer, p.stands = sign, nil, false
		}
		if p.stands {
			for _, f := range p.answer {
				r.Set(p.number, f)
			}
		}
	}
}

func (r *reading) countersFailed() bool {
	gaveAny := func(p portFacts) bool { return p.sets&(1<<Standard|1<<Hardware) != 0 }
	failed := func(p Problem) bool { return p.Cause == Unreadable && p.Port != NoPort && isFault(p.Err) }
	return slices.ContainsFunc(r.problems, failed) && !slices.ContainsFunc(r.ports, gaveAny)
}

// learn takes the backends' answers.
func (ports quietPorts) learn(r *reading, now time.Duration) {
	for _, p := range ports {
		_, hasRate := r.Field(p.number, "rate_bits_per_second")
		p.speedless = !hasRate
		if p.sign == "" || p.stands {
			continue
		}
		keys := []string{"state", "state_code", "phys_state", "phys_state_code"}
		var answer []metric.Field
		for _, key := range keys {
			if f, ok := r.Field(p.number, key); ok {
				answer = append(answer, f)
			}
		}
		if !slices.Equal(answer, p.answer) {
			p.answer, p.since = answer, now
		}
		if len(answer) == len(keys) {
			followed := p.lacksLink && PortState(answer[0].Text()) == StateDown
			p.stands = followed || now-p.since >= settling
		}
	}
}

// readSign includes the bond that the netdev may be in, whose state some drivers give their ports.
func (p *quietPort) readSign() string {
	operstate, err := p.operstate.Read(p.buf[:])
	p.lacksLink = netdev.LacksLink(string(bytes.TrimSpace(operstate)))
	if quiet := p.lacksLink || p.mirrors && p.speedless; err != nil || !quiet {
		return ""
	}
	sign := string(operstate)
	for _, name := range []string{"/flags", "/carrier_changes", "/master/operstate"} {
		content, _ := p.host.ReadFile(p.folder + name)
		sign += "," + string(content)
	}
	return sign
}

func (ports quietPorts) close() {
	for _, p := range ports {
		p.operstate.Close()
	}
}
