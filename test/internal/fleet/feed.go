//go:build linux

package fleet

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/servers"
)

// Pages returns what /metrics serves after each of the first polls of any recording.
func Pages(t testing.TB, configPath, recordingPath string, count int) []string {
	t.Helper()
	pages, err := fetchPages(t.Context(), configPath, recordingPath, servers.FreeAddress(t), count)
	require.NoError(t, err)
	return pages
}

// Feed stores an instance's pages as if they had been scraped one step apart.
func Feed(t testing.TB, server *servers.Prometheus, instance string, pages []string, first time.Time, step time.Duration) {
	t.Helper()
	all := map[string]*series{}
	for i, page := range pages {
		require.NoError(t, ingest(all, page, first.Add(time.Duration(i)*step)))
	}
	for _, s := range all {
		s.labels["job"], s.labels["instance"] = Job, instance
	}
	require.NoError(t, remoteWrite(server.URL, slices.Collect(maps.Values(all)), strings.NewReplacer()))
}
