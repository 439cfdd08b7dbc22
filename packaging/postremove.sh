#!/bin/sh
# Only dpkg has a purge. A removal keeps the health state, the history and the points that wait in spools.
# The user and the group stay, since the site's own files may belong to them.
if [ "$1" = purge ]; then
	rm -rf --one-file-system /var/lib/rdmastat
	rm -f /etc/systemd/system/multi-user.target.wants/rdmastat.service
fi
case $1 in
remove | purge | 0)
	if [ -d /run/systemd/system ]; then
		systemctl daemon-reload || true
		systemctl reset-failed rdmastat.service 2>/dev/null || true
	fi
	;;
esac
