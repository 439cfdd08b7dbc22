package gather

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/sync/errgroup"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/incident"
	"github.com/rdmastat/rdmastat/internal/node"
)

const (
	// SSH is the usual command. It asks no question, since many run at once.
	SSH = "ssh -T -o BatchMode=yes -o ConnectTimeout=10 -- {}"
	// atOnce is clush's.
	atOnce = 64
	// maxSkew is how far a node's clock may be off before it is asked again, for the window by that clock.
	maxSkew = 30 * time.Second
	// placeholder stands for the host.
	placeholder = "{}"
	maxStderr   = 64 << 10
)

// Command reaches a node. No shell of ours reads it.
type Command []string

// ParseCommand splits a line at white space outside quotes. The host goes last unless the line has a place for it.
func ParseCommand(line string) (Command, error) {
	var words Command
	quote, inWord := rune(0), false
	for _, r := range line {
		if quote == 0 && unicode.IsSpace(r) {
			inWord = false
			continue
		}
		if !inWord {
			words, inWord = append(words, ""), true
		}
		switch {
		case r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote = r
		default:
			words[len(words)-1] += string(r)
		}
	}
	switch {
	case quote != 0:
		return nil, fmt.Errorf("a quote is not closed in %.100q", line)
	case len(words) == 0:
		return nil, errors.New("the command is empty")
	case !strings.Contains(line, placeholder):
		words = append(words, placeholder)
	}
	return words, nil
}

// Request asks nodes for a window.
type Request struct {
	Command Command
	// Hosts must be names that [hostlist.IsName] passes.
	Hosts   []string
	Window  view.Span
	Timeout time.Duration
	// Progress is told how many have been asked, by one goroutine at a time.
	Progress func(done int)
}

// Fetch fails only if the command cannot be run at all.
func (r Request) Fetch(ctx context.Context) (*Answers, error) {
	if _, err := exec.LookPath(r.Command[0]); err != nil {
		return nil, fmt.Errorf("the nodes cannot be asked: %w", err)
	}
	var (
		answers Answers
		mu      sync.Mutex
		group   errgroup.Group
	)
	group.SetLimit(atOnce)
	for _, host := range r.Hosts {
		group.Go(func() error {
			n, lack := r.fetch(ctx, host)
			mu.Lock()
			defer mu.Unlock()
			if n != nil {
				answers.add(n)
			} else {
				answers.Missing = append(answers.Missing, lack)
			}
			r.Progress(len(answers.Nodes) + len(answers.Missing))
			return nil
		})
	}
	return &answers, group.Wait()
}

func (r Request) fetch(ctx context.Context, host string) (*incident.Node, incident.Missing) {
	h, skew, lack := r.ask(ctx, host, 0)
	if skew.Abs() > maxSkew {
		h, _, lack = r.ask(ctx, host, skew)
	}
	if lack.Reason != "" {
		return nil, lack
	}
	if strings.HasPrefix(host, "pod/") { // it is the node that must be drained
		host = cmp.Or(h.Host, host)
	}
	return incident.NewNode(host, h, node.Some(skew)), lack
}

// ask takes how far the host's clock is known to be ahead, and returns how far its answer says that it is.
func (r Request) ask(
	parent context.Context, host string, ahead time.Duration,
) (h *view.History, skew time.Duration, lack incident.Missing) {
	ctx, cancel := context.WithTimeout(parent, r.Timeout)
	defer cancel()
	args := slices.Clone(r.Command)
	for i := 1; i < len(args); i++ {
		args[i] = strings.ReplaceAll(args[i], placeholder, host)
	}
	stamp := func(t time.Time) string { return t.Add(ahead).UTC().Format(time.RFC3339Nano) }
	args = append(args, "rdmastat", "history", "-json", "-since", stamp(r.Window.From), "-until", stamp(r.Window.To))
	stdout, stderr := &capture{limit: MaxAnswer - 1, full: cancel}, &capture{limit: maxStderr}
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	// A process that it leaves behind may hold the pipes, as ssh's shared connection does.
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdout, stderr, time.Second
	began := time.Now()
	runErr := cmd.Run()
	late := ctx.Err() != nil

	var damage error
	out := reader{answer: func(_ string, found *view.History, err error) { h, damage = found, err }}
	_ = out.read(&stdout.data) // capture has bounded it
	whole := h != nil && damage == nil
	// A clock that told a time within the asking may be right, and is taken to be.
	if whole && !h.Now.IsZero() && (h.Now.Before(began.Add(-time.Millisecond)) || h.Now.After(stdout.first)) {
		skew = h.Now.Sub(stdout.first).Round(time.Millisecond)
	}
	switch said := reasonIn(stderr.data.String()); {
	case stdout.overflowed:
		lack.Reason = errTooLong.Error()
	case whole && !isEmpty(h):
	case parent.Err() != nil:
		lack.Reason = "it was not waited for"
	case late:
		lack.Reason, lack.Silent = fmt.Sprint("no answer within ", r.Timeout), true
	case damage != nil:
		lack.Reason = damage.Error()
	case whole && runErr == nil:
		lack.Reason = noPolls
	default:
		lack = missing(host, cmp.Or(said, out.said[""], cmp.Or(runErr, ErrNoAnswers).Error()))
	}
	lack.Host = host
	return h, skew, lack
}

// reasonIn returns the first line that tells of a failure, or else the last.
func reasonIn(stderr string) (line string) {
	for line = range strings.Lines(strings.TrimSpace(stderr)) {
		if failure().MatchString(line) {
			break
		}
	}
	return strings.TrimSpace(line[:min(len(line), maxReason)])
}

// capture keeps the beginning of a stream.
type capture struct {
	limit int
	// full may be nil.
	full       func()
	data       bytes.Buffer
	overflowed bool
	// first is when an answer began to come.
	first time.Time
}

func (c *capture) Write(p []byte) (int, error) {
	if c.first.IsZero() && bytes.ContainsRune(p, '{') || bytes.Contains(p, []byte(view.Format)) {
		c.first = time.Now()
	}
	room := c.limit - c.data.Len()
	if c.data.Write(p[:min(len(p), room)]); len(p) > room && c.full != nil {
		c.overflowed = true
		c.full()
	}
	return len(p), nil
}
