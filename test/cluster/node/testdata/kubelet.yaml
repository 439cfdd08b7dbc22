apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
staticPodPath: /var/lib/pods
fileCheckFrequency: 5s
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
# Only for the pods' status.
address: 127.0.0.1
readOnlyPort: 10255
enableServer: false
authentication:
  webhook:
    enabled: false
authorization:
  mode: AlwaysAllow
# What the guest lacks.
failSwapOn: false
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
resolvConf: ""
volumePluginDir: /var/lib/kubelet/volume-plugins
