package roce

import (
	"context"
	"errors"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/netdev"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

var errLate = &collector.Gap{
	Code: node.CodeTimedOut, What: "no answer in time", Remedy: "look in dmesg for a firmware error or reset",
}

// priorities is how a link treats them. The zero value is that of a link without DCB.
type priorities struct {
	pfc   node.Optional[int64]
	trust string
}

func (p priorities) fields() (fields []metric.Field) {
	if p.pfc.Known {
		fields = append(fields, pfcField.Of(p.pfc.Value))
	}
	if p.trust != "" {
		fields = append(fields, trustField.Of(p.trust))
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
		d.backoffs[name] = &kernel.Backoff{}
	}
	var settings *dcb
	err = d.backoffs[name].Do(d.host, func() (err error) {
		settings, err = d.askDCB(ctx, r, name)
		return err
	})
	if settings == nil {
		return p, err
	}

	p.pfc = node.Optional[int64]{Value: int64(settings.pfc), Known: true}
	switch {
	case settings.mapsDSCP:
		p.trust = "dscp"
	case vendors.ShowsTrust(d.dev.Driver):
		p.trust = "pcp"
	}
	return p, nil
}

// askDCB returns nil without an error for a netdev that has no DCB. It waits for half of the time that
// is left, so that a hang does not cost the MTU and the GID too.
func (d *reader) askDCB(ctx context.Context, r *collector.Report, name string) (*dcb, error) {
	leave, err := kernel.EnterRTNL(ctx, kernel.SlowPriority)
	if err != nil {
		return nil, err
	}
	var replies [][]byte
	began := d.host.Uptime()
	call := guard.Go(func() (err error) {
		defer leave()
		replies, err = d.host.Query(dcbQuery(name))
		return err
	})
	deadline, _ := ctx.Deadline()
	err = call.Wait(ctx, time.Until(deadline)/2)
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, nil
	}
	r.DriverCalls(1, d.host.Uptime()-began)
	switch {
	case errors.Is(err, guard.ErrLate):
		return nil, errLate
	case err != nil:
		return nil, err
	}
	settings, err := parseDCB(replies)
	if err != nil {
		return nil, err
	}
	return &settings, nil
}
