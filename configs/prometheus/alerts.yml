# Alert rules for outputs.prometheus. Name this file under rule_files in prometheus.yml.
#
# A finding's status is 1 for WARNING, 2 for CRITICAL and 3 for UNKNOWN. A wait of 3m lets a firmware
# reset pass. The clause on ALERTS keeps an alert firing while its host cannot be scraped; if you rename
# an alert or give it another label, do so there too.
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
            {{ with printf "rdma_finding_info{instance=%q,device=%q,port=%q,check=%q}"
            $labels.instance $labels.device $labels.port $labels.check | query -}}
            {{ . | first | label "message" }}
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

      # Such as a slow link, symbol errors or odd firmware. One or two flaps raise nothing.
      - alert: RdmaDegraded
        expr: |
          rdma_finding_status{check!~"flaps|saturated"} == 1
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

      # Paused for more than a fifth of the time. Where the driver counts no time, frames stand in.
      - alert: RdmaPauseStorm
        expr: |
          rate(rdma_pause_rx_duration_seconds_total[5m]) > 0.2
          or rate(rdma_pause_rx_frames_total[5m]) > 1000 unless rate(rdma_pause_rx_duration_seconds_total[5m])
          or max without (alertname, alertstate, severity, direction) (
            ALERTS{alertname="RdmaPauseStorm", alertstate="firing", direction="rx"} and on (job, instance) up == 0)
        for: 5m
        labels:
          severity: warning
          direction: rx
        annotations:
          summary: "The fabric keeps pausing {{ $labels.netdev }} on {{ $labels.instance }} at priority {{ $labels.priority }}"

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
          summary: "{{ $labels.netdev }} on {{ $labels.instance }} keeps pausing the fabric at priority {{ $labels.priority }}"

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
          summary: "{{ $labels.instance }} cannot be scraped: the host or its rdmastat is down"

      # The page stands still. The host's clock is compared only with itself. This is for an interval below 3m.
      - alert: RdmaPollsStalled
        expr: rdma_poll_timestamp_seconds == rdma_poll_timestamp_seconds offset 3m
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "rdmastat on {{ $labels.instance }} has stopped polling"

      - alert: RdmaVerdictsMissing
        expr: |
          rdma_poll_timestamp_seconds and on (job, instance) rdma_device_up
          unless on (job, instance) rdma_health_status
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} serves no verdicts, so most alerts are blind there; upgrade it or enable health"

      - alert: RdmaBackendFailed
        expr: |
          rdma_collector_info{status="failed"}
          or max without (alertname, alertstate, severity) (
            ALERTS{alertname="RdmaBackendFailed", alertstate="firing"} and on (job, instance) up == 0)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The {{ $labels.backend }} backend fails on {{ $labels.instance }}; run rdmastat doctor there"

      - alert: RdmaPointsDropped
        expr: increase(rdma_output_dropped_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "The buffer of {{ $labels.output }} on {{ $labels.instance }} is full, and loses points"

      - alert: RdmaPointsRejected
        expr: increase(rdma_output_rejected_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "The server of {{ $labels.output }} refuses points from {{ $labels.instance }}, whose log says why"
