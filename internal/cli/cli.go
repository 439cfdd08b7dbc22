// Package cli is rdmastat's command line. Each subcommand has a file of its own, and a line in
// commands.
package cli

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// The exit statuses of every command but check and why.
const (
	exitOK         = 0
	exitIncomplete = 1 // something was not read or not delivered
	exitUsage      = 2 // wrong usage or configuration; nothing was done
)

type command struct {
	name, summary string
	run           func(args []string) (status int)
}

func commands() []command {
	return []command{
		{"top", "watch the ports and who uses them, live", runTop},
		{"check", "give a health verdict, with the exit statuses of Nagios", runCheck},
		{"history", "tell what happened on this host, and when", runHistory},
		{"why", "say whether the network failed a job, and where", runWhy},
		{"doctor", "say why a metric is missing, and try the outputs", runDoctor},
		{"report", "run a command, and tell what the ports did meanwhile", runReport},
		{"record", "save the kernel's answers, for -replay or a bug report", runRecord},
	}
}

// Main runs the program with the arguments that follow its name, and returns its exit status.
func Main(args []string) int {
	joinParent()
	canRestart = slices.Equal(args, os.Args[1:])
	status := dispatch(args)
	leaveParent(status)
	return status
}

// canRestart says that the program, started again as it was, would run the same command.
var canRestart bool

// exit ends the process from anywhere.
func exit(status int) {
	leaveParent(status)
	os.Exit(status)
}

func dispatch(args []string) int {
	if len(args) == 0 && terminalWidth() > 0 {
		return runOverview()
	}
	if len(args) == 0 || strings.HasPrefix(args[0], "-") {
		return runAgent(args)
	}
	if args[0] == "help" {
		return dispatch(append(args[1:], "-h"))
	}
	var names []string
	for _, c := range commands() {
		if c.name == args[0] {
			return c.run(args[1:])
		}
		names = append(names, c.name)
	}
	if _, err := os.Stat(args[0]); err == nil {
		return fail(exitUsage, fmt.Errorf("%q is not a command; put -config or -replay before a file", args[0]))
	}
	return fail(exitUsage, fmt.Errorf("unknown command %q; %s", args[0], option.Suggest(args[0], names)))
}

// fail reports an error, with a line for each of its parts, and returns the status for convenience.
func fail(status int, err error) int {
	for _, part := range option.Split(err) {
		fmt.Fprintln(os.Stderr, "rdmastat: "+metric.Clean(strings.ReplaceAll(part.Error(), "\n", "; ")))
	}
	return status
}

// parse reads a command's flags. For -h it prints the help and the flags on standard output,
// and returns [flag.ErrHelp].
func parse(flags *flag.FlagSet, help string, args []string) error {
	err := parseLeading(flags, help, args)
	if err == nil && flags.NArg() > 0 {
		return fmt.Errorf(`unexpected argument %q; a command comes before its flags, see "%s -h"`, flags.Arg(0), flags.Name())
	}
	return err
}

// parseLeading is parse for a command that takes arguments after its flags.
func parseLeading(flags *flag.FlagSet, help string, args []string) error {
	flags.SetOutput(io.Discard)
	err := flags.Parse(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		fmt.Print(help, "\nFlags:\n")
		flags.SetOutput(os.Stdout)
		flags.PrintDefaults()
		return err
	case err != nil:
		if name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: "); unknown {
			var names []string
			flags.VisitAll(func(f *flag.Flag) { names = append(names, "-"+f.Name) })
			return fmt.Errorf("unknown flag %s; %s", name, option.Suggest(name, names))
		}
		return fmt.Errorf(`%w; see "%s -h"`, err, flags.Name())
	default:
		return nil
	}
}

// usageStatus reports an error of parse, and returns the status for it.
func usageStatus(err error) int {
	if errors.Is(err, flag.ErrHelp) {
		return exitOK
	}
	return fail(exitUsage, err)
}
