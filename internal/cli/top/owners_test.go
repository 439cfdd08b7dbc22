package top

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	. "github.com/rdmastat/rdmastat/internal/testing/fakehost" //nolint:revive // replies read as the kernel's tables do
)

// ownerRates polls, and returns the command, pid, job and rate of each row that the screen shows.
func (w *watcher) ownerRates() (rows []string) {
	v := newView(Source{})
	v.take(w.next())
	v.refresh(80)
	for _, r := range v.owners.rows {
		rows = append(rows, strings.Join([]string{r.cells[0].text, r.cells[1].text, r.cells[3].text, r.cells[5].text}, " "))
	}
	return rows
}

func TestOwnersAreSortedByTheirRates(t *testing.T) {
	const job = "/system.slice/slurmstepd.scope/job_"
	w := watch(t, "")
	idle, busy, soft := w.Add("mlx5_0", MLX5()), w.Add("mlx5_1", MLX5()), w.Add("rxe0", Generic("", "sent_pkts"))
	w.AddProcess(1, "idle", job+"7")
	w.AddProcess(2, "rank", job+"8")
	w.AddProcess(3, "rank", job+"8")
	w.AddProcess(4, "rping", "/")
	idle.SetObjects(Contexts, Context(1).With(Thread(1)))
	idle.SetObjects(QPs, RC(9, 1, 3).With(Thread(1)))
	busy.SetObjects(Contexts, Context(1).With(Thread(2)), Context(2).With(Thread(3)))
	soft.SetObjects(Contexts, Context(1).With(Thread(4)))
	assert.Equal(t, []string{"idle 1 7 -", "rank 2 8 -", "rank 3 8 -", "rping 4 - -"}, w.ownerRates())

	busy.Set("ports/1/counters/port_xmit_data", 1000)
	busy.Set("ports/1/counters/port_rcv_data", 500)
	soft.Set("ports/1/hw_counters/sent_pkts", 10)
	assert.Equal(t, []string{"rank (2) - 8 24kb", "rping 4 - 5p", "idle 1 7 0b", "rank 2 8 -", "rank 3 8 -"}, w.ownerRates())

	w.AddProcess(5, "new", job+"9")
	busy.SetObjects(Contexts, Context(1).With(Thread(2)), Context(2).With(Thread(3)), Context(3).With(Thread(5)))
	busy.SetObjects(Counters, U32(3, 1).With(U32(79, 1), Thread(3), Nest(80, HWCounter("rdma_tx_bytes", 1000))))
	busy.Set("ports/1/counters/port_xmit_data", 2000)
	assert.Equal(t, []string{
		"[owner not known] - - 12kb", "rank 3 8 4kb", "idle 1 7 0b", "rping 4 - 0p", "rank 2 8 -", "new 5 9 -",
	}, w.ownerRates(), "the newest is not yet in a dump")
	assert.Contains(t, w.json(t), `{"device":"mlx5_1","type":"unattributed","bytes_per_second":1500,`)
}

func TestARateWithTheSystemsIsAnUpperBound(t *testing.T) {
	w := watch(t, "")
	d := w.Add("mlx5_0", MLX5())
	w.AddProcess(1, "mmfsd", "/system.slice/gpfs.service")
	w.AddProcess(2, "rank", "/system.slice/slurmstepd.scope/job_8")
	d.SetObjects(Contexts, Context(1).With(Thread(1)), Context(2).With(Thread(2)))
	d.SetObjects(QPs, RC(9, 1, 3).With(Thread(1)))
	w.ownerRates()
	d.Set("ports/1/counters/port_xmit_data", 1500)
	assert.Equal(t, []string{"rank 2 8 <=24kb", "mmfsd 1 - -"}, w.ownerRates())
	assert.Regexp(t, `"job":"8","bytes_per_second":3000,[^}]*"upper_bound":true`, w.json(t))
}
