#!/bin/sh
# The body of "make test", or given "quick" of "make test-quick". Every stage runs even if an earlier one failed.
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

unit_packages() { with_tests ./... | grep -v '/rdmastat/test/'; }

quick() {
	stage "unit tests, and the built program on its own" ./test/release ./test/program $(unit_packages)
}

fuzz() {
	targets=$(grep -rEo --include='*_test.go' '^func Fuzz\w+' cmd internal pkg plugins | sed 's/:func /:/' | sort)
	[ -n "$targets" ] || failed="${failed}finding the fuzz targets; "
	# A number of runs, since with a time limit go test now and then reports the deadline as a failure.
	for found in $targets; do
		target=${found#*:}
		stage "$target" "./$(dirname "${found%:*}")" -run='^$' -fuzz="^$target\$" \
			-fuzztime="${FUZZTIME:-10000x}" -fuzzminimizetime=20x
	done
}

# Without -trimpath, the build reuses what the unit tests compiled. The tests that are left out
# measure memory, which the detector multiplies, or never run this build.
race_build() {
	RDMASTAT_BIN=$PWD/build/test/rdmastat-race
	if go build -race -o "$RDMASTAT_BIN" ./cmd/rdmastat; then
		stage "the program built with -race" ./test/shipping ./test/oncall ./test/prometheus ./test/program \
			-skip='^Test(MemoryStaysLevel.*|Volume|Version|AlertRules|Completion)$'
	else
		failed="${failed}building with -race; "
	fi
}

everything() {
	race=-race
	if [ "$(go env CGO_ENABLED)" != 1 ] || ! command -v "$(go env CC)" >/dev/null; then
		race=
		echo "the race detector: it needs cgo and a C compiler" >>"$RDMASTAT_SKIPS"
	fi
	export GORACE=atexit_sleep_ms=0 # a second for each package otherwise
	stage "unit tests" $race $(unit_packages)
	fuzz
	for module in $(scripts/modules.sh | sed 1d); do
		stage "module $module" -C "$module" ./...
	done
	# The longest go first, so that no core is idle at the end.
	stage "the built program, with real kernels and servers" \
		$(with_tests ./test/kernel ./test/dist ./test/oncall/kernel ./test/slurm ./test/...)
	[ -z "$race" ] || race_build
}

case ${1:-} in
"") everything ;;
quick) quick ;;
*) echo "usage: $0 [quick]" >&2 && exit 2 ;;
esac

if [ -s "$RDMASTAT_SKIPS" ]; then
	echo "== skipped"
	sort -u "$RDMASTAT_SKIPS"
	[ "${CI:-}" != true ] || failed="${failed}skips, with CI=true; "
fi
if [ -n "$failed" ]; then
	echo "FAIL: ${failed%; }"
	exit 1
fi
