package simulator

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"
)

type logLine struct {
	// at is when it reaches the file, which srun's buffers put off.
	at    float64
	write func() string
}

// logFailure writes a warning as NCCL 2.27 does, or as 2.18.
func (c *Cluster) logFailure(w wait, at float64) {
	c.lines = append(c.lines, logLine{at + c.between(0, 3), func() string {
		stamp, status, gids := "", "error 12, opcode 0, len 0, vendor err 129 (Send)", "localGid %s remoteGid %s"
		if c.job.timed {
			stamp = c.time(at + w.skew).UTC().Format("[" + time.DateTime + "] ")
			status, gids = "status=12 opcode=0 len=0 vendor err 129 (Send)", "localGid %s remoteGids%s"
		}
		if c.roce {
			status += " " + fmt.Sprintf(gids, w.gid(w.rail), w.peer.gid(w.rail))
		}
		if c.job.timed {
			status += " hca " + device(w.rail)
		}
		return fmt.Sprintf("%d: %s%s:%d:%d [%d] transport/net_ib.cc:1698 NCCL WARN "+
			"NET/IB : Got completion from peer %s<%d> with %s",
			w.index, stamp, w.name, 41200+w.rail, 41300+w.rail, w.rail, w.peer.address(), 40000+w.index, status)
	}})
}

func (c *Cluster) logWatchdog(h *host, at float64) {
	c.lines = append(c.lines, logLine{at, func() string {
		return fmt.Sprintf("%d: [rank%d]:[E ProcessGroupNCCL.cpp:616] Watchdog caught collective operation timeout: "+
			"WorkNCCL(SeqNum=88120, OpType=ALLREDUCE, Timeout(ms)=600000)", h.index, Rails*h.index)
	}})
}

func (c *Cluster) writeLog() []byte {
	slices.SortStableFunc(c.lines, func(a, b logLine) int { return cmp.Compare(a.at, b.at) })
	log := bytes.NewBufferString("0: step 88100, loss 1.9142\n")
	for _, l := range c.lines {
		fmt.Fprintln(log, l.write())
	}
	return log.Bytes()
}
