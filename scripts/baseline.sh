#!/bin/sh
# The body of "make baseline": keeps what a commit or tag promises, for test/release.
set -eu
cd "$(dirname "$0")/.."

release=${1:?name a tag or commit, as in: make baseline RELEASE=v1.0.0}
git rev-parse --quiet --verify "$release^{commit}" >/dev/null || {
	echo "baseline: this clone has no commit or tag $release" >&2
	exit 1
}
name=$(git describe --tags --exact-match "$release" 2>/dev/null || git rev-parse --short=7 "$release")
name=$(echo "$name" | tr / -)
kept=test/release/testdata/$name

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tree=$work/tree
fresh=$work/baseline
mkdir -p "$tree" "$fresh/recordings" "$fresh/configs" test/release/testdata

git archive "$release" | tar -x -C "$tree"
CGO_ENABLED=0 go build -C "$tree" -trimpath -buildvcs=false -o "$work/rdmastat" ./cmd/rdmastat

find "$tree" -path "$tree/test/release" -prune -o -name '*.rec' -exec cp {} "$fresh/recordings" \;
cp "$tree"/configs/*.toml "$fresh/configs"
cp "$tree/packaging/rdmastat.toml" "$fresh/configs/packaged.toml"
if [ -d "$tree/examples/outside" ]; then
	cp -R "$tree/examples/outside" "$fresh"
	rm "$fresh/outside/go.work" "$fresh/outside/README.md"
fi
# An older release may not know today's options, so a baseline that is made again keeps its own.
everything=$kept/everything.toml
[ -e "$everything" ] || everything=test/release/everything.toml
cp "$everything" "$fresh"

RDMASTAT_BIN=$work/rdmastat go test ./test/release -count=1 -capture "$fresh" -tree "$tree"
rm -rf "$kept"

# A file that another baseline already holds becomes a link to it.
(cd "$fresh" && find . -type f | cut -c3-) | while read -r file; do
	for other in test/release/testdata/*; do
		if [ ! -L "$other/$file" ] && cmp -s "$other/$file" "$fresh/$file"; then
			up=$(echo "$file" | sed 's|[^/][^/]*|..|g')
			ln -sf "$up/${other##*/}/$file" "$fresh/$file"
			break
		fi
	done
done
mv "$fresh" "$kept"
echo "wrote $kept"
