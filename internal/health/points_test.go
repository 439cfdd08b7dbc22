package health_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

// monitor returns a function that polls 10 s later, and spells the points of health in short.
func (n *rig) monitor(tags map[string]string) func() []string {
	opts := monitor.Options{Host: n, Tags: tags, OmitHostname: true}
	poller := polltest.NewJudged(n.t, opts, n.cfg, "backends = ['sysfs']\nvendor_tags = []")
	return func() (lines []string) {
		n.pass(10 * time.Second)
		for _, p := range poller.Next().Points {
			if p.Name != "rdma_health" && p.Name != "rdma_finding" {
				continue
			}
			line := p.Name
			for _, tag := range p.Tags {
				line += "," + tag.Key + "=" + tag.Value
			}
			for _, f := range p.Fields {
				line += fmt.Sprint(" ", f.Key, "=", f.Value())
			}
			lines = append(lines, line)
		}
		return lines
	}
}

// secondPoll is 2026-01-01 01:00:20 UTC.
const secondPoll = "1767229220"

func TestVerdictsAsPoints(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		n.Add("ib2", smallCard())
		n.cfg.Ignore = []string{"ib2"}
		next := n.monitor(nil)
		assert.ElementsMatch(t, []string{
			"rdma_health status=0 findings=0",
			"rdma_health,device=ib0 status=0 findings=0",
			"rdma_health,device=ib1 status=0 findings=0",
		}, next())

		n.count(n.ib0, "link_downed", 1)
		next()
		n.count(n.ib0, "link_downed", 3)
		n.ib1.Unregister()
		next()
		assert.ElementsMatch(t, []string{
			"rdma_health status=2 findings=2",
			"rdma_health,device=ib0 status=2 findings=1",
			"rdma_health,device=ib1 status=2 findings=1",
			"rdma_finding,blame=link,check=flaps,device=ib0,port=1 status=2 since=" + secondPoll +
				" message=the link went down 3 times in 24h, last between 2026-01-01 01:00:20 and 01:00:30 UTC (link_downs)" +
				" action=reseat or replace the cable, then run rdmastat check -forget",
			"rdma_finding,blame=host,check=answer,device=ib1 status=2 since=1767229240" +
				" message=is gone; it was last seen at 2026-01-01 01:00:20 UTC, on PCI 0000:11:00.0" +
				" action=read dmesg and lspci, and reseat the card; if it is to stay out, run rdmastat check -forget",
		}, next())

		n.pass(24 * time.Hour)
		assert.Subset(t, next(), []string{"rdma_health status=2 findings=1", "rdma_health,device=ib0 status=0 findings=0"})
	})
}

func TestSinceFollowsDevicesThatSwapNames(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		next := n.monitor(nil)
		next()
		n.count(n.ib0, "link_downed", 1)
		next()
		n.ib0.Rename("spare")
		n.ib1.Rename("ib0")
		n.ib0.Rename("ib1")
		assert.Len(t, polltest.Matching(next(), "check=flaps,device=ib1,port=1 status=1 since="+secondPoll), 1)

		n.ib0.Rename("spare")
		n.ib1.Rename("ib1")
		n.ib0.Rename("ib0")
		assert.Len(t, polltest.Matching(next(), "check=flaps,device=ib0,port=1 status=1 since="+secondPoll), 1)
	})
}

func TestAUsersTagsYieldToThoseOfAFinding(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		n.ib1.Unregister()
		next := n.monitor(map[string]string{"check": "daily", "since": "2019"})
		next()
		n.count(n.ib0, "link_downed", 1)
		assert.ElementsMatch(t, []string{
			"rdma_health,check=daily,since=2019 status=1 findings=1",
			"rdma_health,check=daily,device=ib0,since=2019 status=1 findings=1",
			"rdma_finding,blame=link,check=flaps,check_=daily,device=ib0,port=1,since_=2019 status=1 since=" + secondPoll +
				" message=the link went down between 2026-01-01 01:00:10 and 01:00:20 UTC (link_downs)" +
				" action=if nobody worked on the link, reseat the cable",
		}, next())
	})
}

func TestHealthCanBeOff(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		n.cfg.Enabled = false
		assert.Empty(t, n.monitor(nil)())
	})
}
