# Alert rules for outputs.prometheus. Name this file under rule_files in prometheus.yml.
#
# A finding's status is 1 for WARNING, 2 for CRITICAL and 3 for UNKNOWN. A wait of 3m lets a firmware
# reset pass. The clause on ALERTS keeps an alert firing while its host cannot be scraped; if you rename
# an alert or give it another label, do so there too.
#
# A finding that is blamed on a job or on elsewhere raises nothing about its host, which is only a victim.
groups:
  - name: rdmastat
    rules:
      - alert: RdmaPortDown
        expr: |
          rdma_finding_status{check="state"} == 2
          or max without (alertname, alertstate, severity) (
            ALERTS{alertname="RdmaPortDown", alertstate="firing"} and on (job, instance) up == 0)
        for: 3m
        labels:
          severity: critical
        annotations: &finding
          summary: >-
            {{ or $labels.host $labels.instance }}
            {{- with $labels.device }} {{ . }}{{ end }}{{ with $labels.port }}/{{ . }}{{ end }}:
            {{ with printf "rdma_finding_info{instance=%q,device=%q,port=%q,check=%q,blame=%q}"
            $labels.instance $labels.device $labels.port $labels.check $labels.blame | query -}}
            {{ . | first | label "message" }}
            {{- with . | first | label "ticket" }} [{{ . }}]{{ end }}
            {{- with . | first | label "action" }} -> {{ . }}{{ end }}
            {{- else }}failed the check "{{ $labels.check }}" when last heard from{{ end }}

      - alert: RdmaDeviceDown
        expr: |
          rdma_finding_status{check="answer"} == 2 and on (job, instance, device) rdma_device_up
          or max without (alertname, alertstate, severity) (
            ALERTS{alertname="RdmaDeviceDown", alertstate="firing"} and on (job, instance) up == 0)
        for: 3m
        labels:
          severity: critical
        annotations: *finding

      - alert: RdmaDeviceGone
        expr: |
          rdma_finding_status{check="answer"} == 2 unless on (job, instance, device) rdma_device_up
          or max without (alertname, alertstate, severity) (
            ALERTS{alertname="RdmaDeviceGone", alertstate="firing"} and on (job, instance) up == 0)
        for: 5m
        labels:
          severity: critical
        annotations: *finding

      - alert: RdmaLinkFlapping
        expr: |
          rdma_finding_status{check="flaps"} == 2
          or max without (alertname, alertstate, severity) (
            ALERTS{alertname="RdmaLinkFlapping", alertstate="firing"} and on (job, instance) up == 0)
        labels:
          severity: warning
        annotations: *finding

      - alert: RdmaCountersSaturated
        expr: |
          rdma_finding_status{check="saturated"} == 1
          or max without (alertname, alertstate, severity) (
            ALERTS{alertname="RdmaCountersSaturated", alertstate="firing"} and on (job, instance) up == 0)
        for: 15m
        labels:
          severity: warning
        annotations: *finding

      # Every other check. Too few ports are no news while a port or device is known to be out.
      - alert: RdmaCritical
        expr: |
          rdma_finding_status{check!~"state|answer|flaps|ports"} == 2
          or rdma_finding_status{check="ports"} == 2
            unless on (job, instance) rdma_finding_status{check=~"state|answer"} == 2
          or max without (alertname, alertstate, severity) (
            ALERTS{alertname="RdmaCritical", alertstate="firing"} and on (job, instance) up == 0)
        for: 3m
        labels:
          severity: critical
        annotations: *finding

      # Paused for more than a fifth of the time. Where the driver counts no time, frames stand in.
      - alert: RdmaPauseStorm
        expr: |
          rate(rdma_pause_tx_duration_seconds_total[5m]) > 0.2
          or rate(rdma_pause_tx_frames_total[5m]) > 1000 unless rate(rdma_pause_tx_duration_seconds_total[5m])
          or max without (alertname, alertstate, severity, direction) (
            ALERTS{alertname="RdmaPauseStorm", alertstate="firing", direction="tx"} and on (job, instance) up == 0)
        for: 5m
        labels:
          severity: critical
          direction: tx
        annotations:
          summary: >-
            {{ or $labels.host $labels.instance }} {{ $labels.device }}/{{ $labels.port }}:
            {{ $labels.netdev }} keeps pausing the fabric at priority {{ $labels.priority }}
            {{- $far := printf "rdma_topology_info{switch!='',instance=%q,device=%q,port=%q"
            $labels.instance $labels.device $labels.port }}
            {{- range printf "%s,netdev=%q} or %[1]s,netdev=''}" $far $labels.netdev | query }}
            [to {{ label "switch" . }} {{ label "switch_port" . }}]{{ end }}
            -> check the card's PCIe link, the IOMMU and the load on memory

      # While some host pauses the fabric, those that are paused are its victims.
      - alert: RdmaPauseStorm
        expr: |
          (
            rate(rdma_pause_rx_duration_seconds_total[5m]) > 0.2
            or rate(rdma_pause_rx_frames_total[5m]) > 1000 unless rate(rdma_pause_rx_duration_seconds_total[5m])
          ) unless on (job) ALERTS{alertname="RdmaPauseStorm", direction="tx"}
          or max without (alertname, alertstate, severity, direction) (
            ALERTS{alertname="RdmaPauseStorm", alertstate="firing", direction="rx"} and on (job, instance) up == 0)
        for: 5m
        labels:
          severity: warning
          direction: rx
        annotations:
          summary: >-
            {{ or $labels.host $labels.instance }} {{ $labels.device }}/{{ $labels.port }}:
            the fabric keeps pausing {{ $labels.netdev }} at priority {{ $labels.priority }}
            {{- $far := printf "rdma_topology_info{switch!='',instance=%q,device=%q,port=%q"
            $labels.instance $labels.device $labels.port }}
            {{- range printf "%s,netdev=%q} or %[1]s,netdev=''}" $far $labels.netdev | query }}
            [to {{ label "switch" . }} {{ label "switch_port" . }}]{{ end }}
            -> look for congestion or a stalled port behind that switch

      # Such as a slow link, symbol errors or odd firmware. One or two flaps raise nothing, and neither
      # does the finding of a pause storm that has had its own alert.
      - alert: RdmaDegraded
        expr: |
          rdma_finding_status{check!~"flaps|saturated|pauses", blame!~"elsewhere|job"} == 1
          or rdma_finding_status{check="pauses"} == 1 unless on (job, instance, device, port) (
            ALERTS{alertname="RdmaPauseStorm", direction="tx"}
            or last_over_time(ALERTS{alertname="RdmaPauseStorm", direction="tx", alertstate="firing"}[20m]))
          or max without (alertname, alertstate, severity) (
            ALERTS{alertname="RdmaDegraded", alertstate="firing"} and on (job, instance) up == 0)
        for: 3m
        labels:
          severity: warning
        annotations: *finding

      # This outwaits boot_grace, and passes over a host without RDMA.
      - alert: RdmaHealthUnknown
        expr: |
          rdma_finding_status{check!="visibility"} == 3
          or rdma_finding_status{check="visibility"} == 3 and on (job, instance) rdma_device_up
          or max without (alertname, alertstate, severity) (
            ALERTS{alertname="RdmaHealthUnknown", alertstate="firing"} and on (job, instance) up == 0)
        for: 15m
        labels:
          severity: warning
        annotations: *finding

      # Victims without a culprit, as of a link between two switches. A killed job's errors clear sooner.
      - alert: RdmaFabricErrors
        expr: |
          count by (job) (count by (job, instance) (
            rdma_finding_since{blame="elsewhere"} == rdma_finding_since offset 25m)) >= 2
          unless on (job) rdma_finding_status{blame="link", check=~"flaps|errors"} == 2
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $value }} hosts keep having errors from elsewhere, and no host has a link that explains them
            -> look at the links between the switches

      # What each active port sends. A host is busy if its median port sends over 10 Gb/s.
      - record: port:rdma_tx_bytes:rate5m
        expr: |
          rate(rdma_traffic_tx_bytes_total{port_role=""}[5m])
          and on (job, instance, device, port) rdma_port_state_code >= 4
      - record: rail:rdma_tx_bytes:median_rate5m
        expr: |
          quantile by (job, device, port) (0.5, port:rdma_tx_bytes:rate5m
            and on (job, instance) quantile by (job, instance) (0.5, port:rdma_tx_bytes:rate5m) > 1.25e9)
      # A port that is mostly far below the busiest rail, as one for storage or the front end, is no rail.
      - record: port:rdma_rail_tx_bytes:rate5m
        expr: |
          port:rdma_tx_bytes:rate5m and on (job, device, port)
          rail:rdma_tx_bytes:median_rate5m > on (job) group_left () max by (job) (rail:rdma_tx_bytes:median_rate5m) / 4

      # The host is taken at a third of the way up its rails, so that a job on half of them raises nothing.
      - alert: RdmaRailIdle
        expr: |
          port:rdma_rail_tx_bytes:rate5m
          < on (job, device, port) group_left () rail:rdma_tx_bytes:median_rate5m / 10
          and port:rdma_rail_tx_bytes:rate5m < on (job, instance) group_left () (
            quantile by (job, instance) (1 / 3, port:rdma_rail_tx_bytes:rate5m) > 1.25e9
            and count by (job, instance) (port:rdma_rail_tx_bytes:rate5m) >= 4) / 10
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ or $labels.host $labels.instance }} {{ $labels.device }}/{{ $labels.port }}:
            sends under a tenth of what the host's other rails and this rail elsewhere send
            {{- range printf "rdma_topology_info{instance=%q,device=%q,port=%q,switch!=''}"
            $labels.instance $labels.device $labels.port | query }}
            [to {{ label "switch" . }} {{ label "switch_port" . }}]{{ end }}
            -> check the job's NCCL_IB_HCA, and the port's address and routes

      # A target is known for rdmastat's by what it has served, so the job may have any name, and other targets.
      - alert: RdmaCollectorDown
        expr: |
          (
            last_over_time(rdma_poll_timestamp_seconds[1h])
            or max without (alertname, alertstate, severity) (last_over_time(ALERTS{alertname="RdmaCollectorDown"}[1d]))
          ) and on (job, instance) up == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ or $labels.host $labels.instance }} cannot be scraped: the host or its rdmastat is down"

      # The page stands still. The host's clock is compared only with itself. This is for an interval below 3m.
      - alert: RdmaPollsStalled
        expr: rdma_poll_timestamp_seconds == rdma_poll_timestamp_seconds offset 3m
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "rdmastat on {{ or $labels.host $labels.instance }} has stopped polling"

      - alert: RdmaVerdictsMissing
        expr: |
          rdma_poll_timestamp_seconds and on (job, instance) rdma_device_up
          unless on (job, instance) rdma_health_status
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ or $labels.host $labels.instance }} serves no verdicts, so most alerts are blind there; upgrade it or enable health"

      - alert: RdmaBackendFailed
        expr: |
          rdma_collector_info{status="failed"}
          or max without (alertname, alertstate, severity) (
            ALERTS{alertname="RdmaBackendFailed", alertstate="firing"} and on (job, instance) up == 0)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The {{ $labels.backend }} backend fails on {{ or $labels.host $labels.instance }}; run rdmastat doctor there"

      - alert: RdmaPointsDropped
        expr: increase(rdma_output_dropped_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "The buffer of {{ $labels.output }} on {{ or $labels.host $labels.instance }} is full, and loses points; see why its server takes none"

      - alert: RdmaPointsRejected
        expr: increase(rdma_output_rejected_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "The server of {{ $labels.output }} refuses points from {{ or $labels.host $labels.instance }}, whose log says why"

      # A failed write is tried again each minute.
      - alert: RdmaStateUnsaved
        expr: rdma_health_unsaved == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ or $labels.host $labels.instance }} cannot keep its health state, so a restart would forget its faults;
            check the state directory's disk and owner

      - alert: RdmaSpoolFailing
        expr: rdma_buffer_spool_failing == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ or $labels.host $labels.instance }} cannot write the spool of {{ $labels.output }}, so a restart would lose
            the points that wait; check the state directory's disk and owner
