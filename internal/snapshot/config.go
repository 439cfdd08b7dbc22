package snapshot

import (
	"maps"
	"time"

	"github.com/rdmastat/rdmastat/pkg/collector"
)

// Unabridged undoes the settings that only keep a database small, so that a snapshot has rates,
// the usual ethtool counters and each process on its own. What says that something must not be
// read (the backends, the filters and owners = false) stays. An ownersInterval of 0 turns dumps off.
func Unabridged(cfg collector.Config, ownersInterval time.Duration) collector.Config {
	cfg.Rates = true
	tables := map[string]map[string]any{}
	maps.Copy(tables, cfg.Backend)
	delete(tables, "ethtool")
	tables["nldev"] = map[string]any{
		"owners":          ownersInterval > 0 && cfg.Backend["nldev"]["owners"] != false,
		"owners_interval": max(ownersInterval, time.Second).String(),
		"owner_tags":      []any{"comm", "pid", "username", "job_id", "pod_name", "pod_namespace"},
	}
	cfg.Backend = tables
	return cfg
}
