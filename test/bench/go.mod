module github.com/rdmastat/rdmastat/test/bench

go 1.26.0

require (
	github.com/Mellanox/rdmamap v1.1.0 // indirect
	github.com/influxdata/telegraf v1.37.2
	github.com/prometheus/procfs v0.19.2
	github.com/stretchr/testify v1.11.1
	github.com/vishvananda/netlink v1.3.1 // indirect
	github.com/vishvananda/netns v0.0.5 // indirect
	golang.org/x/sys v0.40.0
)
