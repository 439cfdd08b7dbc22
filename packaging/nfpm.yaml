# The .deb and .rpm. "make dist" sets the variables.
name: rdmastat
arch: ${ARCH}
version: ${VERSION}
version_schema: none
section: net
priority: optional
maintainer: The rdmastat project
homepage: https://github.com/rdmastat/rdmastat
description: |-
  Metrics collector for RDMA networks
  Reports the counters, port state and resource owners of InfiniBand, RoCE,
  iWARP and usNIC devices to InfluxDB, Prometheus or Telegraf.
# So that modes do not depend on the checkout's umask, every file states its own.
contents:
  - src: ${PROGRAM}
    dst: /usr/bin/rdmastat
    expand: true
    file_info: { mode: 0755 }
  - dst: /etc/rdmastat
    type: dir
    file_info: { mode: 0755 }
  - src: packaging/rdmastat.toml
    dst: /etc/rdmastat/rdmastat.toml
    type: config|noreplace
    file_info: { mode: 0644 }
  - src: packaging/rdmastat.env
    dst: /etc/default/rdmastat
    type: config|noreplace
    file_info: { mode: 0600 }
  - src: packaging/rdmastat.service
    dst: /usr/lib/systemd/system/rdmastat.service
    file_info: { mode: 0644 }
  - src: packaging/sysusers.conf
    dst: /usr/lib/sysusers.d/rdmastat.conf
    file_info: { mode: 0644 }
  - src: build/rdmastat.1.gz
    dst: /usr/share/man/man1/rdmastat.1.gz
    file_info: { mode: 0644 }
  - src: packaging/completion/rdmastat.bash
    dst: /usr/share/bash-completion/completions/rdmastat
    file_info: { mode: 0644 }
  - src: packaging/completion/_rdmastat
    dst: /usr/share/zsh/vendor-completions/_rdmastat
    packager: deb
    file_info: { mode: 0644 }
  - src: packaging/completion/_rdmastat
    dst: /usr/share/zsh/site-functions/_rdmastat
    packager: rpm
    file_info: { mode: 0644 }
  # Not under /usr/share/doc, which minimal images leave out.
  - src: configs/*.toml
    dst: /usr/share/rdmastat/
    file_info: { mode: 0644 }
  - src: configs/grafana/*.json
    dst: /usr/share/rdmastat/grafana/
    file_info: { mode: 0644 }
  - src: configs/influxdb/*
    dst: /usr/share/rdmastat/influxdb/
    file_info: { mode: 0644 }
  - src: configs/prometheus/*
    dst: /usr/share/rdmastat/prometheus/
    file_info: { mode: 0644 }
  - src: configs/slurm/*
    dst: /usr/share/rdmastat/slurm/
    file_info: { mode: 0755 }
  - src: configs/systemd/*
    dst: /usr/share/rdmastat/systemd/
    file_info: { mode: 0644 }
  - src: configs/telegraf/*
    dst: /usr/share/rdmastat/telegraf/
    file_info: { mode: 0644 }
scripts:
  postinstall: packaging/postinstall.sh
  preremove: packaging/preremove.sh
  postremove: packaging/postremove.sh
overrides:
  rpm:
    # For the scripts. Every Debian system has them.
    depends: [coreutils]
rpm:
  # nfpm would name the machine that built the package.
  buildhost: localhost
