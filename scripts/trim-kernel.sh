#!/bin/sh
# trim-kernel.sh UNPACKED_PACKAGE OUT
#
# Keeps what the test VM needs of a Debian kernel: OUT/vmlinuz, and the modules under
# OUT/modules/base and OUT/modules/rdma, uncompressed and numbered in the order to load them.
set -eu

tree=$1 out=$2
[ -e "$tree/lib" ] || ln -s usr/lib "$tree/lib"
release=$(ls "$tree/lib/modules")
depmod -b "$tree" "$release"

modprobe -C /dev/null -d "$tree" -S "$release" --show-depends -a \
	virtio_pci virtio_console 9pnet_virtio 9p dummy veth 8021q bonding crc32_generic crc32c_generic \
	rdma_ucm rdma_rxe usnic_verbs >"$tree/order"

mkdir -p "$out/modules/base" "$out/modules/rdma"
cp "$tree/boot/vmlinuz-$release" "$out/vmlinuz"
awk '$1 == "insmod" && !seen[$2]++ { printf "%03d %s\n", NR, $2 }' "$tree/order" |
	while read -r number path; do
		case $path in
		*/drivers/infiniband/*) group=rdma ;;
		*) group=base ;;
		esac
		xz -dcf "$path" >"$out/modules/$group/$number-$(basename "${path%.xz}")"
	done
