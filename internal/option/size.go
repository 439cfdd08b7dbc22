package option

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Size is a number of bytes, written bare or with a unit: "500MB", "1.5GiB".
type Size int64

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Size) UnmarshalText(text []byte) error {
	lower := strings.ToLower(strings.TrimSpace(string(text)))
	number := strings.TrimRight(lower, "kmgtib")
	unit := map[string]float64{
		"": 1, "b": 1,
		"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
		"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
	}[lower[len(number):]]
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || unit == 0 || math.IsNaN(n) || math.Abs(n*unit) >= math.MaxInt64 {
		return fmt.Errorf(`%.64q is not a size; write one such as "256MiB" or "1GB"`, text)
	}
	*s = Size(n * unit)
	return nil
}
