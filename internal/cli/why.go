package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/term"

	"github.com/rdmastat/rdmastat/internal/cli/timeline"
	"github.com/rdmastat/rdmastat/internal/gather"
	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/host/fabric"
	"github.com/rdmastat/rdmastat/internal/host/hostlist"
	"github.com/rdmastat/rdmastat/internal/host/joblog"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/incident"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/simulator"
)

const whyHelp = `Usage: rdmastat why [-job ID] [-hosts LIST] [-run COMMAND] [-since TIME] [-until TIME]
                    [-log FILE]... [-fabric FILE] [-json] [FILE...]
       rdmastat why -demo

Was it the network, and where? It gets the history of each node of a job through ssh,
and names the link, the node or the switch at fault, or says that there is no sign of
one. A FILE has the output of "rdmastat history -json" on any number of nodes, and "-" is
standard input. With FILEs no node is asked, and -hosts says who should have answered.

Examples:
  rdmastat why -demo
  rdmastat why -job 8812 -log slurm-8812.out
  rdmastat why -hosts 'gpu[001-512]' -since 02:00 -until 02:30
  clush -w @gpu rdmastat history -since 1h -json 2>&1 | rdmastat why -

Exit status:
  0  all nodes answered, and there is no sign that it was the network
  1  a link, a node or a switch is named
  3  too little was seen to say, or wrong usage
`

// The exit statuses of why.
const (
	exitNamed   = 1
	exitUnknown = int(node.Unknown)
)

// jobMargin takes in the polls around a job.
const jobMargin = time.Minute

type whyFlags struct {
	windowFlags
	job, fabric string
	hosts       []string
	run         gather.Command
	timeout     time.Duration
	logs, files []string
	json, demo  bool
}

func (f *whyFlags) parse(args []string) (err error) {
	flags := flag.NewFlagSet("rdmastat why", flag.ContinueOnError)
	f.register(flags)
	named := func(name, help string, set func(string)) {
		flags.Func(name, help, func(value string) error {
			if set(value); value == "" {
				return errors.New("it is empty")
			}
			return nil
		})
	}
	named("job", "ask Slurm for the nodes and the time of the job `ID`", func(id string) { f.job = id })
	named("log", "read NCCL's, UCX's and EFA's errors in `FILE`; it can be given again",
		func(path string) { f.logs = append(f.logs, path) })
	named("fabric", "name InfiniBand's switches from the output of ibnetdiscover in `FILE`",
		func(path string) { f.fabric = path })
	flags.Func("hosts", "ask the nodes in `LIST`, such as 'gpu[001-064]', by default for the last hour",
		func(list string) error {
			hosts, err := hostlist.Expand(list)
			f.hosts = append(f.hosts, hosts...)
			return err
		})
	flags.Func("run", "reach a node by `COMMAND` in place of ssh, with {} for its name: 'kubectl exec {} --'",
		func(line string) (err error) {
			f.run, err = gather.ParseCommand(line)
			return err
		})
	flags.DurationVar(&f.timeout, "timeout", 30*time.Second, "give up on a node after `DURATION`")
	flags.BoolVar(&f.json, "json", false, "print one line of JSON")
	flags.BoolVar(&f.demo, "demo", false, "explain a made-up incident")
	for err = parseLeading(flags, whyHelp, args); err == nil && flags.NArg() > 0; {
		f.files = append(f.files, flags.Arg(0))
		err = parseLeading(flags, whyHelp, flags.Args()[1:])
	}
	return cmp.Or(err, f.check())
}

func (f *whyFlags) check() error {
	asks, timed, paths := f.job != "" || f.hosts != nil, f.since != "" || f.until != "", slices.Concat(f.files, f.logs)
	switch stdin := slices.Index(paths, "-"); {
	case f.demo && (asks || timed || len(paths) > 0 || f.fabric != "" || f.run != nil):
		return errors.New("-demo has nodes and a log of its own, and goes only with -json")
	case !f.demo && !asks && f.files == nil:
		return errors.New(`name the nodes with -job or -hosts, or give files of "rdmastat history -json"; ` +
			`"rdmastat why -demo" shows an example`)
	case f.files != nil && (timed || f.run != nil):
		return errors.New(`files bring their own window; give -since and -until to "rdmastat history", and leave out -run`)
	case f.timeout <= 0:
		return errors.New("-timeout must be above 0")
	case stdin >= 0 && slices.Contains(paths[stdin+1:], "-"):
		return errors.New("standard input can be read only once")
	}
	return nil
}

func runWhy(args []string) int {
	var f whyFlags
	if err := f.parse(args); errors.Is(err, flag.ErrHelp) && len(args) == 1 {
		return exitOK
	} else if err != nil { // "why -h node1" must not pass for none
		return fail(exitUnknown, err)
	}
	c, err := f.gather()
	if err != nil {
		return fail(exitUnknown, err)
	}
	c.Zone = time.Local
	r := incident.Explain(c.Case)
	r.Unseen = append(r.Unseen, c.remarks...)
	if f.demo {
		r.Summary += " (This incident is made up.)"
	}
	if f.json {
		err = json.NewEncoder(os.Stdout).Encode(r)
	} else {
		err = timeline.PrintIncident(os.Stdout, r)
	}
	switch {
	case err != nil:
		return fail(exitUnknown, err)
	case r.Answer == incident.None:
		return exitOK
	case r.Answer == incident.Unknown:
		return exitUnknown
	}
	return exitNamed
}

// gathered is a case, with what is to be said of its files.
type gathered struct {
	incident.Case
	remarks []string
}

func (f *whyFlags) gather() (c gathered, err error) {
	if f.demo {
		c.Case = simulator.Demo().Case()
		return c, nil
	}
	// A mistyped name is told before any node is asked.
	var log joblog.Log
	for _, path := range f.logs {
		if err := readText(path, log.Read); err != nil {
			return c, err
		}
	}
	if f.fabric != "" {
		if _, err := os.Stat(f.fabric); err != nil {
			return c, err
		}
	}
	answers := &gather.Answers{}
	if c.Job.ID = f.job; f.files == nil {
		answers, c.Job, err = f.fetch()
	} else {
		err = f.readFiles(answers, &c)
	}
	if err != nil {
		return c, err
	}
	c.Nodes, c.Missing, c.Log = answers.Nodes, answers.Missing, log.Entries
	c.Listed = f.files == nil || f.hosts != nil
	if f.logs != nil && len(log.Entries) == 0 {
		c.remarks = append(c.remarks, fmt.Sprintf("the log has no error of NCCL, UCX or EFA in its %s; "+
			"NCCL prints none without NCCL_DEBUG=WARN", text.Plural(log.Lines, "line")))
	}
	if log.Omitted > 0 {
		c.remarks = append(c.remarks, fmt.Sprintf("the log's last %d errors were not read", log.Omitted))
	}
	if f.fabric != "" {
		err = readText(f.fabric, c.nameSwitches)
	}
	return c, err
}

func (f *whyFlags) readFiles(answers *gather.Answers, c *gathered) error {
	var empty []error
	for _, path := range f.files {
		// "ssh node rdmastat history -json >file" leaves such a file for a node that is down.
		if err := readText(path, answers.Read); errors.Is(err, gather.ErrNoAnswers) {
			if isJobLog(path) {
				return fmt.Errorf("%s is a job's log, and not a history; put -log before it", path)
			}
			empty = append(empty, err)
			answers.Missing = append(answers.Missing, incident.Missing{Host: path, Reason: errors.Unwrap(err).Error()})
		} else if err != nil {
			return err
		}
	}
	if len(empty) == len(f.files) && f.hosts == nil {
		return errors.Join(empty...)
	}
	if f.hosts != nil { // they say better who is missing
		answers.Missing = slices.DeleteFunc(answers.Missing, func(m incident.Missing) bool {
			return slices.Contains(f.files, m.Host) && !slices.Contains(f.hosts, m.Host)
		})
	} else {
		c.remarks = append(c.remarks, "a node that is in none of the files goes unnoticed; list the nodes with -hosts")
	}
	answers.Expect(f.hosts)
	return nil
}

// isJobLog reads a file again, which a pipe does not allow.
func isJobLog(path string) bool {
	var log joblog.Log
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && readText(path, log.Read) == nil && len(log.Entries) > 0
}

// readText takes "-" for standard input.
func readText(path string, read func(io.Reader) error) error {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return err
		}
		defer file.Close()
	}
	decoded, err := gather.Text(file)
	if err == nil {
		err = read(decoded)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file.Name(), err)
	}
	return nil
}

func (f *whyFlags) fetch() (answers *gather.Answers, job incident.Job, err error) {
	// A first Ctrl-C gives the answer from the nodes that have been asked.
	ctx, stop := untilSignal()
	defer stop()
	r := gather.Request{Command: f.run, Hosts: slices.Compact(slices.Sorted(slices.Values(f.hosts))), Timeout: f.timeout}
	if r.Command == nil {
		r.Command, _ = gather.ParseCommand(gather.SSH) // it is a constant
	}
	if job, err = f.aim(ctx, &r); err != nil {
		return nil, job, err
	}
	r.Progress = func(int) {}
	if term.IsTerminal(int(os.Stderr.Fd())) {
		r.Progress = func(done int) { fmt.Fprintf(os.Stderr, "\rAsked %d of %s", done, text.Plural(len(r.Hosts), "node")) }
		r.Progress(0)
		defer fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
	answers, err = r.Fetch(ctx)
	return answers, job, err
}

// aim fills in the nodes and the window. What the flags say goes before what Slurm does.
func (f *whyFlags) aim(ctx context.Context, r *gather.Request) (job incident.Job, err error) {
	now := time.Now()
	since, until, err := f.resolve(now)
	if job.ID = f.job; err != nil {
		return job, err
	}
	if f.job != "" && (f.hosts == nil || since.IsZero()) {
		a, err := gather.AskSlurm(ctx, f.job, f.timeout)
		if err != nil {
			return job, err
		}
		if job, since = a.Job, cmp.Or(since, a.From.Add(-jobMargin)); f.hosts == nil {
			r.Hosts = a.Hosts
		}
		if end := a.To.Add(jobMargin); !a.To.IsZero() && end.Before(now) {
			until = cmp.Or(until, end)
		}
	}
	until = cmp.Or(until, now)
	if r.Window = (view.Span{From: cmp.Or(since, until.Add(-time.Hour)), To: until}); !r.Window.From.Before(until) {
		return job, errors.New("the window ends before it begins; give both -since and -until")
	}
	return job, nil
}

func (c *gathered) nameSwitches(file io.Reader) error {
	ports := map[fabric.GUID]*node.Where{}
	for _, n := range c.Nodes {
		for _, where := range n.Wheres() {
			if guid, ok := fabric.ParseGUID(where.PortGUID); ok {
				ports[guid] = where
			}
		}
	}
	ends, err := fabric.Find(file, func(port fabric.GUID) bool { return ports[port] != nil })
	for port, end := range ends {
		ports[port].Switch, ports[port].SwitchPort = text.Printable(end.Name), end.Port
	}
	if len(ends) == 0 {
		c.remarks = append(c.remarks, "the file of the fabric has none of these nodes' ports")
	}
	return err
}
