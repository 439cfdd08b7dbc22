// Package demo holds the recordings that are built into the program.
package demo

import _ "embed"

//go:embed rxe.rec
var recording []byte

// Recording returns a recording of a real kernel's Soft-RoCE devices, with traffic flowing and
// jobs and pods holding resources. "make demo-recording" makes it anew. The caller must not
// change the bytes.
func Recording() []byte { return recording }
