#!/bin/sh
set -e

# An upgraded host keeps the port that preinstall.sh saw.
config=/etc/rdmastat/rdmastat.toml
mark=/etc/rdmastat/.keep-port-9879
if [ -e $mark ] && [ -e $config ] && ! grep -Eq "^[^#]*listen *=[^#]*:9879[\"']" $config; then
	sed -i 's/:19879"/:9879"/' $config
fi
rm -f $mark

# Where systemd comes later, it makes the group itself.
if command -v systemd-sysusers >/dev/null; then
	systemd-sysusers rdmastat.conf
fi

# Restarts a running service after an upgrade. It starts none: the package also serves hosts
# that run rdmastat under Telegraf or by hand.
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
	systemctl try-restart rdmastat.service || true
fi
