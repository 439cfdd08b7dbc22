//go:build !linux

package buffer

import "go.etcd.io/bbolt"

func releasePages(*bbolt.DB, int64) {}
