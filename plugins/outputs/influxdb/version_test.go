package influxdb

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/plugins/outputs"
)

// The answers follow the sources of InfluxDB 1.11.8, 2.7.12 and 3 Core. test/shipping has a real 1.x.
func TestAnotherMajorVersion(t *testing.T) {
	const version = "X-Influxdb-Version"
	var (
		v1Login = answer(401, `{"error":"unable to parse authentication credentials"}`, version, "1.11.8")
		v2Login = answer(401, `{"code":"unauthorized","message":"Unauthorized"}`, version, "v2.7.12")
		v2Page  = answer(200, "<!doctype html>", "Content-Type", "text/html; charset=utf-8", version, "v2.7.12")
		v3Login = answer(401, `{"error": "the request was not authenticated"}`)
	)
	asV1 := func(t *testing.T, url string) outputs.Sender { return mustBuild(t, v1(url)) }
	asV2 := func(t *testing.T, url string) outputs.Sender { return mustBuild(t, v2(url)) }
	asV3 := func(t *testing.T, url string) outputs.Sender { return mustBuild(t, v3(url)) }
	for name, c := range map[string]struct {
		output func(*testing.T, string) outputs.Sender
		answer http.HandlerFunc
		remedy string
	}{
		"1 on 2": {asV1, v2Login, `^the server is InfluxDB 2.7.12, so use \[\[outputs.influxdb_v2]] in place of \[\[outputs.influxdb]], or check username`},
		"1 on 3": {asV1, v3Login, `^the server is InfluxDB 3, so use \[\[outputs.influxdb_v3]] in place of \[\[outputs.influxdb]], or check username`},
		"2 on 1": {asV2, v1Login, `^the server is InfluxDB 1.11.8, so use \[\[outputs.influxdb]] in place of \[\[outputs.influxdb_v2]], or check the token`},
		"3 on 2": {asV3, v2Page, `^the server is InfluxDB 2.7.12, so use \[\[outputs.influxdb_v2]] in place of \[\[outputs.influxdb_v3]]$`},

		"1 on 1":       {asV1, v1Login, "^check username"},
		"2 on 2":       {asV2, v2Login, "^check the token"},
		"2 on 3":       {asV2, v3Login, "^check the token"},
		"3 on 3":       {asV3, v3Login, "^check the token"},
		"no number":    {asV1, answer(401, "", version, "dev"), "^check username"},
		"a later one":  {asV1, answer(401, "", version, "21.0.1"), "^check username"},
		"a proxy's no": {asV1, answer(407, "", version, "2.7.12"), "^check the user and password in http_proxy"},
	} {
		t.Run(name, func(t *testing.T) {
			s := c.output(t, serve(t, c.answer).URL)
			for _, err := range []error{s.Send(t.Context(), []byte(line)), s.Check(t.Context())} {
				var (
					failure *outputs.UnavailableError
					remedy  *outputs.RemedyError
				)
				require.ErrorAs(t, err, &failure, "the points are kept")
				require.ErrorAs(t, err, &remedy)
				assert.Regexp(t, c.remedy, remedy.Remedy)
			}
		})
	}
}

func TestACompatibleAPIOfAnotherVersionIsUsed(t *testing.T) {
	assert.NoError(t, send(t, v2(serve(t, answer(204, "", "X-Influxdb-Version", "1.11.8")).URL)))
}
