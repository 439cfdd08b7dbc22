package identity_test

import (
	"cmp"
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

type (
	tags   = map[string]string
	fields = polltest.Fields
)

func TestIdentity(t *testing.T) {
	h := fakehost.New(t.TempDir())
	d := h.Add("ibp16s0", fakehost.MLX5())
	d.Set("device/current_link_width", 8)
	d.Set("device/current_link_speed", "2.5 GT/s")
	poll := polltest.New(t, h, "").Next()
	assert.Equal(t, tags{
		"host": "node1", "device": "ibp16s0", "vendor": "mellanox", "driver": "mlx5", "protocol": "ib", "node_type": "ca",
		"model": "MT4129", "board_id": "MT_0000000838", "fw_version": "28.41.1000", "node_desc": "node1 HCA-1",
		"node_guid": "0200:0000:0000:0001", "sys_image_guid": "0200:0000:0000:0001",
		"pci_address": "0000:10:00.0", "numa_node": "0", "function": "pf",
	}, poll.Tags("rdma_device"))
	assert.Equal(t, fields{"up": 1, "ports": 1, "pcie_width": 8, "pcie_width_max": 16, "pcie_speed_gts": 2.5, "pcie_speed_max_gts": 32.0},
		poll.Fields("rdma_device"))
	assert.Equal(t, tags{
		"host": "node1", "device": "ibp16s0", "vendor": "mellanox", "driver": "mlx5", "port": "1",
		"link_layer": "InfiniBand", "port_guid": "0200:0000:0001:0001",
	}, poll.Tags("rdma_port"))
	assert.Equal(t, fields{
		"state": "ACTIVE", "state_code": 4, "phys_state": "LinkUp", "phys_state_code": 5,
		"rate_bits_per_second": 400_000_000_000, "lid": 32, "sm_lid": 1, "saturated_counters": 0,
	}, poll.Fields("rdma_port"))
}

func TestUnknownPCIValuesAreLeftOut(t *testing.T) {
	h := fakehost.New(t.TempDir())
	d := h.Add("mlx5_0", fakehost.MLX5())
	for file, value := range (fields{
		"numa_node": -1, "current_link_width": 0, "max_link_width": 255, "current_link_speed": "Unknown", "max_link_speed": "Unknown speed",
	}) {
		d.Set("device/"+file, value)
	}
	poll := polltest.New(t, h, "").Next()
	assert.Equal(t, fields{"up": 1, "ports": 1}, poll.Fields("rdma_device numa_node="))
	assert.Equal(t, 0, poll.Fields("rdma_collector backend=sysfs")["unreadable"])
}

func TestDriverIsFoundByBindingThenPCIThenName(t *testing.T) {
	for _, tc := range []struct {
		name, bound            string
		pciVendor, pciDevice   uint16
		files                  tags
		wantDriver, wantVendor string
	}{
		{"mlx5_0", "bnxt_en", 0x15b3, 0x1021, nil, "bnxt_re", "broadcom"},
		{"mlx5_0", "", 0x15b3, 0x1007, nil, "mlx4", "mellanox"},
		{"ibp1s0", "", 0x15b3, 0x1023, nil, "mlx5", "mellanox"},
		{"opap1", "", 0x8086, 0x24f0, nil, "hfi1", "intel"},
		{"rocep1", "", 0x8086, 0x1592, nil, "irdma", "intel"},
		{"x0", "", 0x1077, 0x7322, nil, "qib", "qlogic"},
		{"x0", "", 0, 0, tags{"device/uevent": "DRIVER=cxgb4\nPCI_CLASS=20000"}, "cxgb4", "chelsio"},
		{"hfi1_0", "", 0x8086, 0, nil, "hfi1", "intel"},
		{"i40iw0", "", 0, 0, nil, "irdma", "intel"},
		{"mlx5_0", "newnic", 0xabcd, 1, nil, "newnic", "unknown"},
		{"x0", "", 0, 0, nil, "", "unknown"},
		{"soft0", "mlx5_core", 0x15b3, 0x1021, tags{"parent": "eth0"}, "rxe", "software"},
		{"soft0", "cxgb4", 0x1425, 1, tags{"node_type": "4: RNIC", "node_desc": "Software iWARP stack"}, "siw", "software"},
	} {
		h := fakehost.New(t.TempDir())
		card := fakehost.Generic(cmp.Or(tc.bound, "unbound"))
		card.PCIVendor, card.PCIDevice, card.Files = tc.pciVendor, tc.pciDevice, tc.files
		if d := h.Add(tc.name, card); tc.bound == "" {
			h.Remove(d.PCIPath + "/driver")
		}
		got := polltest.New(t, h, "").Next().Tags("rdma_device")
		assert.Equal(t, []string{tc.wantDriver, tc.wantVendor}, []string{got["driver"], got["vendor"]}, "%+v", tc)
	}
}

func TestVirtualAndSubFunctions(t *testing.T) {
	h := fakehost.New(t.TempDir())
	pf := h.Add("pf", fakehost.MLX5())
	pf.Set("device/current_link_width", 4)
	h.Link(h.Add("vf", fakehost.MLX5()).PCIPath+"/physfn", "../"+path.Base(pf.PCIPath))
	inGuest := fakehost.MLX5()
	inGuest.PCIDevice = 0x101e
	h.Add("guest", inGuest)
	auxiliary := pf.PCIPath + "/mlx5_core.sf.2"
	h.Link(auxiliary+"/infiniband/sf/device", "../../../mlx5_core.sf.2")
	h.Link("/sys/class/infiniband/sf", "../.."+auxiliary[len("/sys"):]+"/infiniband/sf")

	poll := polltest.New(t, h, "").Next()
	assert.Equal(t, 4, poll.Fields("rdma_device device=vf function=vf parent=0000:10:00.0 pci_address=0000:11:00.0")["pcie_width"])
	assert.Equal(t, 4, poll.Fields("rdma_device device=sf function=sf parent=0000:10:00.0 driver=mlx5")["pcie_width"])
	assert.NotContains(t, poll.Fields("rdma_device device=guest function=vf parent="), "pcie_width")
}

func TestRXEThatHasLostItsNetdev(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("soft0", fakehost.Card{LinkLayer: "Ethernet", Files: tags{"parent": "(null)", "node_desc": "rxe"}})
	assert.Len(t, polltest.New(t, h, `vendor_tags = ["*"]`).Next().All("rdma_port driver=rxe parent= netdev="), 1)
}

func TestSwitchHasPortZero(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Write("/sys/class/infiniband/sw0/node_type", "2: switch")
	h.Write("/sys/class/infiniband/sw0/ports/0/state", "4: ACTIVE")
	assert.Equal(t, fields{"state": "ACTIVE", "state_code": 4}, polltest.New(t, h, "").Next().Fields("rdma_port port=0"))
}

func TestNetdevOfAnotherNamespaceIsNotTakenForOurs(t *testing.T) {
	h := fakehost.New(t.TempDir())
	d := h.Add("mlx5_0", fakehost.MLX5RoCE("eth0"))
	// The port's eth0 is in a pod, and the host has an eth0 of its own.
	h.Remove(d.Path("device/net/eth0"))
	h.SetEthtool("eth0", map[string]uint64{"rx_global_pause": 5})
	poll := polltest.New(t, h, "").Next()
	assert.Equal(t, "eth0", poll.Tags("rdma_port")["netdev"])
	assert.NotContains(t, poll.Fields("rdma_traffic"), "carrier_downs")
	assert.Empty(t, poll.All("rdma_pause"))
}

func TestTagRules(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("mlx5_0", fakehost.MLX5())
	h.Add("mlx5_1", fakehost.MLX5RoCE("eth1"))
	h.Add("cxgb4_0", fakehost.CXGB4("eth0"))
	h.Add("usnic_0", fakehost.USNIC("eth2"))
	poll := polltest.New(t, h, `
		vendor_tags = ["dri*", "netdev"]
		vendor.cisco.vendor_tags = []
		vendor.chelsio.static_tags = { support = "none" }
		[vendor.NVIDIA]
		vendor_tags = ["vendor", "fw_version"]
		static_tags = { support = "nvidia", rail = "any" }
		[[device]]
		match = ["mlx5_0", "ibp24*"]
		static_tags = { rail = "0" }`).Next()
	assert.Equal(t, tags{"host": "node1", "device": "mlx5_0", "port": "1", "vendor": "mellanox", "fw_version": "28.41.1000", "support": "nvidia", "rail": "0"},
		poll.Tags("rdma_traffic device=mlx5_0"))
	assert.Equal(t, "any", poll.Tags("rdma_resources device=mlx5_1")["rail"])
	assert.Equal(t, tags{"host": "node1", "device": "cxgb4_0", "port": "1", "driver": "cxgb4", "netdev": "eth0", "support": "none"},
		poll.Tags("rdma_traffic device=cxgb4_0 port=1"))
	assert.Equal(t, tags{"host": "node1", "device": "usnic_0"}, poll.Tags("rdma_resources device=usnic_0"))
	assert.Equal(t, "cisco", poll.Tags("rdma_device device=usnic_0")["vendor"])
}

func TestHostTextStaysText(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("a b,c=d", fakehost.MLX5()).Set("node_desc", "x\nevil up=0i \xff\\")
	assert.Subset(t, polltest.New(t, h, "").Next().Tags("rdma_device"), tags{"device": "a b,c=d", "node_desc": "x%0Aevil up=0i %FF%5C"})
}

func TestConfigurationErrorsNameTheKeyAndTheFix(t *testing.T) {
	for body, want := range (tags{
		`timout = "1s"`:                                                    `timout: unknown key; did you mean "timeout"?`,
		`timeout = 0`:                                                      `timeout: 0s is not positive`,
		`timeout = "-1s"`:                                                  `timeout: -1s is not positive`,
		`timeout = "soon"`:                                                 `timeout: "soon" is not a duration`,
		`rates = "true"`:                                                   `rates: found a string; write true or false`,
		`backends = "sysfs"`:                                               `backends: found a string; write a list`,
		`backends = []`:                                                    `backends: the list is empty`,
		`backends = ["netlink"]`:                                           `unknown backend "netlink"; choose from`,
		`backend.nldv.owners = true`:                                       `backend.nldv: unknown backend; did you mean "nldev"?`,
		`backend.nldev.owner = true`:                                       `backend.nldev.owner: unknown key; did you mean "owners"?`,
		`backend.usnic.flows = true`:                                       `backend.usnic.flows: unknown key; remove it`,
		`backend.nldev.owners_interval = "0s"`:                             `backend.nldev.owners_interval: 0s is not positive`,
		`backend.nldev.max_points = 0`:                                     `backend.nldev.max_points: 0 is not positive`,
		`backend.nldev.owner_tags = ["job"]`:                               `backend.nldev.owner_tags: unknown name "job"`,
		`backend.nldev.usage_tags = ["job_id"]`:                            `backend.nldev.usage_tags: "job_id" is not among the owner_tags`,
		`backend.nldev.details = ["qps"]`:                                  `backend.nldev.details: unknown name "qps"; did you mean "qp"?`,
		`backend.nldev.detail_filter.pid = ["1"]`:                          `backend.nldev.detail_filter.pid: unknown key`,
		`backend.nldev.detail_filter.state = ["ERROR"]`:                    `detail_filter.state: unknown name "ERROR"; did you mean "ERR"?`,
		`backend.sysfs.device_hw_counters = "yes"`:                         `backend.sysfs.device_hw_counters: unknown value "yes"`,
		"backends = ['sysfs']\nbackend.ethtool.counters = ['[']":           `backend.ethtool.counters: bad pattern "["`,
		`device_exclude = ["mlx5_{0"]`:                                     `device_exclude: bad pattern "mlx5_{0"`,
		`counter_include = [""]`:                                           `counter_include: empty pattern`,
		`vendor_tags = ["firmware_version"]`:                               `vendor_tags: unknown name "firmware_version"; did you mean "fw_version"?`,
		`vendor.melanox.vendor_tags = []`:                                  `vendor.melanox: unknown vendor; did you mean "mellanox"?`,
		"vendor.nvidia.vendor_tags = []\nvendor.Mellanox.vendor_tags = []": `another table is also about mellanox`,
		`vendor.intel.static_tags.port = "1"`:                              `vendor.intel.static_tags.port: rdmastat has a tag of that name`,
		`vendor.intel.static_tags.time = "now"`:                            `InfluxDB reserves`,
		`device = [{ match = ["a"], static_tags.rail = 0 }]`:               `device.static_tags.rail: found a number; write a string in quotes`,
		`device = [{ static_tags.rail = "0" }]`:                            `device (number 1).match: no pattern`,
		`device = [{ match = ["a"] }]`:                                     `device (number 1).static_tags: missing`,
		`vendor.intel = {}`:                                                `vendor.intel: the table sets nothing`,
		`replay = "/no/such/recording"`:                                    `replay: open /no/such/recording`,
	}) {
		cfg, err := polltest.Config(body)
		if err == nil {
			_, err = monitor.New(cfg, monitor.Options{})
		}
		assert.ErrorContains(t, err, want, body)
	}
	_, err := monitor.New(monitor.DefaultConfig(), monitor.Options{Tags: tags{"device": "x"}})
	assert.ErrorContains(t, err, "global_tags.device: ")
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"10": 10 * time.Second, "0.5": 500 * time.Millisecond, "1m30s": 90 * time.Second, "2d": 48 * time.Hour,
	} {
		var d option.Duration
		require.NoError(t, d.UnmarshalText([]byte(text)))
		assert.Equal(t, want, time.Duration(d), text)
	}
	for _, text := range []string{"", "NaN", "inf", "1e30", "10 s", "s"} {
		assert.Error(t, new(option.Duration).UnmarshalText([]byte(text)), text)
	}
}
