#!/bin/sh
# Restarts a running service after an upgrade. It starts none: the package also serves hosts
# that run rdmastat under Telegraf or by hand.
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
	systemctl try-restart rdmastat.service || true
fi
