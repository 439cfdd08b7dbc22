# rdmastat on every node, serving Prometheus on the node's address and keeping its condition
# RDMAUnhealthy. It needs Kubernetes 1.30.
#
# Build the image from packaging/Containerfile, push it and name it below. The namespace, monitoring,
# must allow host namespaces and host paths (pod-security.kubernetes.io/enforce=privileged), and hold
# a Secret "rdmastat" with a "password", which prometheus.yml logs in with. For another namespace,
# replace that word throughout.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: rdmastat
description: Outlasts jobs on a node under pressure, but never evicts one to make room for itself.
value: 1000000000
preemptionPolicy: Never
---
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
        owner_tags = ["comm", "pod_namespace", "pod_name", "container_id"]
        usage = true
        usage_tags = ["pod_namespace", "pod_name"]

    [[outputs.prometheus]]
      listen = "[${NODE_IP}]:19879"
      basic_username = "prometheus"
      basic_password = "${SCRAPE_PASSWORD}"

    [[outputs.kubernetes]]
      condition = "RDMAUnhealthy"
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: rdmastat
spec:
  # Nodes that are down count as unavailable, so with the default of 1 a single one stops a rollout.
  # There can be no surge: two pods on a node would want the same port.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 10%
      maxSurge: 0
  # A release that fails in its first polls gets no further than the first tenth.
  minReadySeconds: 30
  selector:
    matchLabels:
      app.kubernetes.io/name: rdmastat
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rdmastat
    spec:
      # Netlink and ethtool see the devices and netdevs of their caller's network namespace.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      # The kernel names a resource's owner only if it is in the reader's pid namespace.
      # This also fills /proc with the host's processes, so /proc needs no mount.
      hostPID: true
      priorityClassName: rdmastat
      serviceAccountName: rdmastat
      enableServiceLinks: false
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
      # The kubelet makes the state directory for root alone. This gives it to runAsUser, and ends.
      initContainers:
        - name: own-state
          image: registry.example.com/rdmastat:v1.0.0
          imagePullPolicy: IfNotPresent
          command: ["/usr/bin/own-state", "65534"]
          resources:
            requests:
              cpu: 10m
              memory: 32Mi
            limits:
              memory: 256Mi
          securityContext:
            runAsNonRoot: false
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [CHOWN]
          volumeMounts:
            - name: state
              mountPath: /var/lib/rdmastat
      containers:
        - name: rdmastat
          image: registry.example.com/rdmastat:v1.0.0
          # A node that has the image starts the pod even while the registry is out of reach.
          imagePullPolicy: IfNotPresent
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
            - name: SCRAPE_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: rdmastat
                  key: password
          ports:
            - name: metrics
              containerPort: 19879
          # /healthz speaks for the program alone: a sick device fails neither probe.
          readinessProbe:
            httpGet:
              path: /healthz
              port: metrics
            timeoutSeconds: 5
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 10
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
              # To open a socket for LLDP, after which the program drops it.
              add: [NET_RAW]
          volumeMounts:
            - name: config
              mountPath: /etc/rdmastat
              readOnly: true
            - name: state
              mountPath: /var/lib/rdmastat
            - name: sys
              mountPath: /host/sys
              readOnly: true
            # Only the names of its directories are read: they turn a pod's uid into its name.
            - name: pod-logs
              mountPath: /var/log/pods
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: rdmastat
        # On the node, so that a rollout forgets no vanished card. A packaged service has /var/lib/rdmastat.
        - name: state
          hostPath:
            path: /var/lib/rdmastat-pod
            type: DirectoryOrCreate
        - name: sys
          hostPath:
            path: /sys
            type: Directory
        - name: pod-logs
          hostPath:
            path: /var/log/pods
            type: Directory
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rdmastat
---
# RBAC can only grant the status of every node. This narrows that to one condition of the pod's own.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rdmastat
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [nodes/status]
  matchConditions:
    - name: is-rdmastat
      expression: request.userInfo.username == 'system:serviceaccount:monitoring:rdmastat'
  validations:
    - message: rdmastat may change only the node that its pod runs on
      expression: >-
        object.metadata.name in
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
    - message: rdmastat may change no other condition than RDMAUnhealthy
      expression: >-
        object.status.?conditions.orValue([]).filter(c, c.type != 'RDMAUnhealthy') ==
        oldObject.status.?conditions.orValue([]).filter(c, c.type != 'RDMAUnhealthy')
    - message: rdmastat may change nothing of a node but its condition
      expression: >-
        [[dyn(object), dyn(oldObject)], [dyn(oldObject), dyn(object)]].all(pair,
          ['metadata', 'status'].all(part, pair[0][part].all(key,
            key in ['conditions', 'managedFields'] ||
            key in pair[1][part] && pair[0][part][key] == pair[1][part][key])))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rdmastat
spec:
  policyName: rdmastat
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rdmastat
rules:
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rdmastat
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rdmastat
subjects:
  - kind: ServiceAccount
    name: rdmastat
    namespace: monitoring
