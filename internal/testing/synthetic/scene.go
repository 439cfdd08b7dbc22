package synthetic

import (
	"fmt"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
)

// stage builds the host: four InfiniBand rails that train a model, two RoCE ports for storage of
// which one is unused, and a usNIC. There are three faults. The third rail has a bad cable, which
// halves its rate, damages packets and has broken two queue pairs; the RoCE card has half its
// PCIe lanes, and so pauses the switch whenever a checkpoint is read; and one lane of its optic is weak.
func stage(h *fakehost.Host) (links []*link) {
	var cards []*fakehost.Device
	for rail := range 4 {
		d := h.Add(fmt.Sprint("mlx5_", rail), labelled(fakehost.MLX5()))
		stageCard(h, d, 61_000+1000*rail)
		l := newLink(h, d, training(rail))
		if rail == 2 {
			d.Set("ports/1/rate", "200 Gb/sec (2X NDR)")
			l.load = badCable(l.load)
		}
		links, cards = append(links, l), append(cards, d)

		pid := uint32(41200 + rail)
		h.AddProcess(pid, "train", "/system.slice/slurmstepd.scope/job_8812/step_0/user/task_0")
		broken := 0
		if rail == 2 {
			broken = 2
		}
		hold(h, d, pid, 12, broken, 20<<30)
	}

	storage := h.Add("mlx5_4", labelled(fakehost.MLX5RoCE("ens4np0")))
	h.Write(storage.PCIPath+"/current_link_width", 8)
	stageCard(h, storage, 57_000)
	h.AddProcess(39077, "ckpt-sync", "/system.slice/slurmstepd.scope/job_8790/step_batch/user/task_0")
	hold(h, storage, 39077, 4, 0, 512<<20)

	spare := h.Add("mlx5_5", labelled(fakehost.MLX5RoCE("ens5np0")))
	spare.Set("ports/1/state", "1: DOWN")
	spare.Set("ports/1/phys_state", "3: Disabled")
	spare.SetObjects(fakehost.QPs, fakehost.GSI(1))
	h.SetEthtool("ens5np0", map[string]uint64{"rx_global_pause": 0, "tx_global_pause": 0})
	stageCard(h, spare, 44_000)

	l := newLink(h, storage, checkpoints)
	l.phy = stageEthernet(h, storage, spare)
	links, cards = append(links, l), append(cards, storage, spare)
	h.SetReporters(0, 0, cards...)

	for i, d := range append(cards, stageUSNIC(h)) {
		h.Write(fmt.Sprint("/sys/class/infiniband_verbs/uverbs", i, "/ibdev"), d.Name)
	}
	return links
}

func labelled(card fakehost.Card) fakehost.Card {
	card.Files["node_desc"] = "synthetic-gpu01"
	return card
}

// hold gives a process its objects on a device, with the first few queue pairs in ERR.
func hold(h *fakehost.Host, d *fakehost.Device, pid uint32, qps, broken int, memory uint64) {
	const rts, failed = 3, 6
	pin(h, pid, memory)
	owner := fakehost.Thread(pid)
	var pairs []fakehost.Object
	if d.Protocol != "usnic" {
		pairs = append(pairs, fakehost.GSI(1))
	}
	for i := range qps {
		state := uint8(rts)
		if i < broken {
			state = failed
		}
		pairs = append(pairs, fakehost.RC(uint32(5000+i), 1, state).With(owner))
	}
	d.SetObjects(fakehost.QPs, pairs...)
	d.SetObjects(fakehost.Contexts, fakehost.Context(1).With(owner))
	d.SetObjects(fakehost.PDs, fakehost.PD(1, 1).With(owner))
	d.SetObjects(fakehost.CQs, fakehost.CQ(1, 1, 4095).With(owner), fakehost.CQ(2, 1, 4095).With(owner))
	d.SetObjects(fakehost.MRs, fakehost.MR(1, 1, memory/2).With(owner), fakehost.MR(2, 1, memory/2).With(owner))
}

func stageUSNIC(h *fakehost.Host) *fakehost.Device {
	const pid, debug = 40311, "/sys/kernel/debug/usnic_verbs"
	d := h.Add("usnic_0", fakehost.USNIC("enp94s0"))
	h.SetAddress("enp94s0", "192.0.2.17")
	h.AddProcess(pid, "mpi_solver", "/system.slice/slurmstepd.scope/job_8805/step_0/user/task_0")
	hold(h, d, pid, 2, 0, 64<<20)
	h.Write(debug+"/build-info", "version:       1.0.3\nbuild date:    December 19, 2013")
	for i := range 2 {
		group := 5000 + i
		d.Set(fmt.Sprintf("qpn/%d/summary", group), fmt.Sprintf("QPN: %d State: (RTS) PID: %d VF Idx: %d WQ[0] RQ[0] CQ[0]", group, pid, i))
		h.Write(fmt.Sprint(debug, "/flows/", i+1), fmt.Sprintf("QP Grp ID: %d Transport: IPv4 UDP Proto:17 Addr:192.0.2.17 Port:%d", group, group))
	}
	return d
}
