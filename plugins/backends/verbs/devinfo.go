package verbs

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

const program = "ibv_devinfo"

// arguments asks for one port only, since each costs a query and a card can have hundreds.
func arguments(device string) []string {
	return []string{"--verbose", "--ib-port=1", "--ib-dev=" + device}
}

// parseLimits reads what the program printed about the device with the given node GUID, if that is known.
func parseLimits(output, guid string) (fields []metric.Field, err error) {
	values := map[string]string{}
	for line := range strings.Lines(output) {
		if key, value, ok := strings.Cut(line, ":"); ok && strings.HasSuffix(line, "\n") {
			values[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	for _, f := range limitFields {
		// A maximum from 2^31 up is printed as negative.
		if n, err := strconv.ParseUint(values["max_"+f.Key()], 10, 32); err == nil {
			fields = append(fields, f.Of(int64(n)))
		}
	}
	switch {
	case len(fields) == 0:
		return nil, errors.New("it printed no maximum")
	case guid != "" && values["node_guid"] != guid:
		// The name has passed to another device, or host_sys is another host's.
		return nil, fmt.Errorf("it describes the device with the node GUID %.32q, and not %s", values["node_guid"], guid)
	}
	return fields, nil
}
