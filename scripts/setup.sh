#!/bin/sh
# Gets what the tests need from Debian, and Kubernetes from conda-forge. What it cannot get it names
# on standard error, and the tests that need it then skip; with CI=true that is a failure.
#
# Only plain tools are installed. Servers and kernels are unpacked into a cache and never
# installed, so no service is started or enabled and the boot loader is left alone.
set -eu

scripts=$(dirname "$0")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/rdmastat
PATH=$PATH:/usr/sbin:/sbin

tools="ethtool gcc git groff-base ibverbs-providers ibverbs-utils iproute2 kmod libc6-dev libelf1 make
	perftest qemu-system-x86 rdmacm-utils rpm strace systemd tmux xz-utils zsh
	hwloc-nox ibsim-utils infiniband-diags libbsd0 libevent-2.1-7 libreadline8 libsnmp40 libxml2
	clustershell libwrap0 openssh-client"
servers="influxdb prometheus prometheus-node-exporter victoria-metrics"
slurm="slurmctld slurmd slurm-client slurm-wlm-basic-plugins munge libmunge2 libdbus-1-3 libhwloc15 libnuma1"
kernels="6.1 6.12"
kubernetes="kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16"

skip() {
	echo "setup: skipped $1" >&2
	[ "${CI:-}" != true ] || exit 1
}

is_root() { [ "$(id -u)" = 0 ]; }

# Package lists are refreshed at most once, and only when something has to be fetched.
refreshed=
refresh() {
	if [ -z "$refreshed" ] && is_root; then
		refreshed=yes
		apt-get -qq update || echo "setup: going on with the package lists at hand" >&2
	fi
}

install_tools() {
	missing=
	for package in $tools; do
		[ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
			missing="$missing $package"
	done
	[ -n "$missing" ] || return 0
	if ! is_root; then
		skip "installing, as that needs root: apt-get install --no-install-recommends$missing"
		return
	fi
	echo "setup: installing$missing"
	refresh
	# Recommended packages would bring in daemons, such as rdma-core's.
	# shellcheck disable=SC2086 # a list of words
	DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 install \
		--no-install-recommends --no-remove $missing >"$work/apt.log" 2>&1 ||
		{ cat "$work/apt.log" >&2 && skip "installing$missing: apt-get failed"; }
}

# unpack PACKAGE leaves the package's files in $work/PACKAGE.
unpack() {
	echo "setup: unpacking $1 into $cache"
	refresh
	(cd "$work" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$1") &&
		dpkg-deb -x "$work/$1"_*.deb "$work/$1"
}

fetch_server() {
	[ ! -e "$cache/unpacked/$1" ] || return 0
	unpack "$1" && mv "$work/$1"/usr/bin/* "$cache/bin/" && touch "$cache/unpacked/$1"
}

# Slurm comes with plugins and libraries, so its tree is kept whole.
fetch_slurm() {
	[ ! -d "$cache/slurm" ] || return 0
	mkdir "$work/slurm"
	for part in $slurm; do
		unpack "$part" && cp -al "$work/$part/usr" "$work/slurm" || return
	done
	mv "$work/slurm" "$cache/slurm"
}

# lldpd plays a switch. The libraries that it does not bring are among the tools.
fetch_lldpd() {
	[ -d "$cache/lldpd" ] || { unpack lldpd && mv "$work/lldpd" "$cache/lldpd"; }
}

fetch_sshd() {
	[ -d "$cache/openssh-server" ] || { unpack openssh-server && mv "$work/openssh-server" "$cache/openssh-server"; }
}

# Debian has no API server. These three programs are static, so the rest of their packages can go.
fetch_kubernetes() {
	[ "$(cat "$cache/unpacked/kubernetes" 2>/dev/null)" != "$kubernetes" ] || return 0
	command -v micromamba >/dev/null || return
	echo "setup: unpacking $kubernetes into $cache"
	# shellcheck disable=SC2086 # a list of words
	micromamba create --quiet --yes --root-prefix "$work/mamba" --prefix "$work/conda" --no-deps \
		--override-channels --channel conda-forge $kubernetes &&
		mv "$work/conda/bin/etcd" "$work/conda/bin/kube-apiserver" "$work/conda/bin/kubectl" "$cache/bin/" &&
		echo "$kubernetes" >"$cache/unpacked/kubernetes"
}

# kernel_package SERIES names Debian's current kernel of a series, if this release has one.
kernel_package() {
	for meta in "linux-image-$1-amd64" linux-image-amd64; do
		apt-cache depends "$meta" 2>/dev/null | awk '$1 == "Depends:" { print $2 }'
	done | grep -F -m 1 "linux-image-$1."
}

# fetch_headers KERNEL_PACKAGE OUT keeps what it takes to build modules for that kernel, in OUT/build.
fetch_headers() {
	headers=linux-headers-${1#linux-image-}
	mkdir -p "$2"
	for part in "$headers" $(apt-cache depends "$headers" | awk '/Depends: linux-(headers|kbuild)/ { print $2 }'); do
		unpack "$part" && cp -al "$work/$part/usr" "$2" || return
	done
	ln -s "usr/src/$headers" "$2/build"
	# With a vmlinux the build would want pahole.
	rm -f "$2/build/vmlinux"
	# shellcheck disable=SC2016 # make expands it
	sed -i 's|/usr/src|$(CURDIR)/..|' "$2/build/Makefile"
}

fetch_kernel() {
	dir=$cache/kernels/$1
	# The script that made a kernel's folder is kept in it, so that a changed one makes it anew.
	if cmp -s "$scripts/trim-kernel.sh" "$dir/made-by" && [ -d "$dir/headers" ]; then return; fi
	refresh
	package=$(kernel_package "$1") && unpack "$package" &&
		"$scripts/trim-kernel.sh" "$work/$package" "$work/$1" &&
		fetch_headers "$package" "$work/$1/headers" &&
		cp "$scripts/trim-kernel.sh" "$work/$1/made-by" &&
		rm -rf "$dir" && mv "$work/$1" "$dir"
}

if ! grep -qsx 'ID=debian' /etc/os-release; then
	skip "everything: this is not Debian, so the tests make do with what is installed"
	exit 0
fi

mkdir -p "$cache/bin" "$cache/unpacked" "$cache/kernels"
work=$(mktemp -d "$cache/work.XXXXXX")
trap 'rm -rf "$work"' EXIT

install_tools
for server in $servers; do
	fetch_server "$server" || skip "$server: its package could not be fetched"
done
fetch_slurm || skip "Slurm: its packages could not be fetched"
fetch_lldpd || skip "lldpd: its package could not be fetched"
fetch_sshd || skip "sshd: its package could not be fetched"
fetch_kubernetes || skip "Kubernetes: it takes micromamba on the PATH, and conda-forge"
for series in $kernels; do
	fetch_kernel "$series" || skip "Linux $series: no amd64 package of it could be fetched and unpacked"
done
