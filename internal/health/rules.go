package health

import (
	"fmt"
	"slices"

	"github.com/rdmastat/rdmastat/internal/health/memory"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// rule is one check. To add one, add its entry to the table, and run "go test ./docs -update".
type rule struct {
	name Kind
	// help says what it finds, and with which status.
	help string
	// blame and action are those of its findings, unless one has its own.
	blame  node.Blame
	action string
	limits []setting

	// It has at least one of these. They can read the memory, and cannot change it.
	port   func(*judge, *port)
	device func(*judge, *device)
	host   func(*judge)

	// follows are the meanings of the counters that the memory keeps for it, and bucket says how much
	// each of them may count. Without one, nothing passes.
	follows []metric.Meaning
	bucket  func(scope, memory.Kind, memory.Link) memory.Bucket

	// required is for the checks without which a dead host could pass. They cannot be skipped.
	required bool
	// slow says that its evidence is the slow readings.
	slow bool
	// lingers is for what a value that hovers at its limit would raise and clear in turn.
	lingers bool
	// private says that its messages name processes, which the state file must not.
	private bool
}

// rules are in the order in which they run. A later one can see what the earlier have found.
var rules = []*rule{
	{
		name: answer, required: true, blame: node.BlameHost, device: (*judge).answer, host: (*judge).missing,
		help:   "A device that does not answer within `timeout`, fails every call, or is gone is CRITICAL.",
		action: "read dmesg, and reset the card or reboot",
	},
	{
		name: "kernel", blame: node.BlameHost, device: (*judge).fatalLine,
		help: "A card of which the kernel has logged a fatal line is CRITICAL, until it logs its recovery, " +
			"its driver starts again or the host reboots.",
		action: "read dmesg, and reset the card or reboot",
	},
	{
		name: State, blame: node.BlameLink, port: (*judge).state,
		help: "A port that is not active is CRITICAL, unless it is unused, and so is an EFA device without a carrier. " +
			"A netdev that was set down, a bond with a member down, and an iWARP or usNIC port without an IPv4 " +
			"address are WARNINGs.",
		action: "check the cable and the switch port",
	},
	{
		name: Flaps, blame: node.BlameLink, port: (*judge).flaps, limits: []setting{flapQuiet, criticalFlaps},
		help:   "A link that went down within `flap_quiet` is a WARNING, and `critical_flaps` in `memory` are CRITICAL.",
		action: "reseat or replace the cable, then run rdmastat check -forget",
	},
	{
		name: Errors, blame: node.BlameLink, port: (*judge).portErrors, device: (*judge).deviceCounts,
		follows: []metric.Meaning{metric.Errors, metric.UncorrectedErrors}, bucket: errorBucket,
		limits: []setting{
			quiet, bitErrorRatio, bitErrorBurst, retrains, discardsPerSecond, discardBurst, resendShare, resendBurst, failures,
		},
		help: "An error counter past its limit is a WARNING, with the blame of its kind. " +
			"Errors of the link at 100 times their limit are CRITICAL until it has been quiet for `memory`.",
		action: "clean and reseat the cable",
	},
	{
		name: "rate", required: true, blame: node.BlameLink, port: (*judge).rate,
		help:   "A port that is slower than expected is CRITICAL, and UNKNOWN if it has no rate.",
		action: retrain,
	},
	{
		name: siblings, blame: node.BlameLink, host: (*judge).siblings,
		help: "A port that is slower than another of the same model, board id, link layer and kind of bond is a " +
			"WARNING, and CRITICAL at a quarter of its rate or less.",
		action: retrain,
	},
	{
		name: "slowed", blame: node.BlameLink, port: (*judge).slowed,
		help:   "A port that is slower than it has been is a WARNING for `memory`, and CRITICAL at a quarter or less.",
		action: retrain + "; if that is meant, run rdmastat check -forget",
	},
	{
		name: Saturated, blame: node.BlameLink, port: (*judge).saturated,
		help:   "Counters that are stuck at their maximum are a WARNING. `port_xmit_wait` alone is a note.",
		action: "clear the counters with perfquery -R",
	},
	{
		name: "ber", slow: true, lingers: true, blame: node.BlameLink, port: (*judge).bitErrorRate,
		limits: []setting{rawBER, rawBERWithLoss},
		help:   "A high bit error rate before correction is a WARNING.",
		action: "clean and reseat the cable",
	},
	{
		name: "optics", slow: true, lingers: true, blame: node.BlameLink, port: (*judge).optics, host: (*judge).unseenOptics,
		limits: []setting{opticsMargin},
		help:   "A lit lane whose power is near the module's alarm is a WARNING. A note says if no power could be read.",
		action: "clean the connectors, or replace the module",
	},
	{
		name: "address", slow: true, blame: node.BlameHost, host: (*judge).addresses,
		help: "An active RoCE port with no GID at all, or one in use that has lost its IP address, is CRITICAL. " +
			"One that lacks an address where its siblings have one is a WARNING. Another GID index than theirs is a note.",
		action: "give the netdev its IP address",
	},
	{
		name: "settings", slow: true, blame: node.BlameHost, host: (*judge).settings,
		help: "A RoCE port whose MTU, PFC or trust differs from that of its siblings at its rate is a WARNING, " +
			"and so is an MTU that has fallen.",
		action: "apply the host's network settings again",
	},
	{
		name: "pauses", blame: node.BlameHost, port: (*judge).pauses, limits: []setting{pauseShare},
		follows: []metric.Meaning{metric.OwnPauseTime, metric.PauseStorms}, bucket: pauseBucket,
		help: "A port that pauses its switch for more than `pause_share` of the time, or counts a pause storm, " +
			"is a WARNING. A tenth of that share is a note.",
		action: "check the card's PCIe link, the IOMMU and the load on memory",
	},
	{
		name: "pcie", blame: node.BlameHost, device: (*judge).pcie,
		help: "A link on the PCIe path below what both its ends can do is a WARNING. It is CRITICAL at a quarter " +
			"or less of that, of what it has run at, or of its siblings' links. A slower slot is a note.",
		action: "reseat the card and its riser, and check the BIOS settings",
	},
	{
		name: "bus", blame: node.BlameHost, device: (*judge).deviceCounts,
		limits:  []setting{busErrorsPerSecond, busErrorBurst},
		follows: []metric.Meaning{metric.BusErrorsCorrected, metric.BusErrorsNonfatal, metric.BusErrorsFatal},
		bucket:  busBucket,
		help:    "A fatal PCIe error is CRITICAL. A non-fatal one, or many corrected ones, are a WARNING.",
		action:  "reseat the card and its riser",
	},
	{
		name: "firmware", blame: node.BlameHost, port: (*judge).portCounts, device: (*judge).deviceCounts,
		follows: []metric.Meaning{metric.FirmwareErrors},
		help:    "A fault that the firmware reported is a WARNING.",
		action:  "read dmesg and devlink health",
	},
	{
		name: "heat", slow: true, lingers: true, blame: node.BlameHost, port: (*judge).moduleHeat, device: (*judge).chipHeat,
		limits: []setting{heatMargin},
		help:   "A chip or a module at its own alarm is CRITICAL. At its warning, or near its alarm, it is a WARNING.",
		action: "check the fans and the airflow",
	},
	{
		name: "version", blame: node.BlameHost, host: (*judge).versions,
		help:   "Another firmware than a group expects is a WARNING.",
		action: "install the expected firmware",
	},
	{
		name: "uverbs", blame: node.BlameHost, device: (*judge).uverbs,
		help: "An active device that no program can open is CRITICAL where others of its driver can be, " +
			"and a WARNING where only those of another driver can.",
		action: "reload the card's driver",
	},
	{
		name: "driver", blame: node.BlameHost, host: (*judge).drivers,
		help: "A card on the bus with no driver is a WARNING. So is one with a driver and no RDMA device, if it is " +
			"an InfiniBand card, if its like has a device, or if the host has none. Otherwise that is a note.",
		action: "read dmesg, and load the driver and its RDMA module",
	},
	{
		name: "topology", blame: node.BlameHost, port: (*judge).neighbour, host: (*judge).placement,
		help: "A new far end of a cable is a note for `memory`. So is a card that differs from its siblings in " +
			"its IOMMU mode, its way to the GPU or ACS.",
	},
	{
		name: QPs, private: true, blame: node.BlameJob, host: (*judge).failedQueuePairs,
		help:   "A process with queue pairs in ERR is a WARNING.",
		action: "read the job's log, and look at its peers",
	},
	{
		name: "memlock", private: true, blame: node.BlameJob, host: (*judge).memlock,
		limits: []setting{memlockUsed, smallMemlock},
		help: "A process near its memory lock limit is a WARNING. So is a job whose limit is too small for " +
			"any work, which is the host's fault. For another process that is a note.",
		action: "raise the memory lock limit (ulimit -l)",
	},
	{
		name: "ports", required: true, blame: node.BlameHost, host: (*judge).portCount,
		help: "Fewer active ports than expected are CRITICAL. " +
			"A group that matches no port, and asks for no number, is a WARNING.",
		action: "look for a port that is down or a card that is missing",
	},
	{
		name: Visibility, required: true, blame: node.BlameHost, host: (*judge).visibility,
		help: "The verdict is UNKNOWN with no device, no port in use, a state or an uplink that is not known, " +
			"a failed backend, a lock that holds a device up, or a memory that cannot be read.",
		action: "run rdmastat doctor",
	},
}

const retrain = "reseat or replace the cable, and check the switch port's speed"

func ruleNamed(all []*rule, name Kind) *rule {
	if i := slices.IndexFunc(all, func(r *rule) bool { return r.name == name }); i >= 0 {
		return all[i]
	}
	return nil
}

// Optional names the checks that can be skipped.
func Optional() (names []string) {
	for _, r := range rules {
		if !r.required {
			names = append(names, string(r.name))
		}
	}
	return names
}

// CheckSkip returns an error unless name is that of an optional check.
func CheckSkip(name string) error {
	if !slices.Contains(Optional(), name) {
		return fmt.Errorf("%.64q is not a check that can be skipped; %s", name, option.Suggest(name, Optional()))
	}
	return nil
}

// Manual returns the checks as a table in Markdown.
func Manual() string {
	table := "| Check | Blame | Finds | Action |\n|---|---|---|---|\n"
	for _, r := range rules {
		if r.required {
			table += fmt.Sprintf("| `%s` | %s | %s It cannot be skipped. | %s |\n", r.name, r.blame, r.help, r.action)
		} else {
			table += fmt.Sprintf("| `%s` | %s | %s | %s |\n", r.name, r.blame, r.help, r.action)
		}
	}
	return table
}
