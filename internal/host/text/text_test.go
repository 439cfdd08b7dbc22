package text_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/host/text"
)

func TestPrintable(t *testing.T) {
	for raw, want := range map[string]string{
		"train 0":        "train 0",
		"訓練":             "訓練",
		"\x1b[2J\a\n":    "%1B[2J%07%0A",
		"\u009b31m":      "%C2%9B31m",
		"a\u202eb\u200b": "a%E2%80%AEb%E2%80%8B",
		"\xff":           "%FF",
	} {
		assert.Equal(t, want, text.Printable(raw))
	}
}

func TestCompareNames(t *testing.T) {
	want := []string{"", "mlx5_", "mlx5_2", "mlx5_2/1", "mlx5_2/10", "mlx5_9", "mlx5_10", "mlx5_100", "mlx5_bond_0", "rxe0"}
	for i, a := range want {
		assert.Zero(t, text.CompareNames(a, a))
		for _, b := range want[i+1:] {
			assert.Negative(t, text.CompareNames(a, b), "%q before %q", a, b)
			assert.Positive(t, text.CompareNames(b, a), "%q after %q", b, a)
		}
	}
}
