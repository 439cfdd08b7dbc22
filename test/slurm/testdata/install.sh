#!/bin/sh
# install.sh CHECKOUT SLURM gives the guest an /etc and a /usr/local of its own, with Slurm where a
# site that builds it would have it: outside the PATH.
set -eu

mkdir -p /run/etc/slurm /run/etc/rdmastat /run/etc/munge /run/munge /run/slurmctld /run/slurmd
cp -RL /etc/ld.so.cache /etc/libibverbs.d /run/etc
mount --bind /run/etc /etc
printf '%s\n' root:x:0:0::/:/bin/sh daemon:x:1:1::/:/bin/false ada:x:1234:1234::/:/bin/sh >/etc/passwd
printf '%s\n' root:x:0: ada:x:1234: >/etc/group
echo 127.0.0.1 localhost guest >/etc/hosts

mount -t tmpfs -o mode=755 tmpfs /usr/local
mkdir -p /usr/local/bin /usr/local/slurm /usr/local/share/rdmastat
mount --bind "$2/usr" /usr/local/slurm
# The daemons go by their own names to tell which of them they are.
for daemon in slurmctld slurmd slurmstepd; do
	ln -s "/usr/local/slurm/sbin/$daemon-wlm" "/usr/local/bin/$daemon"
done
ln -s "$RDMASTAT_BIN" /usr/local/bin/rdmastat
cp -R "$1/configs/slurm" /usr/local/share/rdmastat

cp testdata/slurm.conf /etc/slurm
printf '%s\n' CgroupPlugin=cgroup/v2 IgnoreSystemd=yes >/etc/slurm/cgroup.conf
(umask 077 && head -c 128 /dev/urandom >/etc/munge/munge.key)
mkdir /sys/fs/cgroup/system.slice
for cgroup in /sys/fs/cgroup /sys/fs/cgroup/system.slice; do
	echo +cpuset +cpu +memory >"$cgroup/cgroup.subtree_control"
done
chmod 666 /dev/infiniband/*
