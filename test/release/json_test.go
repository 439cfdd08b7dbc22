//go:build linux

package release

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/test/internal/rig"
)

func TestJSONKeepsItsKeysAndTypes(t *testing.T) {
	forEachRelease(t, func(t *testing.T, b baseline) {
		today := facts{}
		for subject, args := range map[string][]string{
			"check":               {"check", "-json", "-replay", b.path("recordings/synthetic.rec")},
			"check without input": {"check", "-json", "-replay", b.path("missing.rec")},
			"first point":         {"-format", "json", "-once", "-replay", b.path("recordings/rxe.rec")},
		} {
			p := rig.Command(t, "", args...).Start()
			p.Wait() // the verdict may change
			var object map[string]any
			require.NoError(t, json.NewDecoder(strings.NewReader(p.Stdout())).Decode(&object), subject)
			for key, value := range object {
				today.add(subject, fmt.Sprintf("%s=%s", key, jsonType(value)))
			}
			findings, _ := object["findings"].([]any)
			for _, finding := range findings {
				require.IsType(t, object, finding)
				for key, value := range finding.(map[string]any) {
					today.add(subject+", finding", fmt.Sprintf("%s=%s", key, jsonType(value)))
				}
			}
		}
		b.hold(t, "json.txt", today)
	})
}

func jsonType(value any) string {
	switch value.(type) {
	case map[string]any:
		return "object"
	case []any:
		return "array"
	case float64:
		return "number"
	default:
		return fmt.Sprintf("%T", value)
	}
}
