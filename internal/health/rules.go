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
		help: "A card is CRITICAL after a fatal kernel message, until it recovers, its driver restarts or the " +
			"host reboots.",
		action: "read dmesg, and reset the card or reboot",
	},
	{
		name: State, blame: node.BlameLink, port: (*judge).state,
		help: "A port in use that is not active is CRITICAL, as is an EFA device without a carrier. It is a " +
			"WARNING if a netdev was set down, a bond member is down, or an iWARP or usNIC port has no IPv4 " +
			"address.",
		action: "check the cable and the switch port",
	},
	{
		name: Flaps, blame: node.BlameLink, port: (*judge).flaps, limits: []setting{flapQuiet, criticalFlaps},
		help: "A link that went down within `flap_quiet` is a WARNING. It is CRITICAL after `critical_flaps` " +
			"flaps within `memory`.",
		action: "reseat or replace the cable, then run rdmastat check -forget",
	},
	{
		name: Errors, blame: node.BlameLink, port: (*judge).portErrors, device: (*judge).deviceCounts,
		follows: []metric.Meaning{metric.Errors, metric.UncorrectedErrors}, bucket: errorBucket,
		limits: []setting{
			quiet, bitErrorRatio, bitErrorBurst, retrains, discardsPerSecond, discardBurst, resendShare, resendBurst, failures,
		},
		help: "An error counter above its threshold is a WARNING, and its kind decides the blame. Link errors at " +
			"100 times the threshold are CRITICAL, until the link has been quiet for `memory`.",
		action: "clean and reseat the cable",
	},
	{
		name: "rate", required: true, blame: node.BlameLink, port: (*judge).rate,
		help:   "A port that is slower than expected is CRITICAL, and UNKNOWN if it has no rate.",
		action: retrain,
	},
	{
		name: siblings, blame: node.BlameLink, host: (*judge).siblings,
		help:   "A port that is slower than a sibling is a WARNING, and CRITICAL at a quarter of that rate or less.",
		action: retrain,
	},
	{
		name: "slowed", blame: node.BlameLink, port: (*judge).slowed,
		help: "A port that is slower than it used to be is a WARNING for `memory`, and CRITICAL at a quarter of " +
			"that rate or less.",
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
		help: "A lane whose power is near the module's alarm threshold is a WARNING. A note says if no power " +
			"could be read.",
		action: "clean the connectors, or replace the module",
	},
	{
		name: "address", slow: true, blame: node.BlameHost, host: (*judge).addresses,
		help: "An active RoCE port is CRITICAL if it has no GID, or was in use and has lost its IP address. It is " +
			"a WARNING if only its siblings have an address. A different GID index is a note.",
		action: "give the netdev its IP address",
	},
	{
		name: "settings", slow: true, blame: node.BlameHost, host: (*judge).settings,
		help: "A RoCE port is a WARNING if its MTU has fallen, or if its MTU, PFC or trust differs from that of " +
			"its siblings at the same rate. Ports that changed within `memory` are blamed first, then the " +
			"minority, and in a tie the host.",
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
		help: "A PCIe link that runs below what both its ends support is a WARNING. It is CRITICAL at a quarter " +
			"or less of that, of its earlier speed, or of its siblings' speed. A slot that is slower than the " +
			"card is a note.",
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
		help: "A chip or module at its alarm threshold is CRITICAL. It is a WARNING at its warning threshold, or " +
			"near the alarm.",
		action: "check the fans and the airflow",
	},
	{
		name: "version", blame: node.BlameHost, host: (*judge).versions,
		help:   "Firmware other than that in an expect table is a WARNING.",
		action: "install the expected firmware",
	},
	{
		name: "uverbs", blame: node.BlameHost, device: (*judge).uverbs,
		help: "An active device that programs cannot open is CRITICAL if others of its driver can be opened, and " +
			"a WARNING if only those of another driver can.",
		action: "reload the card's driver",
	},
	{
		name: "driver", blame: node.BlameHost, host: (*judge).drivers,
		help: "A known RDMA card without a driver is a WARNING. So is a card with a driver but no RDMA device, if " +
			"it is an InfiniBand card, a similar card has a device, or the host has none. Otherwise that is a " +
			"note.",
		action: "read dmesg, and load the driver and its RDMA module",
	},
	{
		name: "topology", blame: node.BlameHost, host: (*judge).topology,
		help: "A cable that leads to a new switch port is a note for `memory`. A card whose IOMMU mode, GPU path " +
			"or ACS differs from its siblings' is a note too.",
	},
	{
		name: QPs, private: true, blame: node.BlameJob, host: (*judge).failedQueuePairs,
		help:   "A process with queue pairs in ERR is a WARNING.",
		action: "read the job's log, and look at its peers",
	},
	{
		name: "memlock", private: true, blame: node.BlameJob, host: (*judge).memlock,
		limits: []setting{memlockUsed, smallMemlock},
		help: "A process near its locked-memory limit is a WARNING. So is a job whose limit is too small to work " +
			"with, which is blamed on the host.",
		action: "raise the memory lock limit (ulimit -l)",
	},
	{
		name: "ports", required: true, blame: node.BlameHost, host: (*judge).portCount,
		help: "A host with fewer active ports than expected is CRITICAL. An expect table that matches no port and " +
			"gives no count is a WARNING.",
		action: "look for a port that is down or a card that is missing",
	},
	{
		name: Visibility, required: true, blame: node.BlameHost, host: (*judge).visibility,
		help: "The verdict is UNKNOWN if there is no device or no port in use, a port's state or an uplink is " +
			"unknown, a backend failed, a kernel lock blocks a device, or the state file cannot be read.",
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
