//go:build linux

package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/recording"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	_ "github.com/rdmastat/rdmastat/plugins/backends/all" // what the program reads
)

const (
	jobPID  = 4100
	qpRTS   = 3
	qpERR   = 6
	seconds = uint64(Step / time.Second)
)

const retries = "req_transport_retries_exceeded"

// host is one staged host.
type host struct {
	*fakehost.Host
	name  string
	cards map[string]*card
	// pausing is the microseconds for which eth0 has paused its switch, and paused the reverse.
	pausing, paused uint64
	vfs             [2]*fakehost.Device
}

// card is a device with one port, and what that has counted.
type card struct {
	*fakehost.Device
	counts map[string]uint64
	down   bool
}

func (h *host) Hostname() (string, error) { return h.name, nil }

// record stages a host in an empty folder, and writes the recording of its hour.
func record(ctx context.Context, name, folder string, w io.Writer) error {
	h := stage(name, folder)
	recorder := recording.NewRecorder(h, w)
	recorder.Synthetic = true
	cfg := monitor.DefaultConfig()
	cfg.Timeout = option.Duration(time.Minute) // a busy machine must not make a device late
	c, err := monitor.New(cfg, monitor.Options{Host: recorder})
	if err != nil {
		return err
	}
	defer c.Close()
	for poll := 0; poll < pollsOf(name) && err == nil; poll++ {
		h.advance(time.Duration(poll) * Step)
		_, err = c.Poll(ctx, time.Minute)
		h.Calls() // or they pile up
		h.Advance(Step)
	}
	return errors.Join(err, recorder.Close())
}

func stage(name, folder string) *host {
	h := &host{Host: fakehost.New(folder), name: name, cards: map[string]*card{}}
	job := OtherJob
	if h.runsSlowJob() {
		job = SlowJob
	}
	h.AddProcess(jobPID, "train", "/system.slice/slurmstepd.scope/job_"+job+"/step_0/user/task_0")
	for i, kind := range []fakehost.Card{fakehost.MLX5(), fakehost.MLX5(), fakehost.MLX5(), fakehost.MLX5RoCE("eth0")} {
		kind.Files["node_desc"], kind.Files["fw_ver"] = "", UsualFirmware
		kind.Hardware = append(kind.Hardware, retries)
		if name == Updated {
			kind.Files["fw_ver"] = olderFirmware
		}
		d := h.Add(fmt.Sprint("mlx5_", i), kind)
		d.Log("firmware version: " + kind.Files["fw_ver"])
		h.cards[d.Name] = &card{Device: d, counts: map[string]uint64{}}
		if name != Pods {
			hold(d, jobPID)
		}
	}
	h.Write("/sys/class/net/eth0/mtu", 9000)
	h.Hear("eth0", fakehost.LLDP("leaf3", fmt.Sprint(switchPort(name))))
	h.SetDCB(map[string][]byte{"eth0": fakehost.DCB(1<<3, fakehost.ByDSCP)})
	return h
}

func switchPort(host string) int { return 1 + slices.Index(Hosts, host) }

// fabricFile has the lines of ibnetdiscover for a host's InfiniBand ports. Staged hosts share their GUIDs.
func fabricFile(host string) (lines []byte) {
	for i := range 3 {
		lines = fmt.Appendf(lines, "[1](20000000001%04x) \"S-%016x\"[%d] # lid 3 lmc 0 \"leaf%d\" lid 9 4xNDR\n",
			i+1, 0xa0+i, switchPort(host), i)
	}
	return lines
}

func (h *host) runsSlowJob() bool {
	_, slow := planted(h.name, SlowLink)
	return slow || h.name == Peer
}

func hold(d *fakehost.Device, pid uint32) {
	owner := fakehost.Thread(pid)
	d.SetObjects(fakehost.Contexts, fakehost.Context(1).With(owner))
	d.SetObjects(fakehost.QPs, fakehost.RC(10, 1, qpRTS).With(owner), fakehost.RC(11, 1, qpRTS).With(owner))
	d.SetObjects(fakehost.MRs, fakehost.MR(1, 1, 1<<30).With(owner))
}

// advance brings the host to a time after Begin.
func (h *host) advance(now time.Duration) {
	h.pausing += 2000 * seconds // as on any busy RoCE port
	h.paused += 2000 * seconds
	for _, f := range Faults {
		switch {
		case now < f.After:
		case f.Host == h.name:
			h.suffer(f, now-f.After)
		case f.Kind == FlappingLink && flaps(now-f.After) && slices.Contains(Victims, h.name):
			h.cards["mlx5_1"].countInHardware(retries, 200)
		case f.Kind == PauseStorm && h.name == Paused:
			h.paused += 498_000 * seconds
		}
	}
	switch {
	case h.name == Updated:
		h.resetCards(now - 20*time.Minute)
	case h.name == Pods:
		h.schedulePods(now)
	case slices.Contains(Killed, h.name):
		h.cards["mlx5_2"].killJob(now - 2*time.Minute)
	}

	for _, c := range h.cards {
		c.carry(h.gigabits(c, now))
	}
	h.SetEthtool("eth0", map[string]uint64{
		"tx_prio3_pause_duration": h.pausing, "tx_prio3_pause": h.pausing / 100,
		"rx_prio3_pause_duration": h.paused, "rx_prio3_pause": h.paused / 100,
	})
}

// gigabits is what a card carries each second.
func (h *host) gigabits(c *card, now time.Duration) uint64 {
	slow, _ := planted("slow", SlowLink)
	switch idle, _ := planted(h.name, IdleRail); {
	case h.name == Quiet && c.Name == "mlx5_2":
		return 0
	case h.name == Quiet:
		return 1
	case idle.Device == c.Name && now >= idle.After:
		return 2
	case h.runsSlowJob() && now >= slow.After:
		return 160
	}
	return 320
}

func flaps(age time.Duration) bool { return age%(4*time.Minute) == 0 }

// killJob stages a job that was killed some time ago, and then begins anew.
func (c *card) killJob(age time.Duration) {
	switch age {
	case 0:
		c.countInHardware("req_cqe_error", 500)
		c.countInHardware(retries, 500)
		c.SetObjects(fakehost.QPs, fakehost.RC(10, 1, qpERR).With(fakehost.Thread(jobPID)))
	case 8 * time.Minute:
		hold(c.Device, jobPID)
	}
}

// suffer stages a fault that began some time ago.
func (h *host) suffer(f Fault, age time.Duration) {
	c := h.cards[f.Device]
	switch {
	case f.Kind == SlowLink && age == 0:
		c.count("link_downed", 1)
		c.Log("Port module event[error]: module 0, Cable error, Bad or shorted cable/module")
		c.Set("ports/1/rate", "200 Gb/sec (2X NDR)")
	case f.Kind == SlowLink:
		c.count("symbol_error", 10*seconds)
	case f.Kind == FlappingLink && flaps(age):
		c.count("link_downed", 1)
	case f.Kind == CutLink && age == 0:
		c.count("link_downed", 1)
		c.setLink(false)
	case f.Kind == OddFirmware && age == 0:
		c.Set("fw_ver", oddFirmware)
	case f.Kind == PauseStorm:
		h.pausing += 898_000 * seconds
	}
}

func (c *card) count(counter string, n uint64) { c.add("counters/"+counter, n) }

func (c *card) countInHardware(counter string, n uint64) { c.add("hw_counters/"+counter, n) }

func (c *card) add(file string, n uint64) {
	c.counts[file] += n
	c.Set("ports/1/"+file, c.counts[file])
}

// carry counts as the hardware does: in words of 4 bytes, here in packets of 4,096.
func (c *card) carry(gigabits uint64) {
	if c.down {
		return
	}
	bytes := gigabits * 1e9 / 8 * seconds
	for _, direction := range []string{"rcv", "xmit"} {
		c.count("port_"+direction+"_data", bytes/4)
		c.count("port_"+direction+"_packets", bytes/4096)
	}
}

func (c *card) setLink(up bool) {
	c.down = !up
	switch {
	case up:
		c.Set("ports/1/state", "4: ACTIVE")
		c.Set("ports/1/phys_state", "5: LinkUp")
	case c.LinkLayer == "Ethernet":
		c.SetDown(1)
	default:
		c.Set("ports/1/state", "1: DOWN")
		c.Set("ports/1/phys_state", "2: Polling")
	}
}

// resetCards stages a firmware reset that began some time ago.
func (h *host) resetCards(age time.Duration) {
	for _, c := range h.cards {
		switch age {
		case 0:
			c.down = true
			c.Unregister()
		case time.Minute:
			c.Files["fw_ver"] = UsualFirmware
			c.Register()
			clear(c.counts)
			c.setLink(false)
		case time.Minute + Step:
			c.setLink(true)
			hold(c.Device, jobPID)
		}
	}
}

// schedulePods runs a pod on each virtual function for the first 5 of every 15 minutes.
func (h *host) schedulePods(now time.Duration) {
	const period = 15 * time.Minute
	for i, vf := range h.vfs {
		pid := uint32(5000 + 10*int(now/period) + i)
		switch now % period {
		case 0:
			h.startPod(i, pid)
		case 5 * time.Minute:
			h.Remove(fmt.Sprint("/proc/", pid))
			for _, table := range []fakehost.Table{fakehost.Contexts, fakehost.QPs, fakehost.MRs} {
				vf.SetObjects(table)
			}
			vf.SetDown(1)
			if i == 1 {
				vf.Unregister()
			}
		}
	}
}

func (h *host) startPod(function int, pid uint32) {
	switch vf := h.vfs[function]; {
	case vf == nil:
		vf = h.Add(fmt.Sprint("mlx5_", 4+function), fakehost.MLX5RoCE(fmt.Sprint("eth0v", function)))
		h.Link(vf.PCIPath+"/physfn", "../"+path.Base(h.cards["mlx5_3"].PCIPath))
		h.vfs[function] = vf
	case function == 1:
		vf.Register()
	}
	(&card{Device: h.vfs[function]}).setLink(true)

	uid := fmt.Sprintf("3f9c2b1e-7a4d-4c58-9e21-%012d", pid)
	h.Mkdir(fmt.Sprintf("/var/log/pods/ml_trainer-%d_%s", pid, uid))
	h.AddProcess(pid, "python", fmt.Sprintf("/kubepods/burstable/pod%s/%064x", uid, pid))
	hold(h.vfs[function], pid)
}
