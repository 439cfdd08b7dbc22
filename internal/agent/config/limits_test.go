package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestPastEachLimitThereIsOneShortError(t *testing.T) {
	const input = "[[inputs.rdmastat]]\n"
	t.Setenv("DEEP", strings.Repeat("[", 100))
	for _, c := range [][2]string{
		{"a = " + strings.Repeat("{a.a.a.a = ", 10), "nests more than 32 deep"},
		{"[" + strings.Repeat("a.", 20) + "a]\n" + strings.Repeat("a.", 20) + "a = 1", "line 2: nests more than 32 deep"},
		{"a = ${DEEP}", "nests more than 32 deep"},
		{"[" + strings.Repeat("a", 2000) + "]", "more than 1024 bytes"},
		{"[agent]\n'" + strings.Repeat("a", 2000) + "' = 1", "more than 1024 bytes"},
		{numbered("k%d = 1\n", 20001), "line 20001: exceeds the limit of 20000 keys"},
		{"a = [" + strings.Repeat("{},", 20000) + "]", "limit of 20000 keys"},
		{"[global_tags]\n" + numbered("k%d = 'v'\n", 257), "may have 256 tags"},
		{strings.Repeat("[[outputs.file]]\n", 257), "outputs: there are more than 256"},
		{"[[outputs.file]]\nfiles = [" + numbered("'f%d',", 257) + "]", "files: there are more than 256"},
		{input + "device_include = ['" + strings.Repeat("{a,b}", 14) + "']", "more than 10000 patterns"},
		{input + "device_include = ['" + strings.Repeat("[{]{a,b}", 200) + "']", "more than 10000 patterns"},
		{input + "device_include = [" + numbered("'d%d',", 10001) + "]", "more than 10000 patterns"},
		{input + "device_include = ['" + strings.Repeat("*_", 3000) + "']", "more than 4096 bytes"},
		{input + "timeout = '" + strings.Repeat("1", 100000) + "x'", "is not a duration"},
	} {
		got := messages(t, c[0])
		require.Len(t, got, 1, c[1])
		assert.Contains(t, got[0], c[1])
		assert.Less(t, len(got[0]), 500, c[1])
	}
}

func TestALargeFleetsFileIsWithinTheLimits(t *testing.T) {
	text := "[global_tags]\n" + numbered("k%d = '"+strings.Repeat("v", 256)+"'\n", 256) +
		"[[inputs.rdmastat]]\ncounter_exclude = [" + numbered("'rx%d_{bytes,packets}', ", 5000) + "]\n" +
		numbered("[[inputs.rdmastat.device]]\nmatch = ['mlx5_%d']\nstatic_tags = { rail = '0', fabric = 'a.b' }\n", 2048)
	assert.Empty(t, messages(t, text))
}

func TestTheNumberOfErrorsIsBounded(t *testing.T) {
	got := messages(t, numbered("k%d = 1\n", 5000))
	require.Len(t, got, 101)
	assert.Equal(t, "has more errors than these 100", got[100])
}
