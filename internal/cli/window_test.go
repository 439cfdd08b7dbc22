package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWindowFlags(t *testing.T) {
	now := time.Date(2026, 12, 30, 9, 0, 0, 0, time.Local)
	for _, tc := range []struct{ since, until, want string }{
		{"02:14", "2:30:05", "30 02:14:00 30 02:30:05"},
		{"23:50", "00:10", "29 23:50:00 30 00:10:00"},
		{"08:50", "09:10", "30 08:50:00 30 09:00:00"},
		{"2026-12-28 02:00", "02:30", "28 02:00:00 28 02:30:00"},
		{"02:00", "2026-12-28T02:30", "28 02:00:00 28 02:30:00"},
		{"2d", "90m", "28 09:00:00 30 07:30:00"},
		{"2026-12-29", now.UTC().Format(time.RFC3339), "29 00:00:00 30 09:00:00"},
		{"2am", "2:30 AM", "30 02:00:00 30 02:30:00"},
		{"11:50pm", "12am", "29 23:50:00 30 00:00:00"},
		{"yesterday 02:00", "02:30", "29 02:00:00 29 02:30:00"},
		{"Yesterday", "today", "29 00:00:00 30 00:00:00"},
		{"2 days ago", "1 hour ago", "28 09:00:00 30 08:00:00"},
		{"30min", "now", "30 08:30:00 30 09:00:00"},
		{now.Add(-time.Hour).Format("2006-01-02 15:04:05 MST"), "1m", "30 08:00:00 30 08:59:00"},
		{now.Add(-time.Hour).UTC().Format("2006-01-02 15:04 MST"), "1m", "30 08:00:00 30 08:59:00"},
		{"1h", "2h", "-since must be before -until"},
		{"2027-01-01", "", "-since is in the future"},
	} {
		since, until, err := (&windowFlags{tc.since, tc.until}).resolve(now)
		got := since.Local().Format("02 15:04:05 ") + until.Local().Format("02 15:04:05")
		if err != nil {
			got = err.Error()
		}
		assert.Equal(t, tc.want, got)
	}
	for _, wrong := range []string{"", "0214", "0", "25:00", "13pm", "yesterday noon", "5 ago", "1 month ago", "1M", "2026-12-30 02:14 XYZ"} {
		_, _, err := parseTime(wrong, now)
		assert.ErrorContains(t, err, "is not a time", wrong)
	}
}
