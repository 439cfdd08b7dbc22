#!/bin/sh
# Release 823abb5 served on port 9879. The package manager is about to replace a configuration that
# nobody has edited, so this leaves word of the port for postinstall.sh.
mark=/etc/rdmastat/.keep-port-9879
if grep -Eqs "^[^#]*listen *=[^#]*:9879[\"']" /etc/rdmastat/rdmastat.toml; then
	: >$mark
else
	rm -f $mark
fi
