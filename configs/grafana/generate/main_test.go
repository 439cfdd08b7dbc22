package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSavedDashboardIsCurrent(t *testing.T) {
	saved, err := os.ReadFile("../rdmastat.json")
	require.NoError(t, err)
	var fresh strings.Builder
	require.NoError(t, write(&fresh))
	require.Equal(t, fresh.String(), string(saved), `run "make dashboard"`)
}
