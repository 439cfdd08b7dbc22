#!/bin/sh
# build.sh KERNEL_DIR
#
# Builds the modules for a kernel that "make setup" unpacked, and prints the folder that holds
# them. That is named for the sources, so they are built once. Load them only in the test VM.
set -eu
cd "$(dirname "$0")"

headers=$(realpath "$1/headers/build")
out=$1/sim/$(find . -type f | LC_ALL=C sort | xargs cat | sha256sum | cut -c -16)
echo "$out"
[ ! -d "$out" ] || exit 0

# The tests of several packages start at once.
mkdir -p "$1/sim"
exec 9>"$1/sim/lock"
flock 9
[ ! -d "$out" ] || exit 0

work=$(mktemp -d "$1/sim/work.XXXXXX")
trap 'rm -rf "$work"' EXIT
cp -R . "$work"
# The flags of a "make test" above are not meant for the kernel's Makefile.
kbuild() { MAKEFLAGS='' make -s -j"$(nproc)" -C "$headers" M="$work" CONFIG_DEBUG_INFO_BTF_MODULES= "$@" >&2; }

kbuild rdmasim.o enicsim.o
# usnic_verbs.ko wants enic's symbol versions. They hash private structures, which enicsim
# treats as opaque, so it takes them over.
awk '$3 ~ /\/enic$/ { printf "s/^#SYMVER %s .*/#SYMVER %s %s/\n", $2, $2, $1 }' "$headers/Module.symvers" |
	sed -i -f - "$work/.enicsim.o.cmd"
kbuild modules
mkdir "$work/out"
mv "$work"/*.ko "$work/out"
mv "$work/out" "$out"
