# rdmastat on every node, serving Prometheus on the node's address.
# This file has not been applied to a cluster.
#
# Build the image from packaging/Containerfile, push it and name it below. The namespace must
# allow host namespaces and host paths (pod-security.kubernetes.io/enforce=privileged).
apiVersion: v1
kind: ConfigMap
metadata:
  name: rdmastat
data:
  rdmastat.toml: |
    [agent]
      interval = "10s"
      hostname = "${NODE_NAME}"

    [[inputs.rdmastat]]
      [inputs.rdmastat.backend.nldev]
        owner_tags = ["comm", "pod_name", "pod_namespace"]

    [[outputs.prometheus]]
      listen = "[${NODE_IP}]:9879"
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: rdmastat
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: rdmastat
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rdmastat
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9879"
    spec:
      # Netlink and ethtool see the devices and netdevs of their caller's network namespace.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      # The kernel names a resource's owner only if it is in the reader's pid namespace.
      # This also fills /proc with the host's processes, so /proc needs no mount.
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      # Nodes with GPUs tend to be tainted, and a sick node is the one to watch.
      tolerations:
        - operator: Exists
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        # The kubelet may make /var/log/pods readable by root's group alone.
        supplementalGroups: [0]
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: rdmastat
          image: rdmastat:latest
          args: ["-config", "/etc/rdmastat/rdmastat.toml"]
          env:
            - name: HOST_SYS
              value: /host/sys
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: NODE_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.hostIP
          ports:
            - name: metrics
              containerPort: 9879
          readinessProbe:
            httpGet:
              path: /metrics
              port: metrics
          resources:
            requests:
              cpu: 10m
              memory: 32Mi
            limits:
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: /etc/rdmastat
              readOnly: true
            - name: sys
              mountPath: /host/sys
              readOnly: true
            # Only the names of its folders are read: they turn a pod's uid into its name.
            - name: pod-logs
              mountPath: /var/log/pods
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: rdmastat
        - name: sys
          hostPath:
            path: /sys
            type: Directory
        - name: pod-logs
          hostPath:
            path: /var/log/pods
            type: Directory
