#!/bin/sh
# boot.sh UNPACKED_PACKAGE
#
# Runs as the first process of new pid and mount namespaces in the test VM. It makes a root that
# holds systemd, a shell and the package's files but no other units, and becomes systemd.
set -eu
root=/run/systemd-root
mkdir -p $root
mount -t tmpfs -o mode=755 root $root
cd $root
mkdir -p dev etc/systemd/system proc run sys tmp usr/bin usr/lib usr/lib64 var/lib var/tmp
for dir in bin lib lib64; do ln -s usr/$dir $dir; done

mount --bind /usr/lib usr/lib
mount --bind /usr/lib64 usr/lib64
for dir in systemd/system systemd/system-generators systemd/system-environment-generators sysusers.d; do
	[ ! -d usr/lib/$dir ] || mount -t tmpfs -o mode=755 none usr/lib/$dir
done
mount --rbind /dev dev
mount --rbind /sys sys
mount -t proc proc proc
mount -t tmpfs -o mode=755 run run

cp /bin/sh /bin/mv /bin/rm /bin/systemctl /bin/systemd-sysusers usr/bin/
cp -R "$1"/etc "$1"/usr .
echo 'root:x:0:0::/:/bin/sh' >etc/passwd
echo 'root:x:0:' >etc/group
# Without an id this would be a first boot, at which systemd enables every unit.
tr -d - </proc/sys/kernel/random/uuid >etc/machine-id
printf '[Unit]\nDefaultDependencies=no\n' | tee etc/systemd/system/sysinit.target etc/systemd/system/basic.target >etc/systemd/system/multi-user.target

mkdir old
pivot_root . old
/old/usr/bin/mount --make-rshared / # as systemd does itself on a real host
container=test exec /usr/lib/systemd/systemd --system --unit=multi-user.target --log-target=console
