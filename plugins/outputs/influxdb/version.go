package influxdb

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/rdmastat/rdmastat/internal/host/text"
)

// outputNames has the output for each major version of InfluxDB.
var outputNames = map[int]string{1: "influxdb", 2: "influxdb_v2", 3: "influxdb_v3"}

// versionNumber matches the start of headers such as "1.6.7~rc0" and "v2.7.12".
var versionNumber = text.Pattern(`^v?(([1-3])\.\d{1,4}(?:\.\d{1,4})?)`)

// server returns the version of InfluxDB that gave a reply. The major version is 0 if it is not known.
func (r reply) server() (version string, major int) {
	if match := versionNumber().FindStringSubmatch(r.version); match != nil {
		major, _ = strconv.Atoi(match[2])
		return match[1], major
	}
	// InfluxDB 3 sends its version only on /ping, and that too needs a token.
	if r.status == http.StatusUnauthorized && r.message == "the request was not authenticated" {
		return "3", 3
	}
	return "", 0
}

// withVersion names the output to use if the server is of a version that this output is not for.
func (a api) withVersion(r reply, remedy string) string {
	version, major := r.server()
	if major == 0 || slices.Contains(a.majors, major) {
		return remedy
	}
	other := fmt.Sprintf("the server is InfluxDB %s, so use [[outputs.%s]] in place of [[outputs.%s]]",
		version, outputNames[major], outputNames[a.majors[0]])
	if r.explained {
		// The server has a compatible API, which the user may have chosen on purpose.
		return other + ", or " + remedy
	}
	return other
}
