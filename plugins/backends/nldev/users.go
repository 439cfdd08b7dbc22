package nldev

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/nldev"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

const usersSubject = "users"

var errProcLate = &collector.Gap{
	Code: node.CodeTimedOut,
	What: "/proc did not name the holders of the contexts in time, so the traffic is nobody's meanwhile",
}

// userLister finds a device's users in every poll. It dumps the contexts before the counters are
// read, and holds that against the kernel's count after them, so the list is true of that moment.
type userLister struct {
	// StageCounters has backoff, and hands dumped on to StageState, which has the rest.
	backoff kernel.Backoff
	dumped  atomic.Pointer[contextDump]

	namer      namer
	setBackoff kernel.Backoff
	// surveyed is nil until a survey has found that the bound sets may be dumped, and are worth it.
	surveyed atomic.Pointer[surveyedSets]
	// connections is nil unless the last survey dumped the queue pairs.
	connections atomic.Pointer[connections]
	// system is as of the last list of users.
	system systemState
}

type contextDump struct {
	threads threads
	err     error
}

// UsagePoints tells [collector.Collector.UsagePoints] how many owners a port may have in rdma_usage.
func (b *backend) UsagePoints() int {
	if !b.settings.usage {
		return 0
	}
	return b.settings.maxPoints
}

func (d *reader) dumpContexts(ctx context.Context, client *nldev.Client, now time.Duration, r *collector.Report) {
	dump := &contextDump{threads: threads{}, err: d.users.backoff.Pending(now)}
	if dump.err == nil {
		dumper := d.newDumper(ctx, client, r)
		_, dump.err = dumper.dump(nldev.KindCtx, dump.threads.add)
		d.users.backoff.Record(now, dump.err)
	}
	d.users.dumped.Store(dump)
}

// reportUsers follows readResources.
func (d *reader) reportUsers(ctx context.Context, client *nldev.Client, now time.Duration, r *collector.Report) {
	dump := d.users.dumped.Swap(nil)
	if dump == nil {
		return
	}
	if dump.err != nil {
		d.reportUnlisted(r, dump.err)
		return
	}
	contexts := slices.SortedFunc(maps.Keys(dump.threads), objectID.compare)
	sets, setsKnown := d.dumpSets(ctx, client, now, r)
	for i := range sets {
		dump.threads.add(&sets[i])
	}
	names, err := d.users.namer.name(ctx, d.backend, dump.threads, now)
	if err != nil {
		r.Unreadable(usersSubject, err)
		return
	}

	complete := slices.Contains(d.counts, nldev.Count{Name: string(nldev.KindCtx), Value: uint64(len(contexts))})
	var holders []*owner
	seen, present := map[*owner]bool{}, map[string]bool{}
	for _, id := range contexts {
		if who := names.owners[id]; !seen[who] {
			seen[who], present[who.key], holders = true, true, append(holders, who)
			complete = complete && who.names.Kind != node.UnknownOwner
		}
	}
	d.reportHolders(ctx, client, r, holders, complete)
	if setsKnown {
		r.BoundSets(d.describeSets(sets, names, present))
	}
	if d.settings.usage {
		r.Notice("owners", names.blind)
	}
}

// listHolders follows readResources, in place of dumpContexts and reportUsers. Since no traffic is attributed, it
// needs nothing else, and no dump of a device that nobody holds.
func (d *reader) listHolders(ctx context.Context, client *nldev.Client, now time.Duration, r *collector.Report) {
	if slices.Contains(d.counts, nldev.Count{Name: string(nldev.KindCtx)}) {
		r.Users(nil, true)
		return
	}
	d.dumpContexts(ctx, client, now, r)
	dump := d.users.dumped.Swap(nil)
	if dump.err != nil {
		return // the survey tells of the same dump
	}
	names, err := d.users.namer.name(ctx, d.backend, dump.threads, now)
	if err != nil {
		return // the history says that it saw no owners
	}
	var users []node.User
	seen := map[*owner]bool{}
	for _, id := range slices.SortedFunc(maps.Keys(dump.threads), objectID.compare) {
		if who := names.owners[id]; !seen[who] {
			seen[who], users = true, append(users, node.User{Owner: who.names, Holder: who.holder})
		}
	}
	r.Users(users, false)
}

// reportHolders gives each its role, and tells of the system's traffic beside them.
func (d *reader) reportHolders(
	ctx context.Context, client *nldev.Client, r *collector.Report, holders []*owner, complete bool,
) {
	dumper, surveyed := d.newDumper(ctx, client, r), d.users.connections.Load()
	dumper.counts = d.counts
	system := dumper.readSystem(d.dev, surveyed)
	hasJob := slices.ContainsFunc(holders, func(who *owner) bool { return !who.service })
	users := make([]node.User, len(holders))
	for i, who := range holders {
		users[i] = node.User{Owner: who.names, Party: d.partyOf(who), Tenant: who.tenant, Holder: who.holder}
		if !who.service {
			continue
		}
		users[i].Role = node.ServiceRole
		if surveyed.findsIdle(who.pid, system.qps) {
			users[i].Role = node.IdleServiceRole
		}
		if hasJob {
			system.services = append(system.services, who.pid)
		}
	}
	r.Users(users, complete)
	if system.mayHaveSent(d.users.system, surveyed) {
		r.SystemTraffic()
	}
	d.users.system = system
}

// partyOf goes by the usage tags. Shown to a person, those name each process, so that there it
// takes the job or pod, or else the command and its user.
func (b *backend) partyOf(who *owner) node.Party {
	switch {
	case !b.env.Unabridged:
		return who.party(b.settings.usageTags...)
	case who.names.Workload() != "":
		return who.party("job_id", "pod_name", "pod_namespace")
	}
	return who.party("comm", "username")
}

// party is all the owners of this one's type that agree with it in the given tags.
func (o *owner) party(keys ...string) node.Party {
	tags := slices.DeleteFunc(slices.Clone(o.tags), func(tag metric.Tag) bool {
		return tag.Key != ownerTypeTag && !slices.Contains(keys, tag.Key)
	})
	return node.Party{Owner: namesIn(tags, o.pid), Tags: tags}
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
