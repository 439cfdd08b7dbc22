//go:build linux

package kernel_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
)

func TestValuesEqualTheKernels(t *testing.T) {
	guest.RXE(t, 2)
	guest.Hold(t, guest.Load{Device: "rxe1", QPs: 3, MRs: 2, SRQs: 1})
	traffic(t, 50)

	all, log := rdmastat(t, nil, "-once")

	assert.Empty(t, log)
	assert.Equal(t, []string{"guest"}, all.values("host"))
	assert.Equal(t, []string{"rxe0", "rxe1"}, all.values("device"))
	assert.Empty(t, all.where("rdma_counters"), "rxe has no counters folder")
	for _, backend := range []string{"nldev", "sysfs", "usnic"} {
		assert.Equal(t, "ok", all.status(t, backend), backend)
	}
	assert.Equal(t, "shared", all.one(t, "rdma_collector", "backend=nldev").Fields["netns_mode"])

	for _, link := range rdma(t, "link show") {
		device := link["ifname"].(string)
		t.Run(device, func(t *testing.T) {
			of := "device=" + device
			statistics := rdmaStatistics(t, device)
			hw := all.one(t, "rdma_hw_counters", of)
			assert.Equal(t, tags{"host": "guest", "device": device, "port": "1", "vendor": "software", "driver": "rxe"}, hw.Tags)
			assert.Equal(t, statistics, hw.Fields)
			assert.Equal(t, sysfsCounters(t, device), hw.Fields)
			assert.Equal(t, rdmaResources(t, device), all.one(t, "rdma_resources", of).Fields)

			assert.Equal(t, fields{
				"rx_packets":       statistics["rcvd_pkts"],
				"tx_packets":       statistics["sent_pkts"],
				"link_downs":       statistics["link_downed"],
				"out_of_sequence":  statistics["out_of_seq_request"],
				"sequence_naks":    statistics["rcvd_seq_err"],
				"out_of_buffer":    statistics["send_rnr_err"],
				"rnr_naks":         statistics["rcvd_rnr_err"],
				"tx_discards":      statistics["send_err"],
				"retries_exceeded": statistics["retry_exceeded_err"].(int64) + statistics["retry_rnr_exceeded_err"].(int64),
				"carrier_downs":    guest.ReadInt(t, "/sys/class/net/"+link["netdev"].(string)+"/carrier_down_count"),
				"state_changes":    int64(0),
			}, all.one(t, "rdma_traffic", of).Fields, "rxe counts no bytes")

			port := all.one(t, "rdma_port", of)
			assert.Subset(t, port.Tags, tags{"netdev": link["netdev"].(string), "link_layer": "Ethernet"})
			assert.Equal(t, link["state"], port.Fields["state"])
			assert.Subset(t, port.Fields, sysfsPort(t, device))
			assert.NotContains(t, port.Fields, "lid")
			assert.NotContains(t, port.Fields, "sm_lid")

			identity := rdma(t, "dev show "+device)[0]
			dev := all.one(t, "rdma_device", of)
			assert.Equal(t, fields{"up": int64(1), "ports": int64(1)}, dev.Fields)
			assert.Equal(t, tags{
				"host": "guest", "device": device, "vendor": "software", "driver": "rxe", "protocol": "roce",
				"node_type":      identity["node_type"].(string),
				"node_guid":      identity["node_guid"].(string),
				"sys_image_guid": identity["sys_image_guid"].(string),
				"node_desc":      guest.ReadText(t, devicePath(device, "node_desc")),
				"parent":         link["netdev"].(string),
			}, dev.Tags)
		})
	}
}

// sysfsPort returns the fields of rdma_port as sysfs has them. A dummy netdev has no speed, so there is no rate.
func sysfsPort(t *testing.T, device string) fields {
	t.Helper()
	port := fields{}
	for _, name := range []string{"state", "phys_state"} {
		port[name+"_code"], port[name] = sysfsEnum(t, devicePath(device, "ports/1/"+name))
	}
	return port
}

func TestNldevAloneAgreesWithSysfsAlone(t *testing.T) {
	guest.RXE(t, 1)
	want := traffic(t, 20)

	nldev, sysfs := once(t, `backends = ["nldev"]`).timeless(), once(t, `backends = ["sysfs"]`).timeless()

	assert.Equal(t, want, nldev.one(t, "rdma_hw_counters").Fields)
	for _, name := range []string{"rdma_device", "rdma_hw_counters"} {
		assert.Equal(t, sysfs.one(t, name), nldev.one(t, name))
	}
	// sysfs has more to say of a port: its rate, and its netdev's carrier.
	for name, shared := range map[string][]string{
		"rdma_port":    {"state", "state_code", "phys_state", "phys_state_code"},
		"rdma_traffic": {"rx_packets", "tx_packets", "link_downs"},
	} {
		assert.Equal(t, sysfs.one(t, name).Tags, nldev.one(t, name).Tags)
		assert.Subset(t, sysfs.one(t, name).Fields, nldev.one(t, name).Fields)
		assert.Subset(t, nldev.one(t, name).Fields, shared)
	}
}

func TestNobodySeesAllButDebugfsAndTheLog(t *testing.T) {
	guest.RXE(t, 1)
	traffic(t, 20)
	guest.Hold(t, guest.Load{Identity: guest.Identity{UID: 1, Cgroup: slurmStep("job_7", "0")}, QPs: 2, MRs: 1})
	config := configFile(t, everything)

	root, _ := rdmastat(t, nil, "-once", "-config", config)
	nobody, log := rdmastat(t, asNobody, "-once", "-config", config)

	assert.Equal(t, "denied", nobody.status(t, "usnic"))
	assert.Equal(t, 1, strings.Count(log, "\n")-strings.Count(log, " health: "), "one warning beside the findings: %s", log)
	assert.Contains(t, log, "run as root")
	assert.Equal(t, int64(2), nobody.one(t, "rdma_owner", "job_id=7", "username=daemon").Fields["qp"])
	assert.Equal(t, "denied", nobody.status(t, "kmsg"))
	ofRoot := func(p point) bool {
		return p.Name == "rdma_usnic" || p.Tags["backend"] == "usnic" || p.Tags["backend"] == "kmsg"
	}
	assert.Equal(t, slices.DeleteFunc(root.timeless(), ofRoot), slices.DeleteFunc(nobody.timeless(), ofRoot))
}

func TestUSNICModulesDebugfs(t *testing.T) {
	want := map[string]string{}
	for line := range strings.Lines(guest.ReadText(t, "/sys/kernel/debug/usnic_verbs/build-info")) {
		key, value, _ := strings.Cut(line, ":")
		want[key] = strings.TrimSpace(value)
	}

	all := once(t, "")

	assert.Equal(t, "ok", all.status(t, "usnic"))
	usnic := all.one(t, "rdma_usnic")
	assert.Equal(t, tags{"host": "guest", "driver_version": want["version"]}, usnic.Tags)
	assert.Equal(t, fields{"flows": int64(0), "build_date": want["build date"]}, usnic.Fields)
}

func TestRates(t *testing.T) {
	guest.RXE(t, 1)
	p := newPoller(t, monitor.Options{}, func(c *monitor.Config) { c.Rates = true })
	timed := func() (began time.Time, rates points, ended time.Time) {
		return time.Now(), p.poll(t).where("rdma_rates"), time.Now()
	}
	assert.Empty(t, p.poll(t).where("rdma_rates"), "a first poll has no rate")

	// A busy machine can hold up either of two readings, which then give no rate.
	rounds, total := 0, int64(0)
	guest.Await(t, "a rate", func() bool {
		before := total
		firstBegan, _, firstEnded := timed()
		rounds, total = rounds+20, traffic(t, 20)["sent_pkts"].(int64)
		secondBegan, rates, secondEnded := timed()
		if len(rates) == 0 {
			return false
		}
		rate, sent := rates.one(t, "rdma_rates").Fields["tx_packets_per_second"], float64(total-before)
		assert.GreaterOrEqual(t, rate, sent/secondEnded.Sub(firstBegan).Seconds())
		assert.LessOrEqual(t, rate, sent/secondBegan.Sub(firstEnded).Seconds())
		return true
	})

	// The new device's counters overtake the old one's, so no decrease gives the change away.
	guest.Shell(t, "rdma link delete rxe0; rdma link add rxe0 type rxe netdev net0")
	require.Greater(t, traffic(t, 2*rounds)["sent_pkts"], total)
	rates := p.poll(t).where("rdma_rates")
	assert.Empty(t, rates, "no rate across a re-registration")
	guest.Await(t, "a rate of the new device", func() bool {
		rates = p.poll(t).where("rdma_rates")
		return len(rates) > 0
	})
	assert.Equal(t, 0.0, rates.one(t, "rdma_rates").Fields["tx_packets_per_second"])
}

func TestAwkwardDeviceText(t *testing.T) {
	guest.RXE(t, 1)
	guest.Shell(t, `printf 'rack 7,row="a"\nb\377' >`+devicePath("rxe0", "node_desc")+`
		rdma dev set rxe0 name 'ib 0,a=b'`)

	all := once(t, "")

	assert.Equal(t, []string{"ib 0,a=b"}, all.values("device"))
	assert.Equal(t, `rack 7,row="a"%0Ab%FF`, all.one(t, "rdma_device").Tags["node_desc"])
	assert.Equal(t, sysfsCounters(t, "ib 0,a=b"), all.one(t, "rdma_hw_counters").Fields)
	assert.Equal(t, int64(1), all.one(t, "rdma_resources").Fields["qp"])
}
