package roce

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/netdev"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

var (
	errBusy = errors.New("skipped, since another call that holds RTNL has not returned")
	errLate = &collector.Gap{
		Code: collector.CodeTimedOut, What: "no answer in time", Remedy: "look in dmesg for a firmware error or reset",
	}
)

// priorities is how a link treats them. The zero value is that of a link without DCB.
type priorities struct {
	pfc   collector.Optional[int64]
	trust string
}

func (p priorities) fields() (fields []metric.Field) {
	if p.pfc.Known {
		fields = append(fields, metric.Int(pfcField, p.pfc.Value))
	}
	if p.trust != "" {
		fields = append(fields, metric.Text(trustField, p.trust))
	}
	return fields
}

// join gives those of a bond, on which a priority is lossless only if it is on every member.
func (p priorities) join(member priorities) priorities {
	p.pfc.Value &= member.pfc.Value
	p.pfc.Known = p.pfc.Known || member.pfc.Known
	if p.trust != member.trust {
		p.trust = "mixed"
	}
	return p
}

// readPriorities asks the physical netdevs under a link. A virtual function has no say in them.
func (d *reader) readPriorities(ctx context.Context, r *collector.Report, link string) (all priorities, err error) {
	if d.dev.Virtual() {
		return all, nil
	}
	members, err := netdev.Physical(d.host, link)
	if err != nil {
		return all, err
	}
	for i, name := range members {
		member, err := d.readMember(ctx, r, name)
		switch {
		case err != nil:
			return priorities{}, err
		case i == 0:
			all = member
		default:
			all = all.join(member)
		}
	}
	return all, nil
}

func (d *reader) readMember(ctx context.Context, r *collector.Report, name string) (p priorities, err error) {
	if d.backoffs[name] == nil {
		d.backoffs[name] = &guard.Backoff{}
	}
	if err := d.backoffs[name].Pending(d.host.Uptime()); err != nil {
		return p, err
	}
	if ctx.Err() != nil || !netdev.RTNL.EnterLater(ctx) {
		return p, errBusy
	}
	began := d.host.Uptime()
	replies, err := d.askAndLeave(ctx, dcbQuery(name))
	if errors.Is(err, errors.ErrUnsupported) {
		return p, nil
	}
	r.DriverCalls(1, d.host.Uptime()-began)
	var settings dcb
	if err == nil {
		settings, err = parseDCB(replies)
	}
	d.backoffs[name].Record(d.host.Uptime(), err)
	if err != nil {
		return p, err
	}

	p.pfc = collector.Optional[int64]{Value: int64(settings.pfc), Known: true}
	switch {
	case settings.mapsDSCP:
		p.trust = "dscp"
	case vendors.ShowsTrust(d.dev.Driver):
		p.trust = "pcp"
	}
	return p, nil
}

// askAndLeave waits for half of the time that is left, so that a hang does not cost the MTU and the
// GID too. The call leaves the gate only when it returns, which keeps any other from joining it.
func (d *reader) askAndLeave(ctx context.Context, q kernel.Query) ([][]byte, error) {
	type answer struct {
		replies [][]byte
		err     error
	}
	answered := make(chan answer, 1)
	go func() {
		var a answer
		defer func() {
			// The collector contains a panic only on its own goroutines.
			if cause := recover(); cause != nil {
				a.err = fmt.Errorf("panic: %v", cause)
			}
			netdev.RTNL.Leave()
			answered <- a
		}()
		a.replies, a.err = d.host.Query(q)
	}()
	deadline, _ := ctx.Deadline()
	select {
	case a := <-answered:
		return a.replies, a.err
	case <-time.After(time.Until(deadline) / 2):
		return nil, errLate
	}
}
