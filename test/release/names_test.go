//go:build linux

package release

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/rdmastat/rdmastat/test/internal/rig"
)

// noDevices reads nothing but the empty sysfs that the rig gives.
const noDevices = "[[inputs.rdmastat]]\nbackends = ['sysfs']\n"

func TestRecordingsGiveTheirNamesAndTypes(t *testing.T) {
	forEachRelease(t, func(t *testing.T, b baseline) {
		today := facts{}
		for _, recording := range b.recordings(t) {
			for label, config := range map[string]string{"default": "", "everything": b.read(t, "everything.toml")} {
				points := rig.Parse(t, rig.Run(t, 0, config, "-replay", recording).Stdout())
				source := filepath.Base(recording) + " " + label
				today.add(source+" polls", strconv.Itoa(len(rig.Times(points))))
				today.addNames(source, points)
				if filepath.Base(recording) == "synthetic.rec" {
					points = rig.Parse(t, rig.Run(t, 0, config, "-replay", withNativeAER(t)).Stdout())
					today.addNames(source, slices.DeleteFunc(points, func(p rig.Point) bool { return p.Name != "rdma_pcie" }))
				}
			}
		}
		// The program reports on its outputs only when it is live.
		db := startDatabase(t)
		rig.Run(t, 0, noDevices+db.outputV1(), "-once")
		today.addNames("live", rig.Parse(t, db.take(writeV1)))
		b.hold(t, "names.txt", today)
	})
}

func (f facts) addNames(source string, points []rig.Point) {
	for _, p := range points {
		for key := range p.Tags {
			f.add(source+" "+p.Name+" tag", key)
		}
		for key, value := range p.Fields {
			f.add(fmt.Sprintf("%s %s %T", source, p.Name, value), key)
		}
	}
}
