package usnic

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

func FuzzFlow(f *testing.F) {
	f.Add([]byte("QP Grp ID: 5000 Transport: IPv4 UDP Proto:17 Addr:10.0.0.1 Port:5000 Rx Bytes: 512\n"))
	f.Add([]byte("QP Grp ID: 7 Transport: roce custom Port_Num:7\n"))
	f.Add([]byte("QPN: 7 State: (RTS) PID: 1 VF Idx: 0 WQ[0]\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		parseBuildInfo(text)
		summary, _ := parseSummary(text)
		parsed, _ := parseFlow("1", text)
		seen := map[string]bool{}
		for _, field := range append(parsed.fields, summary...) {
			require.Regexp(t, `^[a-z0-9_]+$`, field.Key)
			require.False(t, seen[field.Key], "%s twice", field.Key)
			require.Equal(t, field.Key == "local_address" || field.Key == "state", field.Type() == metric.TextType)
			seen[field.Key] = true
		}
	})
}
