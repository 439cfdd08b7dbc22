package nldev

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/process"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/nldev"
)

const usersSubject = "users"

var errProcLate = &collector.Gap{
	Code: collector.CodeTimedOut,
	What: "/proc did not name the holders of the contexts in time, so the traffic is nobody's meanwhile",
}

// userLister finds a device's users in every poll. It dumps the contexts before the counters are
// read, and holds that against the kernel's count after them, so the list is true of that moment.
type userLister struct {
	// StageCounters has backoff, and hands dumped on to StageState, which has the rest.
	backoff guard.Backoff
	dumped  atomic.Pointer[contextDump]

	named naming
	// lookup is not nil while /proc is being read.
	lookup chan naming
}

// contextDump has the thread that opened each context, or 0.
type contextDump struct {
	threads map[uint32]uint32
	err     error
}

// naming has the owner of each context. The kernel does not reuse their numbers for 2³² openings.
type naming struct {
	owners map[uint32]*owner
	at     time.Duration
	blind  error
}

func (d *reader) dumpContexts(ctx context.Context, client *nldev.Client, now time.Duration) {
	dump := &contextDump{threads: map[uint32]uint32{}, err: d.users.backoff.Pending(now)}
	if dump.err == nil {
		dumper := dumper{ctx: ctx, client: client, dev: *d.handle.Load()}
		_, dump.err = dumper.dump(nldev.KindCtx, func(o *nldev.Object) { dump.threads[o.ID.Value] = o.ThreadID })
		d.users.backoff.Record(now, dump.err)
	}
	d.users.dumped.Store(dump)
}

// reportUsers follows readResources.
func (d *reader) reportUsers(ctx context.Context, now time.Duration, r *collector.Report) {
	dump := d.users.dumped.Swap(nil)
	if dump == nil {
		return
	}
	if dump.err != nil {
		d.reportUnlisted(r, dump.err)
		return
	}
	if !d.nameContexts(ctx, dump.threads, now) {
		r.Unreadable(usersSubject, errProcLate)
		return
	}
	complete := slices.Contains(d.counts, nldev.Count{Name: string(nldev.KindCtx), Value: uint64(len(dump.threads))})
	var users []collector.User
	listed := map[*owner]bool{}
	for _, id := range slices.Sorted(maps.Keys(dump.threads)) {
		if who := d.users.named.owners[id]; !listed[who] {
			listed[who], users = true, append(users, collector.User{Owner: who.names})
			complete = complete && who.names.Kind != collector.UnknownOwner
		}
	}
	r.Users(users, complete)
	if d.settings.usage {
		r.Notice("owners", d.users.named.blind)
	}
}

// reportUnlisted is silent unless usage is on, since the survey tells of the same dump.
func (d *reader) reportUnlisted(r *collector.Report, err error) {
	switch why := limitation(nldev.KindCtx, err); {
	case !d.settings.usage || errors.Is(err, fs.ErrNotExist):
	case why != "":
		what := why + ", so all of rdma_usage is shared"
		r.Notice(usersSubject, &collector.Gap{Code: collector.CodeUnsupported, What: what, Err: err})
	default:
		r.Unreadable("dump of ctx", err)
	}
}

// nameContexts reads /proc when a context is new, and each owners_interval. That can wait for the
// cgroup lock or a disk, for which the device must not be blamed, so it gets a quarter of the timeout.
func (d *reader) nameContexts(ctx context.Context, threads map[uint32]uint32, now time.Duration) (inTime bool) {
	l := &d.users
	if l.lookup != nil {
		select {
		case l.named = <-l.lookup:
			l.lookup = nil
		default:
			return l.named.covers(threads)
		}
	}
	if len(threads) == 0 {
		l.named = naming{}
		return true
	}
	if l.named.covers(threads) && now-l.named.at < d.settings.interval && !d.env.Recording {
		return true
	}
	lookup, earlier := make(chan naming, 1), l.named
	go func() { lookup <- d.name(threads, earlier, now) }()
	select {
	case l.named = <-lookup:
	case <-time.After(d.env.Timeout / 4):
		l.lookup = lookup
	case <-ctx.Done():
		l.lookup = lookup
	}
	return l.named.covers(threads)
}

func (n naming) covers(threads map[uint32]uint32) bool {
	for id := range threads {
		if n.owners[id] == nil {
			return false
		}
	}
	return true
}

// name keeps the earlier owner of a context whose thread has ended since.
func (b *backend) name(threads map[uint32]uint32, earlier naming, now time.Duration) naming {
	index := newOwnerIndex(process.NewTable(b.env.Host, b.settings.ownerTags), b.settings.ownerTags)
	n := naming{owners: make(map[uint32]*owner, len(threads)), at: now}
	for id, thread := range threads {
		n.owners[id] = cmp.Or(index.ofThread(thread), earlier.owners[id], index.unknown)
	}
	n.blind = index.processes.Blind()
	return n
}
