# Prometheus's side of daemonset.yaml. Add this job to its configuration, and mount the Secret
# "rdmastat" in its pod at /etc/prometheus/secrets/rdmastat.
scrape_configs:
  - job_name: rdma
    basic_auth:
      username: prometheus
      password_file: /etc/prometheus/secrets/rdmastat/password
    # Only this namespace, since any pod that is discovered is sent the password.
    kubernetes_sd_configs:
      - role: pod
        namespaces:
          names: [monitoring]
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name, __meta_kubernetes_pod_container_port_name]
        regex: rdmastat;metrics
        action: keep
      - source_labels: [__meta_kubernetes_pod_node_name]
        target_label: instance
