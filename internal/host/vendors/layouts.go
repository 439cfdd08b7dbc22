package vendors

import "regexp"

// HasPlanes reports whether a driver can add an SMI device to a card's function, with a port for
// each plane of the card's one link.
func HasPlanes(driver string) bool { return driver == "mlx5" }

// uplinkName is what devlink calls a physical port. Representors are pf0vf1, c1pf0 and the like.
var uplinkName = regexp.MustCompile(`^p\d+(s\d+)?$`)

// IsUplink reports whether a netdev's phys_port_name is that of a physical port.
func IsUplink(physPortName string) bool { return uplinkName.MatchString(physPortName) }

// CountsWaiting reports whether a standard counter tells of congestion alone. It fills up on any busy fabric.
func CountsWaiting(counter string) bool { return counter == "port_xmit_wait" }
