package nldev

import (
	"cmp"
	"context"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/nldev"
	"github.com/rdmastat/rdmastat/internal/host/process"
)

// objectID is a context or a bound set. The kernel numbers contexts in turn, through 32 bits.
type objectID struct {
	kind nldev.Kind
	id   uint32
}

func idOf(o *nldev.Object) objectID { return objectID{o.Kind, o.ID.Value} }

func (o objectID) compare(other objectID) int { return cmp.Compare(o.id, other.id) }

// threads has the thread that made each object, or 0 if that has ended or is out of sight.
type threads map[objectID]uint32

func (t threads) add(o *nldev.Object) { t[idOf(o)] = o.ThreadID }

// naming has the owners of some objects.
type naming struct {
	threads threads
	owners  map[objectID]*owner
	at      time.Duration
	blind   error
}

// covers reports whether all the objects are ones that it has.
func (n naming) covers(objects threads) bool {
	for id, thread := range objects {
		if !n.has(id, thread) {
			return false
		}
	}
	return true
}

func (n naming) has(id objectID, thread uint32) bool {
	earlier, ok := n.threads[id]
	return ok && (thread == earlier || thread == 0)
}

// namer spares most polls the reading of /proc.
type namer struct {
	last naming
	// lookup is not nil while /proc is being read.
	lookup chan naming
}

// name reads /proc when an object is new, and each owners_interval. That can wait for the cgroup
// lock or a disk, for which the device must not be blamed, so it gets a quarter of the timeout.
func (n *namer) name(ctx context.Context, b *backend, objects threads, now time.Duration) (_ naming, inTime bool) {
	if n.lookup != nil {
		select {
		case n.last = <-n.lookup:
			n.lookup = nil
		default:
			return n.last, n.last.covers(objects)
		}
	}
	if len(objects) == 0 {
		n.last = naming{}
		return n.last, true
	}
	if n.last.covers(objects) && now-n.last.at < b.settings.interval && !b.env.Recording {
		return n.last, true
	}
	lookup, earlier := make(chan naming, 1), n.last
	go func() { lookup <- b.lookUpOwners(objects, earlier, now) }()
	ctx, cancel := context.WithTimeout(ctx, b.env.Timeout/4)
	defer cancel()
	select {
	case n.last = <-lookup:
	case <-ctx.Done():
		n.lookup = lookup
	}
	return n.last, n.last.covers(objects)
}

// lookUpOwners keeps the earlier owner of an object whose thread has ended since.
func (b *backend) lookUpOwners(objects threads, earlier naming, now time.Duration) naming {
	index := newOwnerIndex(process.NewTable(b.env.Host, b.settings.ownerTags).WithWorkloads(), b.settings.ownerTags)
	n := naming{threads: objects, owners: make(map[objectID]*owner, len(objects)), at: now}
	for id, thread := range objects {
		who := index.ofThread(thread)
		if who == nil && earlier.has(id, thread) {
			who = earlier.owners[id]
		}
		n.owners[id] = cmp.Or(who, index.unknown)
	}
	n.blind = index.processes.Blind()
	return n
}
