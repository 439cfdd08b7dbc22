//go:build linux

package main

import (
	"log"
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// The transports of drivers/infiniband/hw/usnic/usnic_abi.h.
const (
	transportCustom = 1
	transportUDP    = 2
)

// usnicTransport returns what usnic_verbs needs to make a queue pair with one flow.
func usnicTransport(flow string) []byte {
	switch transport, endpoint, _ := strings.Cut(flow, ":"); transport {
	case "custom":
		port, err := strconv.ParseUint(endpoint, 10, 16)
		check(err)
		return encode(nil, [2]uint32{transportCustom, uint32(port)})
	case "udp":
		local, err := netip.ParseAddrPort(endpoint)
		check(err)
		socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
		check(err)
		check(unix.Bind(socket, &unix.SockaddrInet4{Addr: local.Addr().As4(), Port: int(local.Port())}))
		return encode(nil, [2]uint32{transportUDP, uint32(socket)})
	}
	log.Fatalf("unknown flow %q", flow)
	return nil
}
