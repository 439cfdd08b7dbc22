package cli

import "runtime/debug"

// version is set by the linker in a release.
var version string

// versionText falls back on what the go command stamped in: the module's version after
// "go install", or one made from the commit after "go build" in a checkout.
func versionText() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(unknown version)"
}
