//go:build linux

package guest

import "testing"

// Cable joins two Soft-RoCE devices: ra, on the netdev va, and rb, on vb at [FarAddress].
type Cable struct{}

// FarAddress is that of rb.
const FarAddress = "192.0.2.2"

const farMAC = "02:00:00:00:00:0b"

// Both addresses are local, so the rules send the packets over the cable and not through lo.
const pairScript = `
for dev in all default; do
	echo 1 >/proc/sys/net/ipv4/conf/$dev/accept_local
	echo 0 >/proc/sys/net/ipv4/conf/$dev/rp_filter
done
ip -batch - <<END
link add va address 02:00:00:00:00:0a type veth peer name vb address ` + farMAC + `
addr add 192.0.2.1/24 dev va
addr add 192.0.2.2/24 dev vb
link set va up
link set vb up
rule add pref 100 lookup local
rule del pref 0
route add 192.0.2.2 dev va table 11
route add 192.0.2.1 dev vb table 12
rule add pref 10 iif lo from 192.0.2.1 to 192.0.2.2 lookup 11
rule add pref 11 iif lo from 192.0.2.2 to 192.0.2.1 lookup 12
neigh replace 192.0.2.2 lladdr ` + farMAC + ` dev va nud permanent
neigh replace 192.0.2.1 lladdr 02:00:00:00:00:0a dev vb nud permanent
END
rdma link add ra type rxe netdev va
rdma link add rb type rxe netdev vb
`

// RXEPair makes a cable and its devices, which are gone when the test ends.
func RXEPair(t testing.TB) Cable {
	t.Helper()
	Kernel(t)
	t.Cleanup(func() {
		removeDevices(t)
		Shell(t, "printf 'rule %s\n' 'add pref 0 lookup local' 'del pref 10' 'del pref 11' 'del pref 100' | ip -batch -")
	})
	Shell(t, pairScript)
	return Cable{}
}

// Lose has the cable lose all that is sent to rb, while both links stay up.
func (Cable) Lose(t testing.TB) { Run(t, "ip link set vb address 02:00:00:00:00:99") }

// Mend undoes Lose.
func (Cable) Mend(t testing.TB) { Run(t, "ip link set vb address "+farMAC) }

// Flap takes the link from both ends for a while. The way back from rb is then lost.
func (Cable) Flap(t testing.TB, meanwhile func()) {
	Run(t, "ip link set vb down")
	meanwhile()
	Run(t, "ip link set vb up")
}
