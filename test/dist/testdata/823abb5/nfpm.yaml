# Of release 823abb5's package, what an upgrade acts on: its configuration files and scripts.
name: rdmastat
arch: ${ARCH}
version: 0~823abb5
version_schema: none
maintainer: The rdmastat project
description: Metrics collector for RDMA networks
contents:
  - dst: /etc/rdmastat
    type: dir
    file_info: { mode: 0755 }
  - src: ../../../release/testdata/823abb5/configs/packaged.toml
    dst: /etc/rdmastat/rdmastat.toml
    type: config|noreplace
    file_info: { mode: 0644 }
  - src: rdmastat.env
    dst: /etc/default/rdmastat
    type: config|noreplace
    file_info: { mode: 0600 }
scripts:
  postinstall: postinstall.sh
  preremove: preremove.sh
