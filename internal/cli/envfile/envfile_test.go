package envfile

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The service's test in test/dist gives the same file to systemd.
func TestSpellings(t *testing.T) {
	variables, err := Read("testdata/spellings.env")
	require.NoError(t, err)
	assert.Equal(t, map[string]string{
		"BARE":      `a==b # and "more" $HOME`,
		"SPACED":    "in between",
		"EMPTY":     "",
		"SINGLE":    `a \n $b "c"`,
		"DOUBLE":    `a " \ $ \n 'b' `,
		"PARTS":     "abc",
		"LINES":     "a\nb",
		"JOINED":    `ab c\`,
		"TWICE":     "2",
		"CRLF":      "a",
		"CRLF_BARE": "b",
	}, variables)
}

func TestEndlessFileIsRefused(t *testing.T) {
	_, err := Read("/dev/zero")
	assert.ErrorContains(t, err, "larger than 1 MiB")
}
