#!/bin/sh
# The body of "make test". Every stage runs even if an earlier one failed.
# shellcheck disable=SC2013,SC2046,SC2086 # lists of packages and targets are split on purpose
set -u
cd "$(dirname "$0")/.." || exit

RDMASTAT_BIN=$PWD/bin/rdmastat
RDMASTAT_SKIPS=$(mktemp)
export RDMASTAT_BIN RDMASTAT_SKIPS
trap 'rm -f "$RDMASTAT_SKIPS"' EXIT

failed=
# stage NAME ARGUMENT... runs go test. Results are never cached: they depend on programs that Go does not track.
stage() {
	name=$1
	shift
	echo "== $name"
	go test "$@" -count=1 -timeout=30m || failed="$failed$name; "
}

with_tests() { go list -e -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' "$@"; }

race=-race
if [ "$(go env CGO_ENABLED)" != 1 ] || ! command -v "$(go env CC)" >/dev/null; then
	race=
	echo "the race detector: it needs cgo and a C compiler" >>"$RDMASTAT_SKIPS"
fi
stage "unit tests" $race $(with_tests ./... | grep -v '/rdmastat/test/')

# A number of runs, since with a time limit go test now and then reports the deadline as a failure.
for found in $(grep -rEo --include='*_test.go' '^func Fuzz\w+' cmd internal pkg plugins | sed 's/:func /:/' | sort); do
	target=${found#*:}
	stage "$target" "./$(dirname "${found%:*}")" -run='^$' -fuzz="^$target\$" -fuzztime="${FUZZTIME:-10000x}" -fuzzminimizetime=20x
done

for module in $(scripts/modules.sh | sed 1d); do
	stage "module $module" -C "$module" ./...
done

stage "the built program, with real kernels and servers" $(with_tests ./test/...)

if [ -s "$RDMASTAT_SKIPS" ]; then
	echo "== skipped"
	sort -u "$RDMASTAT_SKIPS"
	[ "${CI:-}" != true ] || failed="${failed}skips, with CI=true; "
fi
if [ -n "$failed" ]; then
	echo "FAIL: ${failed%; }"
	exit 1
fi
