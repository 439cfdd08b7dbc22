package simulator

import "math"

// What every cluster has, whatever happens to the job. Rates are for each port or node.
const (
	// A link goes down for a few seconds, which a job survives.
	flapsAnHour = 1.0 / 10_000
	// A link flapped before the window, and health still warns of it.
	oldFlaps = 1.0 / 2000
	// A link has errors of one to ten times health's limit, or steadily of more than a hundred times.
	weakLinks, badLinks = 1.0 / 500, 1.0 / 10_000
	// A link runs at half its rate.
	slowLinks = 1.0 / 10_000
	// A port loses a burst of packets, or a storage port one of its file servers.
	lossBursts, lostServers = 1.0 / 200, 1.0 / 200
	restarts                = 1.0 / 100
	// A node has other firmware, outside a roll-out.
	oddFirmware = 1.0 / 1000
	// Some nodes cannot be asked in so many incidents.
	someMissing = 0.3
)

// addNoise takes whether the job has lived. It is then asked about for its speed, and so where nothing is
// planted, nothing may slow it.
func (c *Cluster) addNoise(lived bool) {
	healthy := lived && c.Cause == Nothing
	rollOut := c.chance(0.2)
	for range c.random.IntN(3) {
		from := c.between(0, c.window)
		if rest := (period{from, from + c.between(10, 150)}); rest.to < c.job.stop-20 {
			c.job.rests = append(c.job.rests, rest)
		}
	}
	for _, h := range c.hosts {
		h.skew = c.skew()
		if rollOut && h.index < len(c.hosts)/3 || !healthy && c.chance(oddFirmware) {
			h.firmware = "28.44.1036"
		}
		if from := c.between(0, c.window); c.chance(restarts) && h.down.to == 0 {
			h.restart = period{from, from + c.between(1, 15)}
		}
		for rail := range h.ports {
			c.addPortNoise(&h.ports[rail], rail == Rails, healthy)
		}
	}
	if c.chance(someMissing) {
		for range 1 + c.random.IntN(3) {
			if c.chance(0.25) {
				c.lose(c.anyHost(), "no answer within 30s", true)
			} else {
				c.lose(c.anyHost(), "its rdmastat is too old to keep a history", false)
			}
		}
	}
}

// skew is small under NTP, which is broken on one node in a hundred.
func (c *Cluster) skew() float64 {
	most := 0.05
	if luck := c.random.Float64(); luck < 0.01 {
		most = 120
	} else if luck < 0.1 {
		most = 3
	}
	return c.between(-most, most)
}

func (c *Cluster) addPortNoise(p *port, storage, healthy bool) {
	all := c.window + lead
	if at := c.between(0, c.window); p.downs == nil && c.chance(flapsAnHour*c.window/3600) &&
		(storage || !healthy || c.job.stop < never) {
		p.downs = []period{{at, at + c.between(0.2, 0.8)*8*min(c.job.timeout, 4)}}
		p.count(timeouts, at, p.downs[0].to, 8)
	}
	if p.downs == nil && c.chance(oldFlaps) {
		p.downs = []period{{-lead / 2, -lead/2 + 5}}
	}
	if c.chance(weakLinks) {
		p.count(symbolErrors, -lead, c.window, math.Pow(10, c.between(-14, -13))*p.rate*all)
	}
	if c.chance(badLinks) && !healthy {
		p.count(symbolErrors, -lead, c.window, math.Pow(10, c.between(-12, -11))*p.rate*all)
	}
	if c.chance(slowLinks) && !healthy {
		p.rate, p.slowed = p.rate/2, true
	}
	if at := c.between(0, c.window); c.chance(lossBursts) && (storage || c.job.sends(period{at, at + 10})) {
		p.count(timeouts, at, at+c.between(1, 10), c.between(1, 300))
	}
	if at := c.between(0, c.window); storage && c.chance(lostServers) {
		p.count(timeouts, at, at+30, 7)
		p.count(retriesExceeded, at+34, 0, 1)
		p.count(completionErrors, at+34, 0, 1)
	}
}
