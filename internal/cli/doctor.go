package cli

import (
	"flag"
	"os"
	"slices"

	"github.com/rdmastat/rdmastat/internal/agent"
	"github.com/rdmastat/rdmastat/internal/cli/doctor"
	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/option"
)

const doctorHelp = `Usage: rdmastat doctor [-v] [-config FILE] [-demo | -replay FILE]

Says what needs doing, and why a metric is missing. It polls once with the configuration
as it is, and tries each output without writing a point, except with -demo. It prints the
verdict, each problem with its remedy, and what the devices give. Run it as the user, and
in the container, that the collector runs in. With a configuration in /etc/rdmastat, it
takes the variables that are not set from /etc/default/rdmastat.

Exit status:
  0  nothing failed, whatever the verdict; "rdmastat check" has a status for that
  1  a device timed out, or a backend or an output failed
  2  wrong usage or configuration
`

func runDoctor(args []string) int {
	var from sourceFlags
	flags := flag.NewFlagSet("rdmastat doctor", flag.ContinueOnError)
	from.registerView(flags)
	verbose := flags.Bool("v", false, "list each backend and device, and all that is left out")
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
	m, err := src.newJudgedViewer(health.Options{Check: true}, monitor.Options{Brief: true})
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
	var untried error
	if !src.demo {
		exam.Outputs, untried = agent.CheckOutputs(ctx, src.config)
	}
	hasFailed := func(o agent.OutputCheck) bool { return len(o.Failures) > 0 }
	status := statusOf(frame.Failed() || slices.ContainsFunc(exam.Outputs, hasFailed))
	switch {
	case src.demo:
		exam.Untried = "-demo never uses them"
	case untried == nil:
		exam.Limits = agent.CheckLimits(ctx, src.config, exam.Batch)
	case isServiceConfig(src.path) && os.Geteuid() != 0:
		exam.Untried = "this user may lack the service's secrets; use sudo for that"
	default:
		exam.Outputs, status = []agent.OutputCheck{misconfigured(untried)}, exitUsage
	}
	if err := exam.Write(os.Stdout, *verbose); err != nil {
		return fail(exitIncomplete, err)
	}
	return fail(status, untried)
}

func misconfigured(err error) agent.OutputCheck {
	check := agent.OutputCheck{Output: "the configuration"}
	for _, part := range option.Split(err) {
		check.Failures = append(check.Failures, agent.Failure{What: part.Error(), Remedy: "correct the file"})
	}
	return check
}

func statusOf(failed bool) int {
	if failed {
		return exitIncomplete
	}
	return exitOK
}
