package report_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/cli/report"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
)

func TestBesideTheSystemTheTrafficIsAnUpperBound(t *testing.T) {
	for name, stage := range map[string]func(*scene){
		"a service": func(s *scene) {
			s.process(7, 1, "mmfsd", "")
			s.Write("/proc/7/cgroup", "0::/system.slice/gpfs.service")
			s.hold(7, commandPID)
		},
		"a module": func(s *scene) {
			s.ib.SetObjects(fakehost.CMIDs, fakehost.U32(63, 1).With(fakehost.U32(21, 9), fakehost.Module("rpcrdma")))
			s.hold(commandPID)
		},
	} {
		s := newScene(t)
		s.process(commandPID, 1, "train", "")
		r := s.run(time.Second, func() { stage(s) }, nothing)
		assert.Equal(t, report.WithSystem, r.Devices[0].Use, name)
		assert.Contains(t, string(r.Text()), "an upper bound for the command", name)
	}
}

func TestAJobIsFoundByEitherID(t *testing.T) {
	const number, sluid, otherSLUID = "8812", "sEKNKTV3WPV500", "sEKNKTV3WPV600"
	for _, test := range []struct {
		job, cgroup string
		inJob       bool
		want        report.Use
	}{
		{number, sluid, true, report.Alone},
		{sluid, "job_" + number, true, report.Alone},
		{number, otherSLUID, true, report.NotSeen},
		{sluid, sluid, false, report.Alone},
		{sluid, otherSLUID, false, report.NotSeen},
		{number, sluid, false, report.Unknown},
	} {
		t.Setenv("SLURM_JOB_ID", number)
		t.Setenv("SLURM_JOB_SLUID", map[bool]string{true: sluid}[test.inJob])
		s := newScene(t)
		s.AddProcess(7, "rank", "/system.slice/slurmstepd.scope/"+test.cgroup+"/step_0")
		s.hold(7)
		w := report.Window{Job: test.job}
		for range 3 {
			w.Add(s.sampleOnce())
		}
		assert.Equal(t, test.want, w.Report().Devices[0].Use, "%+v", test)
	}
}
