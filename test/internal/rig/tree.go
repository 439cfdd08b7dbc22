package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// The files of an InfiniBand port of mlx5.
const (
	counters = `VL15_dropped excessive_buffer_overrun_errors link_downed link_error_recovery local_link_integrity_errors
		multicast_rcv_packets multicast_xmit_packets port_rcv_constraint_errors port_rcv_data port_rcv_errors port_rcv_packets
		port_rcv_remote_physical_errors port_rcv_switch_relay_errors port_xmit_constraint_errors port_xmit_data
		port_xmit_discards port_xmit_packets port_xmit_wait symbol_error unicast_rcv_packets unicast_xmit_packets`
	hwCounters = `duplicate_request implied_nak_seq_err lifespan local_ack_timeout_err out_of_buffer out_of_sequence packet_seq_err
		req_cqe_error req_cqe_flush_error req_remote_access_errors req_remote_invalid_request req_rnr_retries_exceeded
		req_transport_retries_exceeded resp_cqe_error resp_cqe_flush_error resp_local_length_error resp_remote_access_errors
		rnr_nak_retry_err roce_adp_retrans roce_adp_retrans_to roce_slow_restart roce_slow_restart_cnps roce_slow_restart_trans
		rx_atomic_requests rx_dct_connect rx_read_requests rx_write_requests`
)

// Tree is a sysfs with one-port InfiniBand devices mlx5_0, mlx5_1 and so on.
type Tree struct {
	t   testing.TB
	sys string
}

// NewTree writes a tree. All counters are 0 but port_rcv_data, which is 1000 on the first
// device, 2000 on the second and so on.
func NewTree(t testing.TB, devices int) *Tree {
	tree := &Tree{t: t, sys: t.TempDir()}
	for i := range devices {
		pci := fmt.Sprintf("devices/pci0000:00/0000:%02x:00.0", 0x10+i)
		device := fmt.Sprintf("%s/infiniband/mlx5_%d", pci, i)
		tree.write(pci, map[string]string{
			"vendor": "0x15b3", "device": "0x1021", "numa_node": "0",
			"current_link_speed": "32.0 GT/s PCIe", "max_link_speed": "32.0 GT/s PCIe", "current_link_width": "16", "max_link_width": "16",
		})
		guid := fmt.Sprintf("a088:c203:0000:%04x", i+1)
		tree.write(device, map[string]string{
			"board_id": "MT_0000000838", "fw_ver": "28.39.1002", "hca_type": "MT4129", "node_type": "1: CA",
			"node_desc": fmt.Sprintf("node17 mlx5_%d", i), "node_guid": guid, "sys_image_guid": guid,
		})
		port := map[string]string{
			"state": "4: ACTIVE", "phys_state": "5: LinkUp", "rate": "400 Gb/sec (4X NDR)", "link_layer": "InfiniBand",
			"lid": fmt.Sprintf("%#x", 16+i), "sm_lid": "0x1", "gids/0": "fe80:0000:0000:0000:" + guid,
		}
		for _, name := range strings.Fields(counters) {
			port["counters/"+name] = "0"
		}
		for _, name := range strings.Fields(hwCounters) {
			port["hw_counters/"+name] = "0"
		}
		port["counters/port_rcv_data"] = fmt.Sprint(1000 * (i + 1))
		tree.write(device+"/ports/1", port)
		tree.write("bus/pci/drivers/mlx5_core", map[string]string{"uevent": ""})
		tree.link(pci+"/driver", "bus/pci/drivers/mlx5_core")
		tree.link(pci+"/subsystem", "bus/pci")
		tree.link(device+"/device", pci)
		tree.link("class/infiniband/"+filepath.Base(device), device)
	}
	return tree
}

func (tree *Tree) write(dir string, files map[string]string) {
	for name, content := range files {
		path := filepath.Join(tree.sys, dir, name)
		require.NoError(tree.t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(tree.t, os.WriteFile(path, []byte(content+"\n"), 0o644))
	}
}

func (tree *Tree) link(from, to string) {
	from = filepath.Join(tree.sys, from)
	target, err := filepath.Rel(filepath.Dir(from), filepath.Join(tree.sys, to))
	require.NoError(tree.t, err)
	require.NoError(tree.t, os.MkdirAll(filepath.Dir(from), 0o755))
	require.NoError(tree.t, os.Symlink(target, from))
}

// Set writes a file below class/infiniband.
func (tree *Tree) Set(path, content string) {
	tree.write("class/infiniband", map[string]string{path: content})
}

// Hang makes every read of a file below class/infiniband block.
func (tree *Tree) Hang(path string) {
	path = filepath.Join(tree.sys, "class/infiniband", path)
	require.NoError(tree.t, os.Remove(path))
	require.NoError(tree.t, syscall.Mkfifo(path, 0o644))
}

// Input returns the [[inputs.rdmastat]] table that reads the tree and nothing of this machine.
func (tree *Tree) Input() string {
	return fmt.Sprintf("[[inputs.rdmastat]]\nbackends = ['sysfs']\nhost_sys = %q\n", tree.sys)
}
