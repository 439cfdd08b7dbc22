package schema

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

const (
	maxUserTags   = 256
	maxUserTagLen = 256
)

// CheckUserTags checks one table of a user's tags. Each of its errors begins with the tag's name.
func CheckUserTags(tags map[string]string) error {
	keys := slices.Sorted(maps.Keys(tags))
	if len(keys) > maxUserTags {
		return fmt.Errorf("%.32s: a table may have %d tags, and this one has %d; remove some",
			keys[maxUserTags], maxUserTags, len(keys))
	}
	var errs []error
	for _, key := range keys {
		errs = append(errs, checkUserTag(key, tags[key]))
	}
	return errors.Join(errs...)
}

func checkUserTag(key, value string) error {
	switch {
	case len(key) > maxUserTagLen || len(value) > maxUserTagLen:
		return fmt.Errorf("%.32s: a tag's name and value may each have %d bytes; shorten it", key, maxUserTagLen)
	case IsCommonTag(key):
		return fmt.Errorf("%s: rdmastat has a tag of that name on the points of devices; "+
			"rename it, say to %q", key, "site_"+key)
	case key == "time" || strings.HasPrefix(key, "_"):
		return fmt.Errorf(`%s: InfluxDB reserves "time" and names that begin with "_"; rename it`, key)
	case key == "" || key != metric.Clean(key):
		return fmt.Errorf("%q: a tag's name must be printable text; rename it", key)
	default:
		return nil
	}
}
