package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"syscall"

	"github.com/rdmastat/rdmastat/internal/snapshot"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// reason is why something is left out, in a word or two.
type reason string

const (
	notLoaded    reason = "not loaded"
	notMounted   reason = "not mounted"
	denied       reason = "denied"
	invalid      reason = "EINVAL"
	unreadable   reason = "unreadable"
	saturated    reason = "saturated"
	filtered     reason = "filtered"
	off          reason = "off"
	anotherNetns reason = "another netns"
	anotherPidns reason = "another pidns"
	unsupported  reason = "unsupported"
	absent       reason = "absent"
	timedOut     reason = "timed out"
	failed       reason = "failed"
)

// gap is something that is left out. It has no remedy if nothing can or need be done.
type gap struct {
	reason       reason
	what, remedy string
}

const (
	hostNetwork = "run rdmastat in that network namespace; for the host's, hostNetwork: true or --network host"
	bugReport   = `see dmesg; if it goes on, report it with the file from "rdmastat record -o FILE"`
)

// explain turns the collector's problems into gaps. The device is nil for those of the host.
// Files of one folder that fail alike make one gap, and so do a port's saturated counters.
func (e Exam) explain(problems []collector.Problem, d *snapshot.Device) (gaps []gap) {
	for len(problems) > 0 {
		first, n := problems[0], 1
		for n < len(problems) && kinship(first) != "" && kinship(problems[n]) == kinship(first) {
			n++
		}
		if _, _, ok := snapshot.Saturation(first); ok {
			gaps = append(gaps, explainSaturated(problems[:n], d))
		} else if first.Cause == collector.Unreadable {
			gaps = append(gaps, explainUnreadable(problems[:n], d))
		} else if g := e.explainOne(first, d); g.reason != "" {
			gaps = append(gaps, g)
		}
		problems = problems[n:]
	}
	return gaps
}

func kinship(p collector.Problem) string {
	if port, _, ok := snapshot.Saturation(p); ok {
		return port
	}
	if p.Cause == collector.Unreadable && path.IsAbs(p.Subject) {
		return path.Dir(p.Subject) + "\x00" + p.Err.Error()
	}
	return ""
}

func explainSaturated(problems []collector.Problem, d *snapshot.Device) gap {
	var port string
	names := make([]string, len(problems))
	for i, p := range problems {
		port, names[i], _ = snapshot.Saturation(p)
	}
	return gap{
		saturated, fmt.Sprintf("port %s %s: stuck at the maximum%s", port, strings.Join(names, ", "), consequence(d, "counters", names)),
		fmt.Sprintf("find what drove them up, then clear them with perfquery -R -C %s -P %s", d.Name, port),
	}
}

func explainUnreadable(problems []collector.Problem, d *snapshot.Device) gap {
	first := problems[0]
	folder, subject := path.Dir(first.Subject), first.Subject
	names := make([]string, len(problems))
	for i, p := range problems {
		names[i] = path.Base(p.Subject)
	}
	if len(names) > 1 {
		subject = folder + "/{" + strings.Join(names, ", ") + "}"
	}
	if d != nil {
		subject = strings.TrimPrefix(subject, d.Path+"/")
	}
	g := gap{unreadable, words(": ", first.Backend, subject, first.Err.Error()) + consequence(d, path.Base(folder), names), bugReport}

	switch isInvalid := errors.Is(first.Err, syscall.EINVAL); {
	case errors.Is(first.Err, fs.ErrPermission):
		g.reason, g.remedy = denied, "run as a user who may read it, or relax the container's or the service's sandbox"
	case isInvalid && names[0] == "rate":
		g.reason, g.remedy = invalid, "a port without a cable has no rate, and some drivers never give one"
	case isInvalid && path.Base(folder) == "counters":
		g.reason, g.remedy = invalid, "none: the driver or firmware refuses these, as restricted and NVLink management functions do. "+
			"rdmastat asks again only rarely; counter_exclude or device_exclude stops even that"
	case isInvalid:
		g.reason, g.remedy = invalid, "the driver refuses the request; a newer kernel or firmware may not"
	case strings.Contains(first.Err.Error(), "no PMA"):
		g.reason, g.remedy = unsupported, "none: this function has no performance agent; use its hardware counters"
	}
	return g
}

// explainOne returns the zero gap for a problem that costs no metric.
func (e Exam) explainOne(p collector.Problem, d *snapshot.Device) gap {
	text := strings.TrimPrefix(p.Err.Error(), collector.ErrAbsent.Error()+": ")
	what := words(": ", p.Backend, p.Subject, text)
	// Where a notice goes on to give its remedy, that follows a semicolon.
	notice, remedy, _ := strings.Cut(text, "; ")
	switch {
	case p.Cause == collector.TimedOut:
		return gap{timedOut, what, "look in dmesg for a firmware error or reset; raise timeout if it is only slow, or keep the device out with device_exclude"}
	case p.Cause == collector.Failed:
		return gap{failed, what, bugReport}
	case p.Cause == collector.Denied && p.Backend == "nldev":
		return gap{denied, text, "allow AF_NETLINK sockets: RestrictAddressFamilies= in a systemd unit, or the seccomp or SELinux policy"}
	case p.Cause == collector.Denied && remedy != "":
		return gap{denied, notice, remedy}
	case p.Cause == collector.Denied:
		return gap{denied, what, "run as a user who may read it, or relax the container's or the service's sandbox"}
	case p.Cause == collector.Absent:
		return e.explainAbsent(p, d, text)
	case errors.Is(p.Err, fs.ErrPermission):
		return gap{denied, notice, "run as root or in the group of /proc's gid= option; a systemd unit needs ProtectProc=default"}
	case p.Subject == "owners":
		return gap{anotherPidns, notice, remedy}
	case p.Subject == "netns", p.Backend == "sysfs":
		return gap{anotherNetns, words(": ", strings.TrimPrefix(p.Subject, "netns"), notice), remedy}
	case p.Backend == "usnic":
		return gap{notMounted, notice, remedy}
	case strings.Contains(text, "max_points"):
		return gap{filtered, text, "raise max_points under [inputs.rdmastat.backend.nldev]"}
	}
	return gap{absent, what, ""}
}

func (e Exam) explainAbsent(p collector.Problem, d *snapshot.Device, text string) gap {
	if d != nil {
		switch _, listed := d.Point("rdma_resources"); {
		case p.Backend == "":
			return gap{unsupported, text, ""}
		case p.Backend != "nldev":
			return gap{absent, words(": ", p.Backend, text), ""}
		case listed || !d.Answered:
			return gap{} // sysfs stands in, or the timeout says it
		}
		return gap{anotherNetns, "rdma_resources and rdma_owner: " + text, hostNetwork + ". A copied host_sys has no netlink at all"}
	}
	switch _, err := e.Kernel.ReadDir("/sys/class/infiniband"); {
	case p.Backend == "" && err == nil:
		return gap{notLoaded, text, "load the card's RDMA driver, such as mlx5_ib, bnxt_re or irdma (lspci -k names the card). " +
			"In exclusive netns mode, run rdmastat where the devices are"}
	case p.Backend == "":
		return gap{notLoaded, text, fmt.Sprintf("load ib_core and the card's RDMA driver, such as mlx5_ib. In a container, mount the host's /sys "+
			"and name it in host_sys, which is now %q", e.Input.HostSys)}
	case p.Backend == "nldev" || p.Backend == "sysfs":
		return gap{notLoaded, text, "modprobe ib_core; rdmastat never loads a module itself"}
	case p.Backend == "usnic":
		return gap{notLoaded, text, "only for a Cisco VIC: modprobe usnic_verbs, and mount debugfs at /sys/kernel/debug"}
	}
	return gap{absent, text, ""}
}
