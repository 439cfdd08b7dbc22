// Package outputs defines what the standalone agent writes its polls to.
//
// An output is a package that calls [Register] or [RegisterSender] from init. It has a configuration
// with toml tags (and a SetDefaults method if it has defaults) and a constructor. That
// checks the configuration and reads the certificates and credentials that it names, but holds
// nothing open; its errors begin with the key at fault, and [errors.Join] gives several. The agent
// itself handles alias and the filters, such as namepass, and refuses unknown keys.
package outputs

import (
	"context"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Output is a destination for polls. No two of its methods are called at the same time.
type Output interface {
	// Open takes hold of what the output needs, such as a file or a listening socket.
	// It may be called again after Close: a reload closes the old outputs, opens the new
	// ones, and goes back to the old ones if that fails.
	Open() error
	// Write takes one poll, which it may keep. It does not wait for the network.
	Write(batch metric.Batch) error
	// Close finishes what is pending, for as long as ctx allows, and undoes Open.
	Close(ctx context.Context) error
	// Check tries the destination without writing a point. It needs no Open, and leaves
	// undisturbed a running agent that has the same configuration. Give several failures with
	// [errors.Join], and a remedy with [RemedyError].
	Check(ctx context.Context) error
}
