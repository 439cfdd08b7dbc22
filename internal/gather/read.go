package gather

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/host/hostlist"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/incident"
	"github.com/rdmastat/rdmastat/internal/node"
)

const (
	// MaxAnswer bounds what one node says.
	MaxAnswer = 16 << 20
	// maxOpen bounds the answers that have begun and not ended, all together.
	maxOpen = 64 * MaxAnswer
	// maxReason is that of what a node says in place of an answer.
	maxReason = 200

	nameless = "a node without a name"
	noPolls  = "its history has no poll in the window"
)

// ErrNoAnswers is for a file that tells of no node.
var ErrNoAnswers = errors.New(`it has no output of "rdmastat history -json"`)

var (
	errTooLong = fmt.Errorf("an answer or a line has more than %d MiB", MaxAnswer>>20)

	// What clush and pdsh put before a line, and srun with a task's number.
	label = text.Pattern(`^ *([\w.@/%-]+): ?`)
	// What they say of a node themselves.
	complaint = text.Pattern(`^(?:clush|pdsh@\S+|srun: error): ([\w.,\[\]-]+)(?: \(\d+\))?: (.*)`)
	// What tells a node's failure from its banner.
	failure = text.Pattern(`(?i)^rdmastat: |rdmastat.*(not found|no such file)|^ssh(_\w+)?: |denied|verification failed|` +
		`^connection (closed|reset|timed out)`)
	// What does so without a label too.
	sshFailure = text.Pattern(`^ssh: (?:connect to host|Could not resolve hostname) ([^\s:]+)`)
	ownFailure = text.Pattern(`rdmastat: (unknown command|(command )?not found|the history .* cannot be read)`)
	silence    = text.Pattern(`(?i)timed out|timeout|no route|unreachable|host is down|connection (refused|reset)`)
	ownName    = text.Pattern(`"host": ?"([^"]{1,255})"`)
)

// Read adds the answers in a file. Its other lines are passed over, but for those that say why a node gave none.
func (a *Answers) Read(file io.Reader) error {
	found, before := false, len(a.Missing)
	r := reader{answer: func(label string, h *view.History, err error) {
		if found = true; isTask(label) {
			label = ""
		}
		name := cmp.Or(label, h.Host, nameless)
		switch {
		case err != nil:
			a.Missing = append(a.Missing, incident.Missing{Host: name, Reason: err.Error()})
		case isEmpty(h):
			a.Missing = append(a.Missing, incident.Missing{Host: name, Reason: noPolls})
		default:
			a.add(incident.NewNode(name, h, node.Optional[time.Duration]{}))
		}
	}}
	if err := r.read(file); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(r.said)) {
		if isTask(name) && !r.answered[name] {
			a.Missing = append(a.Missing, missing("task "+name, r.said[name]))
		} else if name != "" && !r.answered[name] {
			a.Missing = append(a.Missing, missing(name, r.said[name]))
		}
	}
	switch said := r.said[""]; {
	case !found && len(a.Missing) == before && said != "":
		return fmt.Errorf("%w; it says: %s", ErrNoAnswers, said)
	case !found && len(a.Missing) == before:
		return ErrNoAnswers
	case ownFailure().MatchString(said):
		a.Missing = append(a.Missing, missing(nameless, said))
	}
	return nil
}

func isTask(label string) bool { return label != "" && strings.Trim(label, "0123456789") == "" }

// isEmpty is false for the history of a node that was down all the time, which tells something.
func isEmpty(h *view.History) bool {
	return h.Polls == 0 && !slices.ContainsFunc(h.Events, func(e node.Event) bool { return e.Name == "down" })
}

// reader finds the answers in a stream.
type reader struct {
	// answer gets each one, with the label of its lines.
	answer func(label string, h *view.History, err error)
	// open has those that go on in later lines, as srun cuts long ones and jq writes many.
	open     map[string]*partial
	openSize int
	// said has for each label the likeliest reason for giving none.
	said     map[string]string
	answered map[string]bool
}

func (r *reader) read(from io.Reader) error {
	r.open, r.said, r.answered = map[string]*partial{}, map[string]string{}, map[string]bool{}
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, MaxAnswer)
	for lines.Scan() {
		if r.take(lines.Bytes()); r.openSize > maxOpen {
			return errTooLong
		} else if max(len(r.open), len(r.said), len(r.answered)) > hostlist.MaxHosts {
			return fmt.Errorf("it tells of more than %d nodes", hostlist.MaxHosts)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errTooLong
	}
	for _, name := range slices.Sorted(maps.Keys(r.open)) {
		r.end(name)
	}
	return lines.Err()
}

func (r *reader) take(line []byte) {
	const longestLabel, longestComplaint = 512, 4096
	name, rest := "", line
	if match := label().FindSubmatchIndex(line[:min(len(line), longestLabel)]); match != nil {
		name, rest = string(line[match[2]:match[3]]), line[match[1]:]
	}
	for len(rest) > 0 {
		switch compact := bytes.Index(rest, []byte(`{"format":"`+view.Format+`"`)); {
		case compact >= 0:
			r.end(name)
			rest = rest[compact:]
		case r.open[name] != nil:
		case string(bytes.TrimSpace(rest)) == "{":
		case rest[0] == '{' && bytes.Contains(rest, []byte(view.Format)):
		default:
			r.note(name, string(line[:min(len(line), longestComplaint)]), string(rest[:min(len(rest), maxReason)]))
			return
		}
		o := cmp.Or(r.open[name], &partial{})
		taken, ended := o.add(rest)
		if r.open[name], r.openSize, rest = o, r.openSize+taken, rest[taken:]; ended || len(o.data) > MaxAnswer {
			r.end(name)
		}
	}
}

// partial is the beginning of an object in JSON.
type partial struct {
	data            []byte
	depth           int
	quoted, escaped bool
}

// add takes a piece up to the object's end, after which a prompt or another answer may follow.
func (p *partial) add(piece []byte) (taken int, ended bool) {
	for ; taken < len(piece) && !ended; taken++ {
		switch c := piece[taken]; {
		case p.escaped:
			p.escaped = false
		case c == '"':
			p.quoted = !p.quoted
		case p.quoted:
			p.escaped = c == '\\'
		case c == '{':
			p.depth++
		case c == '}':
			p.depth--
			ended = p.depth == 0
		}
	}
	p.data = append(p.data, piece[:taken]...)
	return taken, ended
}

func (r *reader) end(name string) {
	o := cmp.Or(r.open[name], &partial{})
	delete(r.open, name)
	if r.openSize -= len(o.data); !bytes.Contains(o.data, []byte(view.Format)) {
		return
	}
	h := new(view.History)
	err := json.Unmarshal(o.data, h)
	switch {
	case len(o.data) > MaxAnswer:
		err = errTooLong
	case h.Version > view.Version:
		err = errors.New("its history is of a later release than this rdmastat")
	case err != nil:
		err = fmt.Errorf("its answer is cut short or damaged: %.100s", err.Error())
	case h.Format != view.Format || h.Since.IsZero() || h.Until.Before(h.Since):
		err = errors.New("its answer is not a history")
	case len(h.Ports) > maxPorts || len(h.Events) > view.MaxEvents:
		err = fmt.Errorf("its answer has more than %d ports or %d events", maxPorts, view.MaxEvents)
	}
	if match := ownName().FindSubmatch(o.data[:min(len(o.data), 1024)]); match != nil {
		h.Host = cmp.Or(h.Host, string(match[1]))
	}
	r.answered[name] = true
	r.answer(name, h, err)
}

// maxPorts allows for all the virtual functions of eight cards.
const maxPorts = 4096

func (r *reader) note(name, line, rest string) {
	if match := complaint().FindStringSubmatch(line); match != nil {
		hosts, _ := hostlist.Expand(match[1]) // then it is about no host
		for _, host := range hosts {
			r.said[host] = cmp.Or(r.said[host], match[2][:min(len(match[2]), maxReason)])
		}
		return
	}
	if slices.Contains([]string{"rdmastat", "ssh", "bash", "sh", "sudo"}, name) { // a program's name, and no label
		name, rest = "", line[:min(len(line), maxReason)]
	}
	if match := sshFailure().FindStringSubmatch(rest); name == "" && match != nil {
		name = match[1]
	}
	if failure().MatchString(rest) && !failure().MatchString(r.said[name]) ||
		name == "" && ownFailure().MatchString(rest) {
		r.said[name] = rest
	}
}

const tooOld = "its rdmastat is too old to keep a history"

// missing puts what a node said in words that are the same for many.
func missing(host, said string) incident.Missing {
	m := incident.Missing{Host: host, Reason: strings.TrimSpace(strings.TrimPrefix(said, "rdmastat: "))}
	switch {
	case strings.Contains(said, `unknown command "history"`):
		m.Reason = tooOld
	case !strings.Contains(said, "denied"):
		m.Silent = silence().MatchString(said)
	}
	m.Reason = strings.NewReplacer(" host "+host+" ", " ", " hostname "+host+":", " its name:", "@"+host+": ", ": ").
		Replace(m.Reason)
	return m
}
