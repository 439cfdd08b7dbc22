# For "promtool test rules". Each case has series that must fire beside some that must not.
# test/fleet runs the same rules on the verdicts that the program makes.
rule_files:
  - ../../../configs/prometheus/alerts.yml
evaluation_interval: 1m

tests:
  - name: a device that stays silent and one that is gone, but not one that was late once or is being reset
    interval: 1m
    input_series:
      - { series: 'rdma_device_up{instance="n1",device="hung"}', values: 1 1 0x10 }
      - { series: 'rdma_finding_status{instance="n1",device="hung",check="answer"}', values: _ _ 1 2x9 }
      - { series: 'rdma_finding_info{instance="n1",device="hung",check="answer",message="does not answer"}', values: _ _ 1x10 }
      - { series: 'rdma_device_up{instance="n1",device="late"}', values: 1x6 0 1x4 }
      - { series: 'rdma_finding_status{instance="n1",device="late",check="answer"}', values: _x7 1 stale }
      - { series: 'rdma_finding_status{instance="n1",device="lost",check="answer"}', values: _ _ 2x10 }
      - { series: 'rdma_finding_info{instance="n1",device="lost",check="answer",message="is gone"}', values: _ _ 1x10 }
      - { series: 'rdma_finding_status{instance="n1",device="reset",check="answer"}', values: _x6 2 2 2 stale }
    alert_rule_test:
      - { alertname: RdmaDeviceDown, eval_time: 4m, exp_alerts: [] }
      - alertname: RdmaDeviceDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, instance: n1, device: hung, check: answer }
            exp_annotations: { summary: 'n1 hung: does not answer' }
      - alertname: RdmaDeviceGone
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, instance: n1, device: lost, check: answer }
            exp_annotations: { summary: 'n1 lost: is gone' }
      - { alertname: RdmaDegraded, eval_time: 7m, exp_alerts: [] }

  - name: a port that went down as its labels changed, but not an idle VF or a firmware reset
    interval: 1m
    input_series:
      - { series: 'rdma_port_state_code{instance="n1",device="cut",port="1",netdev="eth0"}', values: 4 4 stale }
      - { series: 'rdma_port_state_code{instance="n1",device="cut",port="1"}', values: _ _ 1x10 }
      - { series: 'rdma_finding_status{instance="n1",device="cut",port="1",check="state",host="gpu1"}', values: _ _ 2x10 }
      - { series: 'rdma_finding_info{instance="n1",device="cut",port="1",check="state",host="gpu1",message="is DOWN"}', values: _ _ 1x10 }
      - { series: 'rdma_port_state_code{instance="n1",device="vf",port="1"}', values: 4 4 1x10 }
      - { series: 'rdma_finding_status{instance="n1",device="reset",port="1",check="state"}', values: _x3 2 2 2 stale }
    alert_rule_test:
      - alertname: RdmaPortDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, instance: n1, device: cut, port: "1", check: state, host: gpu1 }
            exp_annotations: { summary: 'gpu1 cut/1: is DOWN' }

  - name: a name from the host stays text in the query for the message
    interval: 1m
    input_series:
      - { series: 'rdma_finding_status{instance="n1",device="a\"} or up{b=\"",port="1",check="state"}', values: 2x5 }
      - { series: 'rdma_finding_info{instance="n1",device="a\"} or up{b=\"",port="1",check="state",message="is DOWN"}', values: 1x5 }
      - { series: 'up{instance="n1"}', values: 1x5 }
    alert_rule_test:
      - alertname: RdmaPortDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, instance: n1, device: 'a"} or up{b="', port: "1", check: state }
            exp_annotations: { summary: 'n1 a"} or up{b="/1: is DOWN' }

  - name: three flaps, but not two that several counters saw
    interval: 1m
    input_series:
      - { series: 'rdma_finding_status{instance="n1",device="thrice",port="1",check="flaps"}', values: _ 1 1 2x10 }
      - { series: 'rdma_finding_info{instance="n1",device="thrice",port="1",check="flaps",message="went down 3 times"}', values: _ 1x12 }
      - { series: 'rdma_finding_status{instance="n1",device="twice",port="1",check="flaps"}', values: _ 1x12 }
      - { series: 'rdma_traffic_link_downs_total{instance="n1",device="twice",port="1"}', values: 0 1 2x10 }
      - { series: 'rdma_traffic_state_changes_total{instance="n1",device="twice",port="1"}', values: 0 3 6x10 }
    alert_rule_test:
      - alertname: RdmaLinkFlapping
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, instance: n1, device: thrice, port: "1", check: flaps }
            exp_annotations: { summary: 'n1 thrice/1: went down 3 times' }
      - { alertname: RdmaDegraded, eval_time: 10m, exp_alerts: [] }
      - { alertname: RdmaCritical, eval_time: 10m, exp_alerts: [] }

  - name: saturated counters, until they are cleared
    interval: 1m
    input_series:
      - { series: 'rdma_finding_status{instance="n1",device="stuck",port="1",check="saturated"}', values: 1x20 stale }
      - { series: 'rdma_finding_info{instance="n1",device="stuck",port="1",check="saturated",message="symbol_error is stuck"}', values: 1x20 stale }
    alert_rule_test:
      - alertname: RdmaCountersSaturated
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, instance: n1, device: stuck, port: "1", check: saturated }
            exp_annotations: { summary: 'n1 stuck/1: symbol_error is stuck' }
      - { alertname: RdmaDegraded, eval_time: 16m, exp_alerts: [] }
      - { alertname: RdmaCountersSaturated, eval_time: 22m, exp_alerts: [] }

  - name: any other check by its status, and too few ports unless another alert tells which
    interval: 1m
    input_series:
      - { series: 'rdma_finding_status{instance="n1",device="hot",check="heat"}', values: 2x9 }
      - { series: 'rdma_finding_info{instance="n1",device="hot",check="heat",message="is at 105 C"}', values: 1x9 }
      - { series: 'rdma_finding_status{instance="n1",device="bond",port="1",check="state"}', values: 1x9 }
      - { series: 'rdma_finding_info{instance="n1",device="bond",port="1",check="state",message="has a member down"}', values: 1x9 }
      - { series: 'rdma_finding_status{instance="n1",check="ports"}', values: 2x9 }
      - { series: 'rdma_finding_info{instance="n1",check="ports",message="has 7 of 8"}', values: 1x9 }
      - { series: 'rdma_finding_status{instance="n2",check="ports"}', values: 2x9 }
      - { series: 'rdma_finding_status{instance="n2",device="cut",port="1",check="state"}', values: 2x9 }
    alert_rule_test:
      - alertname: RdmaCritical
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, instance: n1, device: hot, check: heat }
            exp_annotations: { summary: 'n1 hot: is at 105 C' }
          - exp_labels: { severity: critical, instance: n1, check: ports }
            exp_annotations: { summary: 'n1: has 7 of 8' }
      - alertname: RdmaDegraded
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, instance: n1, device: bond, port: "1", check: state }
            exp_annotations: { summary: 'n1 bond/1: has a member down' }

  - name: what cannot be examined, but not a boot or a host without RDMA
    interval: 1m
    input_series:
      - { series: 'rdma_device_up{instance="n1",device="mute"}', values: 1x20 }
      - { series: 'rdma_finding_status{instance="n1",device="mute",port="1",check="visibility"}', values: 3x20 }
      - { series: 'rdma_finding_info{instance="n1",device="mute",port="1",check="visibility",message="cannot be read"}', values: 1x20 }
      - { series: 'rdma_device_up{instance="boots",device="rail"}', values: _x6 1x14 }
      - { series: 'rdma_finding_status{instance="boots",device="rail",port="1",check="state"}', values: _x6 3x10 stale }
      - { series: 'rdma_finding_status{instance="boots",check="ports"}', values: _x6 3x10 stale }
      - { series: 'rdma_finding_status{instance="plain",check="visibility"}', values: 3x20 }
    alert_rule_test:
      - alertname: RdmaHealthUnknown
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, instance: n1, device: mute, port: "1", check: visibility }
            exp_annotations: { summary: 'n1 mute/1: cannot be read' }
      - { alertname: RdmaPortDown, eval_time: 16m, exp_alerts: [] }
      - { alertname: RdmaCritical, eval_time: 16m, exp_alerts: [] }

  - name: a dead collector ends no alert about its host and starts no other, and its return ends them
    interval: 1m
    input_series:
      - { series: 'up{instance="n1"}', values: 1x19 0x19 1x5 }
      - { series: 'up{job="b",instance="n1"}', values: 1x19 0x19 1x5 }
      - { series: 'rdma_poll_timestamp_seconds{instance="n1"}', values: 0+60x19 stale _x19 2400+60x5 }
      - { series: 'rdma_finding_status{instance="n1",device="cut",port="1",check="state"}', values: 2x19 stale }
      - { series: 'rdma_finding_status{instance="n1",device="pending",port="1",check="state"}', values: _x18 2 2 stale }
      - { series: 'rdma_device_up{instance="n1",device="hung"}', values: 0x19 stale }
      - { series: 'rdma_finding_status{instance="n1",device="hung",check="answer"}', values: 2x19 stale }
      - { series: 'rdma_finding_status{instance="n1",device="lost",check="answer"}', values: 2x19 stale }
      - { series: 'rdma_finding_status{instance="n1",device="a",port="1",check="flaps"}', values: 2x19 stale }
      - { series: 'rdma_finding_status{instance="n1",device="a",port="1",check="saturated"}', values: 1x19 stale }
      - { series: 'rdma_finding_status{instance="n1",device="a",port="1",check="rate"}', values: 2x19 stale }
      - { series: 'rdma_finding_status{instance="n1",device="a",port="1",check="errors"}', values: 1x19 stale }
      - { series: 'rdma_finding_status{instance="n1",device="a",port="1",check="visibility"}', values: 3x19 stale }
      - { series: 'rdma_collector_info{instance="n1",backend="nldev",status="failed"}', values: 1x19 stale }
      - { series: 'rdma_pause_rx_duration_seconds_total{job="b",instance="n1",netdev="e",priority="3"}', values: 0+30x19 stale }
      - { series: 'rdma_pause_tx_duration_seconds_total{instance="n1",netdev="f",priority="3"}', values: 0+30x19 stale }
    alert_rule_test:
      - alertname: RdmaPortDown
        eval_time: 39m
        exp_alerts:
          - exp_labels: { severity: critical, instance: n1, device: cut, port: "1", check: state }
            exp_annotations: { summary: 'n1 cut/1: failed the check "state" when last heard from' }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 39m
        exp_samples:
          - { labels: '{alertname="RdmaCollectorDown"}', value: 1 }
          - { labels: '{alertname="RdmaPortDown"}', value: 1 }
          - { labels: '{alertname="RdmaDeviceDown"}', value: 1 }
          - { labels: '{alertname="RdmaDeviceGone"}', value: 1 }
          - { labels: '{alertname="RdmaLinkFlapping"}', value: 1 }
          - { labels: '{alertname="RdmaCountersSaturated"}', value: 1 }
          - { labels: '{alertname="RdmaCritical"}', value: 1 }
          - { labels: '{alertname="RdmaDegraded"}', value: 1 }
          - { labels: '{alertname="RdmaHealthUnknown"}', value: 1 }
          - { labels: '{alertname="RdmaBackendFailed"}', value: 1 }
          - { labels: '{alertname="RdmaPauseStorm"}', value: 2 }
      - { expr: 'ALERTS{alertstate="firing"}', eval_time: 40m, exp_samples: [] }

  - name: a host that stays dead, but not a restart, a target that was removed or another exporter
    interval: 1m
    input_series:
      - { series: 'up{instance="dead"}', values: 1 1 0x200 }
      - { series: 'rdma_poll_timestamp_seconds{instance="dead"}', values: 0 60 stale }
      - { series: 'up{instance="restarts"}', values: 1x4 0 0 0 1x200 }
      - { series: 'rdma_poll_timestamp_seconds{instance="restarts"}', values: 0+60x4 stale _ _ 480+60x200 }
      - { series: 'up{instance="removed"}', values: 1 1 stale }
      - { series: 'rdma_poll_timestamp_seconds{instance="removed"}', values: 0 60 stale }
      - { series: 'up{instance="other"}', values: 1 1 0x200 }
    alert_rule_test:
      - alertname: RdmaCollectorDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: critical, instance: dead }
            exp_annotations: { summary: 'dead cannot be scraped: the host or its rdmastat is down' }
      - alertname: RdmaCollectorDown
        eval_time: 3h
        exp_alerts:
          - exp_labels: { severity: critical, instance: dead }
            exp_annotations: { summary: 'dead cannot be scraped: the host or its rdmastat is down' }

  - name: a page that stands still, but not a clock that is four minutes behind or steps back
    interval: 1m
    input_series:
      - { series: 'rdma_poll_timestamp_seconds{instance="frozen"}', values: 0x10 }
      - { series: 'rdma_poll_timestamp_seconds{instance="behind"}', values: -240+60x10 }
      - { series: 'rdma_poll_timestamp_seconds{instance="stepped"}', values: 0+60x3 -3600+60x6 }
    alert_rule_test:
      - alertname: RdmaPollsStalled
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, instance: frozen }
            exp_annotations: { summary: 'rdmastat on frozen has stopped polling' }

  - name: a host that gives no verdicts, unless it has no RDMA
    interval: 1m
    input_series:
      - { series: 'rdma_poll_timestamp_seconds{instance="plain"}', values: 0+60x20 }
      - { series: 'rdma_device_up{instance="old",device="a"}', values: 1x20 }
      - { series: 'rdma_device_up{instance="new",device="a"}', values: 1x20 }
      - { series: 'rdma_poll_timestamp_seconds{instance="old"}', values: 0+60x20 }
      - { series: 'rdma_poll_timestamp_seconds{instance="new"}', values: 0+60x20 }
      - { series: 'rdma_health_status{instance="new"}', values: 0x20 }
    alert_rule_test:
      - alertname: RdmaVerdictsMissing
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, instance: old }
            exp_annotations: { summary: 'old serves no verdicts, so most alerts are blind there; upgrade it or enable health' }

  - name: points that are lost now, but not long ago or before a restart
    interval: 1m
    input_series:
      - { series: 'rdma_output_dropped_total{instance="n1",output="full"}', values: 0x20 500x10 }
      - { series: 'rdma_output_dropped_total{instance="n1",output="past"}', values: 0 500x30 }
      - { series: 'rdma_output_rejected_total{instance="n1",output="strict"}', values: 0x20 1x10 }
      - { series: 'rdma_output_rejected_total{instance="n1",output="restarted"}', values: 7x20 0x10 }
    alert_rule_test:
      - alertname: RdmaPointsDropped
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, instance: n1, output: full }
            exp_annotations: { summary: 'The buffer of full on n1 is full, and loses points; see why its server takes none' }
      - alertname: RdmaPointsRejected
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, instance: n1, output: strict }
            exp_annotations: { summary: 'The server of strict refuses points from n1, whose log says why' }

  - name: pause storms by time or else by frames, but neither many short pauses nor a known culprit's victims
    interval: 1m
    input_series:
      - { series: 'rdma_pause_tx_duration_seconds_total{job="a",instance="n1",device="d",port="1",netdev="culprit",priority="3"}', values: 0+55x20 1100x30 }
      - { series: 'rdma_topology_info{job="a",instance="n1",device="d",port="1",netdev="culprit",switch="leaf7",switch_port="swp5"}', values: 1x50 }
      - { series: 'rdma_topology_info{job="a",instance="n1",device="d",port="1",netdev="other",switch="leaf8",switch_port="swp5"}', values: 1x50 }
      - { series: 'rdma_finding_status{job="a",instance="n1",device="d",port="1",check="pauses",blame="host"}', values: 1x35 stale }
      - { series: 'rdma_pause_tx_frames_total{job="a",instance="n1",device="e",port="1",netdev="ice",priority="3"}', values: 0+120000x20 stale }
      - { series: 'rdma_pause_rx_duration_seconds_total{job="a",instance="n2",device="d",port="1",netdev="victim",priority="3"}', values: 0+30x20 stale }
      - { series: 'rdma_pause_rx_duration_seconds_total{job="b",instance="n3",device="d",port="1",netdev="victim",priority="3"}', values: 0+30x20 }
      - { series: 'rdma_pause_rx_frames_total{job="b",instance="n3",device="e",port="1",netdev="ice",priority="3"}', values: 0+120000x20 }
      - { series: 'rdma_pause_rx_frames_total{job="b",instance="n3",device="e",port="1",netdev="ice",priority="4"}', values: 0+6000x20 }
      - { series: 'rdma_pause_rx_frames_total{job="b",instance="n3",netdev="busy",priority="3"}', values: 0+120000x20 }
      - { series: 'rdma_pause_rx_duration_seconds_total{job="b",instance="n3",netdev="busy",priority="3"}', values: 0+1x20 }
      - { series: 'rdma_pause_tx_frames_total{job="b",instance="n3",netdev="busy",priority="3"}', values: 0+120000x20 }
      - { series: 'rdma_pause_tx_duration_seconds_total{job="b",instance="n3",netdev="busy",priority="3"}', values: 0+1x20 }
      - { series: 'rdma_finding_status{job="b",instance="counted",device="d",port="1",check="pauses",blame="host"}', values: 1x35 }
    alert_rule_test:
      - alertname: RdmaPauseStorm
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, direction: tx, job: a, instance: n1, device: d, port: "1", netdev: culprit, priority: "3" }
            exp_annotations: { summary: "n1 d/1: culprit keeps pausing the fabric at priority 3 [to leaf7 swp5] -> check the card's PCIe link, the IOMMU and the load on memory" }
          - exp_labels: { severity: critical, direction: tx, job: a, instance: n1, device: e, port: "1", netdev: ice, priority: "3" }
            exp_annotations: { summary: "n1 e/1: ice keeps pausing the fabric at priority 3 -> check the card's PCIe link, the IOMMU and the load on memory" }
          - exp_labels: { severity: warning, direction: rx, job: b, instance: n3, device: d, port: "1", netdev: victim, priority: "3" }
            exp_annotations: { summary: "n3 d/1: the fabric keeps pausing victim at priority 3 -> look for congestion or a stalled port behind that switch" }
          - exp_labels: { severity: warning, direction: rx, job: b, instance: n3, device: e, port: "1", netdev: ice, priority: "3" }
            exp_annotations: { summary: "n3 e/1: the fabric keeps pausing ice at priority 3 -> look for congestion or a stalled port behind that switch" }
    promql_expr_test:
      - expr: count by (instance) (max_over_time(ALERTS{alertname="RdmaDegraded", alertstate="firing"}[1h]))
        eval_time: 40m
        exp_samples: [{ labels: '{instance="counted"}', value: 1 }]

  - name: the message of a port's own errors, and not of those from elsewhere
    interval: 1m
    input_series:
      - { series: 'rdma_finding_status{instance="n1",device="d",port="1",check="errors",blame="elsewhere"}', values: 1x5 }
      - { series: 'rdma_finding_info{instance="n1",device="d",port="1",check="errors",blame="elsewhere",message="retries"}', values: 1x5 }
      - { series: 'rdma_finding_status{instance="n1",device="d",port="1",check="errors",blame="link"}', values: 1x5 }
      - { series: 'rdma_finding_info{instance="n1",device="d",port="1",check="errors",blame="link",message="symbols",ticket="to leaf7 5",action="clean it"}', values: 1x5 }
    alert_rule_test:
      - alertname: RdmaDegraded
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, instance: n1, device: d, port: "1", check: errors, blame: link }
            exp_annotations: { summary: 'n1 d/1: symbols [to leaf7 5] -> clean it' }

  - name: victims that no link explains, but not one killed job after another
    interval: 1m
    input_series:
      - { series: 'rdma_finding_since{job="trunk",instance="n1",blame="elsewhere"}', values: 7x30 }
      - { series: 'rdma_finding_since{job="trunk",instance="n2",blame="elsewhere"}', values: 7x30 }
      - { series: 'rdma_finding_since{job="killed",instance="n1",blame="elsewhere"}', values: 7x15 stale 1020x15 }
      - { series: 'rdma_finding_since{job="killed",instance="n2",blame="elsewhere"}', values: 7x15 stale 1020x15 }
    alert_rule_test:
      - alertname: RdmaFabricErrors
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, job: trunk }
            exp_annotations: { summary: '2 hosts keep having errors from elsewhere, and no host has a link that explains them -> look at the links between the switches' }

  - name: an idle rail, but neither a port for storage nor a job on half of the rails
    interval: 1m
    input_series:
      - { series: 'rdma_traffic_tx_bytes_total{instance="full",device="r0",port="1"}', values: 0+2e12x20 }
      - { series: 'rdma_port_state_code{instance="full",device="r0",port="1"}', values: 4x20 }
      - { series: 'rdma_traffic_tx_bytes_total{instance="full",device="r1",port="1"}', values: 0+2e12x20 }
      - { series: 'rdma_port_state_code{instance="full",device="r1",port="1"}', values: 4x20 }
      - { series: 'rdma_traffic_tx_bytes_total{instance="full",device="r2",port="1"}', values: 0+2e12x20 }
      - { series: 'rdma_port_state_code{instance="full",device="r2",port="1"}', values: 4x20 }
      - { series: 'rdma_traffic_tx_bytes_total{instance="full",device="r3",port="1"}', values: 0+2e12x20 }
      - { series: 'rdma_port_state_code{instance="full",device="r3",port="1"}', values: 4x20 }
      - { series: 'rdma_traffic_tx_bytes_total{instance="full",device="store",port="1"}', values: 0+2e11x20 }
      - { series: 'rdma_port_state_code{instance="full",device="store",port="1"}', values: 4x20 }
      - { series: 'rdma_traffic_tx_bytes_total{instance="idle",device="r0",port="1"}', values: 0+0x20 }
      - { series: 'rdma_port_state_code{instance="idle",device="r0",port="1"}', values: 4x20 }
      - { series: 'rdma_traffic_tx_bytes_total{instance="idle",device="r1",port="1"}', values: 0+2e12x20 }
      - { series: 'rdma_port_state_code{instance="idle",device="r1",port="1"}', values: 4x20 }
      - { series: 'rdma_traffic_tx_bytes_total{instance="idle",device="r2",port="1"}', values: 0+2e12x20 }
      - { series: 'rdma_port_state_code{instance="idle",device="r2",port="1"}', values: 4x20 }
      - { series: 'rdma_traffic_tx_bytes_total{instance="idle",device="r3",port="1"}', values: 0+2e12x20 }
      - { series: 'rdma_port_state_code{instance="idle",device="r3",port="1"}', values: 4x20 }
      - { series: 'rdma_traffic_tx_bytes_total{instance="idle",device="store",port="1"}', values: 0+2e11x20 }
      - { series: 'rdma_port_state_code{instance="idle",device="store",port="1"}', values: 4x20 }
      - { series: 'rdma_traffic_tx_bytes_total{instance="half",device="r0",port="1"}', values: 0+2e12x20 }
      - { series: 'rdma_port_state_code{instance="half",device="r0",port="1"}', values: 4x20 }
      - { series: 'rdma_traffic_tx_bytes_total{instance="half",device="r1",port="1"}', values: 0+0x20 }
      - { series: 'rdma_port_state_code{instance="half",device="r1",port="1"}', values: 4x20 }
      - { series: 'rdma_traffic_tx_bytes_total{instance="half",device="r2",port="1"}', values: 0+0x20 }
      - { series: 'rdma_port_state_code{instance="half",device="r2",port="1"}', values: 4x20 }
      - { series: 'rdma_traffic_tx_bytes_total{instance="half",device="r3",port="1"}', values: 0+2e12x20 }
      - { series: 'rdma_port_state_code{instance="half",device="r3",port="1"}', values: 4x20 }
      - { series: 'rdma_traffic_tx_bytes_total{instance="half",device="store",port="1"}', values: 0+2e11x20 }
      - { series: 'rdma_port_state_code{instance="half",device="store",port="1"}', values: 4x20 }
      - { series: 'rdma_traffic_tx_bytes_total{instance="nodisk",device="r0",port="1"}', values: 0+2e12x20 }
      - { series: 'rdma_port_state_code{instance="nodisk",device="r0",port="1"}', values: 4x20 }
      - { series: 'rdma_traffic_tx_bytes_total{instance="nodisk",device="r1",port="1"}', values: 0+2e12x20 }
      - { series: 'rdma_port_state_code{instance="nodisk",device="r1",port="1"}', values: 4x20 }
      - { series: 'rdma_traffic_tx_bytes_total{instance="nodisk",device="r2",port="1"}', values: 0+2e12x20 }
      - { series: 'rdma_port_state_code{instance="nodisk",device="r2",port="1"}', values: 4x20 }
      - { series: 'rdma_traffic_tx_bytes_total{instance="nodisk",device="r3",port="1"}', values: 0+2e12x20 }
      - { series: 'rdma_port_state_code{instance="nodisk",device="r3",port="1"}', values: 4x20 }
      - { series: 'rdma_traffic_tx_bytes_total{instance="nodisk",device="store",port="1"}', values: 0+0x20 }
      - { series: 'rdma_port_state_code{instance="nodisk",device="store",port="1"}', values: 4x20 }
    alert_rule_test:
      - alertname: RdmaRailIdle
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: idle, device: r0, port: "1" }
            exp_annotations: { summary: "idle r0/1: sends under a tenth of what the host's other rails and this rail elsewhere send -> check the job's NCCL_IB_HCA, and the port's address and routes" }

  - name: state that stays unwritten, but not a disk that was full for a moment
    interval: 1m
    input_series:
      - { series: 'rdma_health_unsaved{instance="n1"}', values: 1x15 }
      - { series: 'rdma_buffer_spool_failing{instance="n1",output="db"}', values: 1x15 }
      - { series: 'rdma_health_unsaved{instance="n2"}', values: _x10 1x4 }
      - { series: 'rdma_buffer_spool_failing{instance="n2",output="db"}', values: 0x10 1x4 }
    alert_rule_test:
      - alertname: RdmaStateUnsaved
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, instance: n1 }
            exp_annotations: { summary: "n1 cannot keep its health state, so a restart would forget its faults; check the state directory's disk and owner" }
      - alertname: RdmaSpoolFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, instance: n1, output: db }
            exp_annotations: { summary: "n1 cannot write the spool of db, so a restart would lose the points that wait; check the state directory's disk and owner" }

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
