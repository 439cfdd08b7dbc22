package snapshot

import (
	"maps"
	"time"

	"github.com/rdmastat/rdmastat/pkg/collector"
)

// Unabridged undoes the settings that only keep a database small, so that a snapshot has rates,
// the usual ethtool counters and each process on its own. What says that something must not be
// read (the backends and the filters) stays.
func Unabridged(cfg collector.Config, ownersInterval time.Duration) collector.Config {
	cfg.Rates = true
	tables := map[string]map[string]any{}
	maps.Copy(tables, cfg.Backend)
	delete(tables, "ethtool")
	tables["nldev"] = map[string]any{
		"owners_interval": ownersInterval.String(),
		"owner_tags":      []any{"comm", "pid", "username", "job_id", "pod_name", "pod_namespace"},
	}
	cfg.Backend = tables
	return cfg
}
