package influxdb

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/plugins/outputs"
)

func refusalOf(t *testing.T, lines string, status int, body string) *outputs.RefusedError {
	t.Helper()
	err := mustBuild(t, v2(serve(t, answer(status, body)).URL)).Send(t.Context(), []byte(lines))
	var refusal *outputs.RefusedError
	require.ErrorAs(t, err, &refusal)
	return refusal
}

func TestWhatARefusalSaysOfTheLines(t *testing.T) {
	const (
		lines    = "a v=1i 1\nb v=1i 1\nc v=1i 1\n"
		tooWide  = "Update to schema would exceed number of columns per table limit of 500 columns"
		cloudTop = `{"code":"invalid","line":2,"message":"`
	)
	for name, c := range map[string]struct {
		body, reason string
		lost         int
		schema       bool
	}{
		"3 lists the lines": {
			`{"error":"partial write of line protocol occurred","data":[` +
				`{"original_line":"b v=1i 1","line_number":2,"error_message":"` + tooWide + `"},` +
				`{"original_line":"c v=1i 1","line_number":3,"error_message":"` + tooWide + `"}]}`,
			"occurred: " + tooWide + "; narrow b and c with", 2, true,
		},
		"3 lists lines that were never sent": {
			`{"error":"partial write of line protocol occurred","data":[{"line_number":9,"error_message":"x"}]}`, "x", 0, false,
		},
		"3 on the path of 1.x stores nothing": {
			`{"error":"line protocol parsing error","data":{"line_number":2,"error_message":"` + tooWide + `"}}`,
			"500 columns; narrow b with", 0, true,
		},
		"3 on the path of 2.x stores nothing": {
			`{"code":"invalid","message":"write buffer error: line protocol parse failed: invalid column type for column 'v'"}`,
			"invalid column type", 0, true,
		},
		"Cloud stores the rest": {
			cloudTop + `partial write has occurred, errors encountered on line(s): line 2: bad; line 3: bad"}`, "line 2", 2, false,
		},
		"Cloud stores nothing": {
			cloudTop + `no data written, errors encountered on line(s): line 2: bad"}`, "line 2", 0, false,
		},
		"Cloud names every line": {
			cloudTop + `no data written, errors encountered on line(s): line 1: old; line 2: old; line 3: old"}`, "old", 3, false,
		},
		"Cloud's column limit": {
			cloudTop + "couldn't create columns in table `b`; table contains 199 existing columns, " +
				`applying this write would result in 201 columns, limit is 200"}`,
			"limit is 200; narrow", 0, true,
		},
		"Cloud counts what it stored": {
			`{"code":"invalid","message":"partial write error (2 written): unable to parse 'b v=1i 1'"}`, "2 written", 1, false,
		},
		"2.x names the database after the count": {
			`{"message":"failure writing points to database: partial write: old dropped=2 for database: 7a"}`, "old", 2, false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			refusal := refusalOf(t, lines, 400, c.body)
			assert.Contains(t, refusal.Reason, c.reason)
			assert.Equal(t, c.lost, refusal.Lost)
			assert.Equal(t, c.schema, refusal.Schema)
		})
	}
}

func TestAListOfAWholeBatchIsRead(t *testing.T) {
	var entries []string
	for n := 2; n <= 5000; n++ {
		entries = append(entries, fmt.Sprintf(`{"original_line":%q,"line_number":%d,"error_message":"invalid column type"}`, line, n))
	}
	body := `{"error":"partial write of line protocol occurred","data":[` + strings.Join(entries, ",") + "]}"
	refusal := refusalOf(t, strings.Repeat(line, 5000), 400, body)
	assert.Equal(t, 4999, refusal.Lost)
	assert.Less(t, len(refusal.Reason), 200)
}

func TestServersThatRunOutOfTimeAskForLess(t *testing.T) {
	for status, body := range map[int]string{408: "", 500: `{"error":"timeout"}`, 504: "upstream"} {
		assert.ErrorAs(t, send(t, v1(serve(t, answer(status, body)).URL)), new(timeoutError), status)
	}
	assert.NotErrorAs(t, send(t, v1(serve(t, answer(503, "")).URL)), new(timeoutError))
}

func TestHintedHandoffIsAWriteTaken(t *testing.T) {
	assert.NoError(t, send(t, v1(serve(t, answer(500, `{"error":"write failed: hinted handoff queue not empty"}`)).URL)))
}
