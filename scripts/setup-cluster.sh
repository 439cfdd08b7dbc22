#!/bin/sh
# Gets what "make test-cluster" needs beyond "make setup": container tools from Debian, and
# Kubernetes' controllers and kubelet from conda-forge, since Debian has neither.
#
# Only buildah is installed. The rest goes into a cache, so no service is started or enabled.
set -eu

cache=${XDG_CACHE_HOME:-$HOME/.cache}/rdmastat/cluster
kubernetes=1.34.3
conda="kubernetes-server=$kubernetes kubernetes-node=$kubernetes"
debian="busybox-static containerd runc"

fail() {
	echo "setup-cluster: $1" >&2
	exit 1
}

# has FOLDER PACKAGES tells whether the folder was made, to its end, from that very list.
has() { [ "$(cat "$cache/$1/made-from" 2>/dev/null)" = "$2" ]; }

grep -qsx 'ID=debian' /etc/os-release || fail "this needs Debian"
[ "$(id -u)" = 0 ] || fail "this needs root, as building the image does"
has conda "$conda" || command -v micromamba >/dev/null ||
	fail "put micromamba on the PATH: it fetches Kubernetes from conda-forge"

if ! command -v buildah >/dev/null || ! has debian "$debian"; then
	echo "setup-cluster: installing buildah, and unpacking $debian into $cache"
	apt-get -qq update || echo "setup-cluster: going on with the package lists at hand" >&2
	DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 install \
		--no-install-recommends --no-remove buildah libseccomp2 >/dev/null
	rm -rf "$cache/debian"
	mkdir -p "$cache/debian"
	for package in $debian; do
		(cd "$cache/debian" && apt-get -qq -o APT::Sandbox::User=root download "$package" &&
			dpkg-deb -x "$package"_*.deb . && rm "$package"_*.deb)
	done
	echo "$debian" >"$cache/debian/made-from"
fi

if ! has conda "$conda"; then
	echo "setup-cluster: unpacking $conda into $cache"
	rm -rf "$cache/conda"
	# shellcheck disable=SC2086 # a list of words
	micromamba create --quiet --yes --prefix "$cache/conda" --override-channels --channel conda-forge $conda
	echo "$conda" >"$cache/conda/made-from"
fi
