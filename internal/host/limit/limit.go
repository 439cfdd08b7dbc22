// Package limit has the bounds on input that a live host and a replay share.
package limit

const (
	// FileSize is the most that a host reads of a file.
	FileSize = 64 << 10
	// OutputSize is the most that a program may print.
	OutputSize = 256 << 10
)
