package nldev

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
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
	// lookup is not nil until the result of a reading of /proc has been taken from found.
	lookup  *guard.Call
	found   *naming
	refresh guard.Schedule
}

// name reads /proc when an object is new, and each owners_interval. That can wait for the cgroup
// lock or a disk, for which the device must not be blamed, so it gets a quarter of the timeout.
func (n *namer) name(ctx context.Context, b *backend, objects threads, now time.Duration) (naming, error) {
	if n.lookup.Running() {
		return n.answer(objects)
	}
	if err := n.takeResult(); err != nil {
		return naming{}, err
	}
	if len(objects) == 0 {
		n.last = naming{}
		return n.last, nil
	}
	if n.last.covers(objects) && !n.refresh.Due(now, b.settings.interval) && !b.env.Recording {
		return n.last, nil
	}
	n.refresh.Ran(now)
	found, earlier := new(naming), n.last
	n.found, n.lookup = found, guard.Go(func() error {
		*found = b.lookUpOwners(objects, earlier)
		return nil
	})
	if err := n.lookup.Wait(ctx, b.env.Timeout/4); !errors.Is(err, guard.ErrLate) {
		if err := n.takeResult(); err != nil {
			return naming{}, err
		}
	}
	return n.answer(objects)
}

// takeResult is for a lookup that has returned. Its only error is a panic.
func (n *namer) takeResult() error {
	err := n.lookup.Err()
	if n.lookup != nil && err == nil {
		n.last = *n.found
	}
	n.lookup, n.found = nil, nil
	return err
}

func (n *namer) answer(objects threads) (naming, error) {
	if !n.last.covers(objects) {
		return naming{}, errProcLate
	}
	return n.last, nil
}

// lookUpOwners keeps the earlier owner of an object whose thread has ended since.
func (b *backend) lookUpOwners(objects threads, earlier naming) naming {
	wanted := b.settings.ownerTags
	if b.env.History {
		wanted = process.Tags
	}
	index := newOwnerIndex(process.NewTable(b.env.Host, wanted).WithWorkloads(), b.settings.ownerTags)
	n := naming{threads: objects, owners: make(map[objectID]*owner, len(objects))}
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
