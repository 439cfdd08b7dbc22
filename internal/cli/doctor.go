package cli

import (
	"flag"
	"os"

	"github.com/rdmastat/rdmastat/internal/agent"
	"github.com/rdmastat/rdmastat/internal/cli/doctor"
	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/monitor"
)

const doctorHelp = `Usage: rdmastat doctor [-config FILE] [-demo | -replay FILE]

Says why a metric is missing. It polls once with the configuration as it is, and lists for
each backend and device what was found, what was left out and why, and the remedy. It then
tries each configured output without writing a point, except with -demo. Run it as the
user, and in the container, that the collector runs in. With a configuration in
/etc/rdmastat, it takes the variables that are not set from /etc/default/rdmastat.

Exit status:
  0  nothing failed, though things may be left out
  1  a device timed out, or a backend or an output failed
  2  wrong usage or configuration
`

func runDoctor(args []string) int {
	var from sourceFlags
	flags := flag.NewFlagSet("rdmastat doctor", flag.ContinueOnError)
	from.registerView(flags)
	if err := parse(flags, doctorHelp, args); err != nil {
		return usageStatus(err)
	}
	if status, done := from.inChild(); done {
		return status
	}
	ctx, stop := untilSignal()
	defer stop()
	borrowServiceEnv(from.configPath())
	src, err := from.open()
	if err != nil {
		return fail(exitUsage, err)
	}
	m, err := src.newViewer(monitor.Options{Brief: true})
	if err != nil {
		return fail(exitUsage, err)
	}
	defer m.Close()
	frame, err := m.Poll(ctx, guard.Forever)
	if err != nil {
		return fail(exitIncomplete, err)
	}

	exam := doctor.NewExam(ctx, m, src.config.Input, frame)
	exam.Synthetic = src.synthetic()
	if err := exam.Write(os.Stdout); err != nil {
		return fail(exitIncomplete, err)
	}

	var outputs []agent.OutputCheck
	if !src.demo {
		outputs, err = agent.CheckOutputs(ctx, src.config)
		if err != nil && isServiceConfig(src.path) && os.Geteuid() != 0 {
			note("the outputs were not tried, since this user may lack the service's secrets; use sudo for that")
			return fail(statusOf(frame.Failed()), err)
		} else if err != nil {
			return fail(exitUsage, err)
		}
	}
	if err := exam.WriteOutputs(os.Stdout, outputs); err != nil {
		return fail(exitIncomplete, err)
	}
	if !src.demo {
		limits := agent.CheckLimits(ctx, src.config, exam.Batch)
		if err := doctor.WriteLimits(os.Stdout, limits); err != nil {
			return fail(exitIncomplete, err)
		}
	}
	failed := frame.Failed()
	for _, o := range outputs {
		failed = failed || len(o.Failures) > 0
	}
	return statusOf(failed)
}

func statusOf(failed bool) int {
	if failed {
		return exitIncomplete
	}
	return exitOK
}
