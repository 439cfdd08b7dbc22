# For "promtool test rules". Each case has series that must fire beside some that must not.
rule_files:
  - ../../../configs/prometheus/alerts.yml
evaluation_interval: 1m

tests:
  - name: a device that stays silent, but not one that was late once
    interval: 1m
    input_series:
      - { series: 'rdma_device_up{instance="n1",device="hung"}', values: 1 1 0x10 }
      - { series: 'rdma_device_up{instance="n1",device="late"}', values: 1 1 1 1 1 0 1x7 }
    alert_rule_test:
      - { alertname: RdmaDeviceDown, eval_time: 3m, exp_alerts: [] }
      - alertname: RdmaDeviceDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, instance: n1, device: hung }
            exp_annotations: { summary: hung on n1 does not answer }

  - name: a vanished device, but not a VF, new firmware or a host that is off
    interval: 1m
    input_series:
      - { series: 'rdma_poll_timestamp_seconds{instance="n1"}', values: 0+60x20 }
      - { series: 'rdma_device_up{instance="n1",device="lost",function="pf"}', values: 1 1 stale }
      - { series: 'rdma_device_up{instance="n1",device="lent",function="vf"}', values: 1 1 stale }
      - { series: 'rdma_device_up{instance="n1",device="flashed",fw_version="1"}', values: 1 1 stale }
      - { series: 'rdma_device_up{instance="n1",device="flashed",fw_version="2"}', values: _ _ 1x18 }
      - { series: 'rdma_poll_timestamp_seconds{instance="off"}', values: 0 60 stale }
      - { series: 'rdma_device_up{instance="off",device="mlx5_0"}', values: 1 1 stale }
    alert_rule_test:
      - alertname: RdmaDeviceGone
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, instance: n1, device: lost }
            exp_annotations: { summary: lost has disappeared from n1 }

  - name: a port that went down, but not an unused one
    interval: 1m
    input_series:
      - { series: 'rdma_port_state_code{instance="n1",device="cut",port="1"}', values: 4 4 1x10 }
      - { series: 'rdma_port_state_code{instance="n1",device="unused",port="1"}', values: 1x12 }
      - { series: 'rdma_port_state_code{instance="n1",device="well",port="1"}', values: 4x12 }
      - { series: 'rdma_port_state_code{instance="n1",device="pod",port="2",port_role="representor"}', values: 4 1x11 }
    alert_rule_test:
      - alertname: RdmaPortDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, instance: n1, device: cut, port: "1" }
            exp_annotations: { summary: "cut:1 on n1 was active and no longer is" }

  - name: a port and a device stay reported for a day after they went
    interval: 5m
    input_series:
      - { series: 'rdma_poll_timestamp_seconds{instance="n1"}', values: 0+300x600 }
      - { series: 'rdma_port_state_code{instance="n1",device="cut",port="1"}', values: 4x288 1x311 }
      - { series: 'rdma_device_up{instance="n1",device="lost"}', values: 1x288 stale }
    alert_rule_test:
      - alertname: RdmaPortDown
        eval_time: 47h
        exp_alerts:
          - exp_labels: { severity: critical, instance: n1, device: cut, port: "1" }
            exp_annotations: { summary: "cut:1 on n1 was active and no longer is" }
      - alertname: RdmaDeviceGone
        eval_time: 47h
        exp_alerts:
          - exp_labels: { severity: critical, instance: n1, device: lost }
            exp_annotations: { summary: lost has disappeared from n1 }
      - { alertname: RdmaPortDown, eval_time: 49h, exp_alerts: [] }
      - { alertname: RdmaDeviceGone, eval_time: 49h, exp_alerts: [] }

  - name: a port and a device that were up for only some hours stay reported too
    interval: 5m
    input_series:
      - { series: 'rdma_poll_timestamp_seconds{instance="n1"}', values: 0+300x100 }
      - { series: 'rdma_port_state_code{instance="n1",device="cut",port="1"}', values: 4x60 1x39 }
      - { series: 'rdma_device_up{instance="n1",device="lost"}', values: 1x60 stale }
    alert_rule_test:
      - alertname: RdmaPortDown
        eval_time: 8h
        exp_alerts:
          - exp_labels: { severity: critical, instance: n1, device: cut, port: "1" }
            exp_annotations: { summary: "cut:1 on n1 was active and no longer is" }
      - alertname: RdmaDeviceGone
        eval_time: 8h
        exp_alerts:
          - exp_labels: { severity: critical, instance: n1, device: lost }
            exp_annotations: { summary: lost has disappeared from n1 }

  - name: a page that stands still
    interval: 1m
    input_series:
      - { series: 'rdma_poll_timestamp_seconds{instance="frozen"}', values: 0x10 }
      - { series: 'rdma_poll_timestamp_seconds{instance="well"}', values: 0+60x10 }
    alert_rule_test:
      - alertname: RdmaPollsStalled
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, instance: frozen }
            exp_annotations: { summary: rdmastat on frozen has stopped polling }

  - name: three flaps by any counter, once per port, but not two flaps or a cleared counter
    interval: 1m
    input_series:
      - { series: 'rdma_traffic_link_downs_total{instance="n1",device="both",port="1"}', values: 7x20 8 9 10x10 }
      - { series: 'rdma_traffic_state_changes_total{instance="n1",device="both",port="1"}', values: 0x20 2 4 6x10 }
      - { series: 'rdma_traffic_link_downs_total{instance="n1",device="brief",port="1"}', values: 7x20 8 9 10x10 }
      - { series: 'rdma_traffic_carrier_downs_total{instance="n1",device="roce",port="1"}', values: 1x20 2 3 4x10 }
      - { series: 'rdma_traffic_state_changes_total{instance="n1",device="stuck",port="1"}', values: 0x20 2 4 6x10 }
      - { series: 'rdma_traffic_link_downs_total{instance="n1",device="twice",port="1"}', values: 7x20 8 9x11 }
      - { series: 'rdma_traffic_state_changes_total{instance="n1",device="twice",port="1"}', values: 0x20 2 4x11 }
      - { series: 'rdma_traffic_link_downs_total{instance="n1",device="cleared",port="1"}', values: 200x20 0x12 }
    alert_rule_test:
      - alertname: RdmaLinkFlapping
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, instance: n1, device: both, port: "1" }
            exp_annotations: { summary: "The link of both:1 on n1 keeps going down" }
          - exp_labels: { severity: warning, instance: n1, device: brief, port: "1" }
            exp_annotations: { summary: "The link of brief:1 on n1 keeps going down" }
          - exp_labels: { severity: warning, instance: n1, device: roce, port: "1" }
            exp_annotations: { summary: "The link of roce:1 on n1 keeps going down" }
          - exp_labels: { severity: warning, instance: n1, device: stuck, port: "1" }
            exp_annotations: { summary: "The link of stuck:1 on n1 keeps going down" }

  - name: saturated counters, until they are cleared
    interval: 1m
    input_series:
      - { series: 'rdma_port_saturated_counters{instance="n1",device="stuck",port="1"}', values: 4x20 0x5 }
      - { series: 'rdma_port_saturated_counters{instance="n1",device="well",port="1"}', values: 0x25 }
      - { series: 'rdma_port_saturated_counters{instance="n1",device="busy",port="1"}', values: 1x25 }
      - { series: 'rdma_counters_port_xmit_wait_total{instance="n1",device="busy",port="1"}', values: 4294967295x25 }
      - { series: 'rdma_counters_port_xmit_wait_total{instance="n1",device="stuck",port="1"}', values: 4294967295x25 }
    alert_rule_test:
      - alertname: RdmaCountersSaturated
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, instance: n1, device: stuck, port: "1" }
            exp_annotations: { summary: "stuck:1 on n1 has 4 counters stuck at their maximum, which hide new errors" }
      - { alertname: RdmaCountersSaturated, eval_time: 22m, exp_alerts: [] }

  - name: pause storms by time or else by frames, but not many short pauses
    interval: 1m
    input_series:
      - { series: 'rdma_pause_rx_duration_seconds_total{instance="n1",netdev="victim",priority="3"}', values: 0+30x20 }
      - { series: 'rdma_pause_tx_duration_seconds_total{instance="n1",netdev="culprit",priority="3"}', values: 0+55x20 }
      - { series: 'rdma_pause_rx_frames_total{instance="n1",netdev="ice",priority="3"}', values: 0+120000x20 }
      - { series: 'rdma_pause_tx_frames_total{instance="n1",netdev="ice",priority="3"}', values: 0+120000x20 }
      - { series: 'rdma_pause_rx_frames_total{instance="n1",netdev="ice",priority="4"}', values: 0+6000x20 }
      - { series: 'rdma_pause_rx_frames_total{instance="n1",netdev="busy",priority="3"}', values: 0+120000x20 }
      - { series: 'rdma_pause_rx_duration_seconds_total{instance="n1",netdev="busy",priority="3"}', values: 0+1x20 }
      - { series: 'rdma_pause_tx_frames_total{instance="n1",netdev="busy",priority="3"}', values: 0+120000x20 }
      - { series: 'rdma_pause_tx_duration_seconds_total{instance="n1",netdev="busy",priority="3"}', values: 0+1x20 }
    alert_rule_test:
      - alertname: RdmaPauseStorm
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, direction: rx, instance: n1, netdev: victim, priority: "3" }
            exp_annotations: { summary: The fabric keeps pausing victim on n1 at priority 3 }
          - exp_labels: { severity: warning, direction: rx, instance: n1, netdev: ice, priority: "3" }
            exp_annotations: { summary: The fabric keeps pausing ice on n1 at priority 3 }
          - exp_labels: { severity: critical, direction: tx, instance: n1, netdev: culprit, priority: "3" }
            exp_annotations: { summary: culprit on n1 keeps pausing the fabric at priority 3 }
          - exp_labels: { severity: critical, direction: tx, instance: n1, netdev: ice, priority: "3" }
            exp_annotations: { summary: ice on n1 keeps pausing the fabric at priority 3 }

  - name: a failing backend, but not an absent one
    interval: 1m
    input_series:
      - { series: 'rdma_collector_info{instance="n1",backend="nldev",status="failed"}', values: 1x15 }
      - { series: 'rdma_collector_info{instance="n1",backend="usnic",status="absent"}', values: 1x15 }
    alert_rule_test:
      - alertname: RdmaBackendFailed
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, instance: n1, backend: nldev, status: failed }
            exp_annotations: { summary: The nldev backend fails on n1; run rdmastat doctor there }
