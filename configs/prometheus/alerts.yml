# Alert rules for outputs.prometheus. Name this file under rule_files in prometheus.yml.
groups:
  - name: rdmastat
    rules:
      - alert: RdmaDeviceDown
        expr: rdma_device_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} does not answer"

      # A device that falls off the bus has no series left to be 0. Virtual functions come and
      # go with their pods.
      - alert: RdmaDeviceGone
        expr: |
          max by (job, instance, device) (last_over_time(rdma_device_up{function!~"vf|sf"}[1d]))
          unless on (job, instance, device) rdma_device_up
          and on (job, instance) rdma_poll_timestamp_seconds
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.device }} has disappeared from {{ $labels.instance }}"

      # State 4 is ACTIVE. A port that has not been so for a day counts as unused. Representors go
      # down with their pods.
      - alert: RdmaPortDown
        expr: |
          rdma_port_state_code{port_role=""} < 4
          and max_over_time(rdma_port_state_code[1d]) >= 4
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.device }}:{{ $labels.port }} on {{ $labels.instance }} was active and no longer is"

      # Three flaps, by whichever counter sees them: link_downs is left out once the hardware's
      # counter is stuck, and a flap is two state changes. increase() extrapolates, hence the halves.
      - alert: RdmaLinkFlapping
        expr: |
          increase(rdma_traffic_link_downs_total[15m]) > 2.5
          or increase(rdma_traffic_carrier_downs_total[15m]) > 2.5
          or increase(rdma_traffic_state_changes_total[15m]) / 2 > 2.5
        labels:
          severity: warning
        annotations:
          summary: "The link of {{ $labels.device }}:{{ $labels.port }} on {{ $labels.instance }} keeps going down"

      # port_xmit_wait alone is passed over: congestion fills it on any busy fabric.
      - alert: RdmaCountersSaturated
        expr: |
          rdma_port_saturated_counters > 0
          unless on (job, instance, device, port) (
            rdma_port_saturated_counters == 1
            and on (job, instance, device, port) rdma_counters_port_xmit_wait_total == 4294967295
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }}:{{ $labels.port }} on {{ $labels.instance }} has {{ $value }} counters stuck at their maximum, which hide new errors"

      # Paused for more than a fifth of the time. Where the driver counts no time, frames stand in.
      - alert: RdmaPauseStorm
        expr: |
          rate(rdma_pause_rx_duration_seconds_total[5m]) > 0.2
          or rate(rdma_pause_rx_frames_total[5m]) > 1000 unless rdma_pause_rx_duration_seconds_total
        for: 5m
        labels:
          severity: warning
          direction: rx
        annotations:
          summary: "The fabric keeps pausing {{ $labels.netdev }} on {{ $labels.instance }} at priority {{ $labels.priority }}"

      - alert: RdmaPauseStorm
        expr: |
          rate(rdma_pause_tx_duration_seconds_total[5m]) > 0.2
          or rate(rdma_pause_tx_frames_total[5m]) > 1000 unless rdma_pause_tx_duration_seconds_total
        for: 5m
        labels:
          severity: critical
          direction: tx
        annotations:
          summary: "{{ $labels.netdev }} on {{ $labels.instance }} keeps pausing the fabric at priority {{ $labels.priority }}"

      - alert: RdmaBackendFailed
        expr: rdma_collector_info{status="failed"}
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The {{ $labels.backend }} backend fails on {{ $labels.instance }}; run rdmastat doctor there"

      # Every other alert is blind while the page stands still. This is for an interval below a minute.
      - alert: RdmaPollsStalled
        expr: time() - rdma_poll_timestamp_seconds > 180
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "rdmastat on {{ $labels.instance }} has stopped polling"
