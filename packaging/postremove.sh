#!/bin/sh
# Only dpkg has a purge. A removal keeps the health memory and the points that wait in spools.
# The group stays, since the site's own files may belong to it.
if [ "$1" = purge ]; then
	# Once the service has run, the first is a link to the second.
	rm -rf --one-file-system /var/lib/rdmastat /var/lib/private/rdmastat
	rm -f /etc/rdmastat/.keep-port-9879 /etc/systemd/system/multi-user.target.wants/rdmastat.service
fi
case $1 in
remove | purge | 0)
	if [ -d /run/systemd/system ]; then
		systemctl daemon-reload || true
		systemctl reset-failed rdmastat.service 2>/dev/null || true
	fi
	;;
esac
