#!/bin/sh
set -e

# A running service is restarted after an upgrade. None is started: the package also serves hosts
# that run rdmastat under Telegraf or by hand.
restart=try-restart

# Under a dynamic user, the state was kept behind a link. While that user runs, its name is taken.
if [ -L /var/lib/rdmastat ] && [ -d /var/lib/private/rdmastat ]; then
	if [ -d /run/systemd/system ] && systemctl --quiet is-active rdmastat.service; then
		systemctl stop rdmastat.service
		restart=start
	fi
	rm /var/lib/rdmastat
	mv /var/lib/private/rdmastat /var/lib/rdmastat
fi

# Where systemd comes later, it makes the user and the group itself.
if command -v systemd-sysusers >/dev/null; then
	systemd-sysusers rdmastat.conf
fi

if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
	systemctl $restart rdmastat.service || true
fi
