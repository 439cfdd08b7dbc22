package joblog

import (
	"bytes"
	"cmp"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/text"
)

// maxMessage is more than any of these messages has, with its prefix.
const maxMessage = 1024

// form is one message. It begins with its marker, and parse gets the text before and from there.
type form struct {
	marker string
	parse  func(l *Log, before, message string)
}

var forms = []form{
	{"Got completion ", (*Log).ncclCompletion},
	{"async ", (*Log).ncclEvent},
	{"Using network Socket", func(l *Log, before, _ string) { l.add(ncclEntry(Sockets, before, "NCCL uses TCP")) }},
	{"Watchdog caught collective operation timeout", (*Log).watchdog},
	{"completed with error", (*Log).efaCompletion},
	{"(synd 0x", (*Log).ucxError},
	{"completion with error: ", (*Log).ucxVerbsError},
	{"[rqpn ", (*Log).ucxPeer},
	{"IB Async event on ", (*Log).ucxEvent},
}

var markers = func() (all [][]byte) {
	for _, f := range forms {
		all = append(all, []byte(f.marker))
	}
	return all
}()

var colour = text.Pattern(`(?:\x1b|#033|\\u001b|\^\[)\[[0-9;?]*[A-Za-z]`)

// parse takes each message that begins in a part of a line, since those of several ranks run into one another.
func (l *Log) parse(line []byte, from, to int) {
	plain := func(b []byte) string { return string(colour().ReplaceAll(b, nil)) }
	for i, f := range forms {
		for start, next := 0, from; next < len(line); start = next {
			at := bytes.Index(line[next:], markers[i])
			if at += next; at < next || at >= to {
				break
			}
			next = at + len(f.marker)
			rest := line[next:min(len(line), at+maxMessage)]
			rest, _, _ = bytes.Cut(rest, markers[i])
			rest, _, _ = bytes.Cut(rest, []byte("\r"))
			f.parse(l, plain(line[max(start, at-maxMessage/2):at]), f.marker+plain(rest))
		}
	}
}

// last returns the groups of the last match, which are all empty if there is none.
func last(pattern func() *regexp.Regexp, s string) []string {
	if all := pattern().FindAllStringSubmatch(s, -1); all != nil {
		return all[len(all)-1]
	}
	return make([]string, pattern().NumSubexp()+1)
}

// first returns the first group of the first match, or "".
func first(pattern func() *regexp.Regexp, s string) string {
	if match := pattern().FindStringSubmatch(s); match != nil {
		return match[1]
	}
	return ""
}

func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// address takes an IPv4 address for its GID too, so that either is found as the other.
func address(s string) netip.Addr {
	a, err := netip.ParseAddr(s)
	if err != nil || a.IsUnspecified() {
		return netip.Addr{}
	}
	return a.WithZone("").Unmap()
}

var (
	// gpu01:4120:4188 [3] transport/net_ib.cc:1698 NCCL WARN
	ncclPrefix = text.Pattern(`([A-Za-z0-9][\w.-]*):\d+:\d+ \[-?\d+\] `)
	// What a launcher, a container runtime or Python's logging puts before a line.
	anyTime = text.Pattern(`(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(?:[.,]\d+)?(Z|[+-]\d\d:\d\d)?`)

	ncclStatus    = text.Pattern(`with (?:error |status=(?:\w+\()?)(\d+)`)
	ncclPeer      = text.Pattern(`from peer ([^\s<]+)`)
	ncclLocalGID  = text.Pattern(`localGid ?([[:xdigit:]:.]+)`)
	ncclRemoteGID = text.Pattern(`remoteGids? ?([[:xdigit:]:.]+)`)
	ncclDevice    = text.Pattern(` hca ([\w-]+)`)
	ncclPort      = text.Pattern(`NET/IB ?: (?:([\w-]+):(\d+) )?(?:Got (?:non-fatal )?)?$`)
	ncclEventName = text.Pattern(`^async (?:fatal )?event[^:]*: ?([\w ]+)`)
)

// The statuses of a work completion.
const (
	flushed         = 5
	retriesRanOut   = 12
	responseTimeout = 20
)

func ncclEntry(kind Kind, before, message string) Entry {
	e := Entry{Kind: kind, Host: last(ncclPrefix, before)[1], Text: message}
	stamp := last(anyTime, before)
	e.Time, _ = time.Parse(time.RFC3339, stamp[1]+"T"+stamp[2]+cmp.Or(stamp[3], "Z"))
	e.Time, e.Zoned = e.Time.UTC(), stamp[3] != ""
	return e
}

// ownPart cuts off another rank's message.
func ownPart(message string) string {
	if at := ncclPrefix().FindStringIndex(message); at != nil {
		return message[:at[0]]
	}
	return message
}

func (l *Log) ncclCompletion(before, message string) {
	message = ownPart(message)
	status := first(ncclStatus, message)
	if status == "" || number(status) == flushed {
		return
	}
	e := ncclEntry(Refused, before, message)
	if number(status) == retriesRanOut || number(status) == responseTimeout {
		e.Kind = Unanswered
	}
	e.Device, e.LocalGID = first(ncclDevice, message), address(first(ncclLocalGID, message))
	e.Address, e.GID = address(first(ncclPeer, message)), address(first(ncclRemoteGID, message))
	l.add(e)
}

func (l *Log) ncclEvent(before, message string) {
	if port := ncclPort().FindStringSubmatch(before); port != nil {
		e := ncclEntry(eventKind(first(ncclEventName, message)), before, ownPart(message))
		if e.Device, e.Port = port[1], number(port[2]); e.Kind != 0 {
			l.add(e)
		}
	}
}

// eventKind goes by the words of ibv_event_type_str.
func eventKind(name string) Kind {
	switch {
	case strings.Contains(name, "port error"):
		return PortDown
	case strings.Contains(name, "local catastrophic error"):
		return DeviceFailed
	}
	return 0
}

func (l *Log) watchdog(before, _ string) {
	e := ncclEntry(Watchdog, before, "PyTorch's watchdog gave up on a collective")
	e.Host = "" // PyTorch names none, so that would be another line's
	l.add(e)
}

var (
	efaOwn    = text.Pattern(`My EFA addr: fi_addr_efa://\[([[:xdigit:]:]+)\]`)
	efaPeer   = text.Pattern(`Peer EFA addr: fi_addr_efa://\[([[:xdigit:]:]+)\]`)
	efaSilent = text.Pattern(`(?i)unresponsive|unreachable|timed out`)
	efaFlush  = text.Pattern(`(?i)flushed|cancell?ed`)
)

func (l *Log) efaCompletion(before, message string) {
	if message = ownPart(message); !strings.Contains(before, "NET/OFI") || efaFlush().MatchString(message) {
		return
	}
	e := ncclEntry(Refused, before, message)
	if efaSilent().MatchString(message) {
		e.Kind = Unanswered
	}
	e.LocalGID, e.GID = address(first(efaOwn, message)), address(first(efaPeer, message))
	l.add(e)
}

var (
	// [1767060842.120345] [gpu01:4120 :0]  ib_mlx5_log.c:177  UCX  ERROR
	ucxPrefix = text.Pattern(`(?:\[(\d{10})\.\d+\] +)?\[([A-Za-z0-9][\w.-]*):(\d+) *:[\w: ]*\]`)
	ucxPort   = text.Pattern(`[A-Z][A-Za-z]+(?: [\w-]+)* on ([\w-]+):(\d+)(?:/\w+| QP [^:]*: [\w -]+) $`)
	ucxLID    = text.Pattern(` (?:dlid=|rlid )(\d{1,5})\b`)
	ucxGID    = text.Pattern(` dgid=([[:xdigit:]:.]+)`)
	ucxEvent  = text.Pattern(`^IB Async event on ([\w-]+): (.*?)(?: on port (\d+))?$`)
)

// ucxEntry also returns a name for the process.
func ucxEntry(before, message string) (e Entry, process string) {
	prefix := last(ucxPrefix, before)
	e = Entry{Kind: Refused, Host: prefix[2], Text: message}
	if prefix[1] != "" {
		e.Time, e.Zoned = time.Unix(int64(number(prefix[1])), 0).UTC(), true
	}
	switch lower := strings.ToLower(message); {
	case strings.Contains(lower, "transport retry count"):
		e.Kind = Unanswered
	case strings.Contains(lower, "flush"):
		e.Kind = 0
	}
	return e, prefix[2] + ":" + prefix[3]
}

func (l *Log) ucxError(before, _ string) {
	if port := ucxPort().FindStringSubmatch(before); port != nil {
		e, process := ucxEntry(before, strings.TrimSpace(port[0]))
		e.Device, e.Port = port[1], number(port[2])
		l.await(process, e)
	}
}

func (l *Log) ucxVerbsError(before, message string) {
	if strings.Contains(message, "[qpn 0x") {
		e, process := ucxEntry(before, message)
		l.await(process, e)
	}
}

func (l *Log) await(process string, e Entry) {
	if earlier, ok := l.waiting[process]; ok {
		delete(l.waiting, process)
		l.add(earlier)
	}
	if e.Kind != 0 && len(l.waiting) < MaxEntries {
		e.Host, e.Device, e.Text = clip(e.Host, maxName), clip(e.Device, maxName), clip(e.Text, maxText)
		l.waiting[process] = e
	}
}

func (l *Log) ucxPeer(before, message string) {
	_, process := ucxEntry(before, "")
	if process == ":" && len(l.waiting) == 1 { // older releases put no prefix on a second line
		process = slices.Collect(maps.Keys(l.waiting))[0]
	}
	e, ok := l.waiting[process]
	if !ok {
		return
	}
	delete(l.waiting, process)
	// On RoCE, the LID is a UDP port.
	if e.GID = address(first(ucxGID, message)); !e.GID.IsValid() {
		e.LID = int64(number(first(ucxLID, message)))
	}
	l.add(e)
}

// flush adds the errors whose peer never came.
func (l *Log) flush() {
	for _, process := range slices.Sorted(maps.Keys(l.waiting)) {
		l.add(l.waiting[process])
	}
	clear(l.waiting)
}

func (l *Log) ucxEvent(before, message string) {
	if match := ucxEvent().FindStringSubmatch(message); match != nil {
		e, _ := ucxEntry(before, message)
		if e.Kind, e.Device, e.Port = eventKind(match[2]), match[1], number(match[3]); e.Kind != 0 {
			l.add(e)
		}
	}
}
