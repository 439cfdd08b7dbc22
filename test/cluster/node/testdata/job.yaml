# A pod that runs rping within one device, once told to. It borrows the guest's programs and devices.
apiVersion: v1
kind: Pod
metadata:
  name: $NAME
  namespace: ml
  uid: "$UID"
spec:
  hostNetwork: true
  containers:
    - name: $NAME
      image: localhost/busybox:test
      imagePullPolicy: Never
      command: [chroot, /guest, /bin/sh, -ec]
      args:
        - |
          export PATH=/usr/bin
          /run/bin/hold -device $DEVICE &
          read -r _ </run/$NAME
          rping -s -a $ADDRESS &
          until rdma resource show cm_id link $DEVICE/1 | grep -q LISTEN; do sleep 1; done
          rping -c -a $ADDRESS -C 100
          echo >/run/$NAME.done
          wait
      securityContext:
        privileged: true
      volumeMounts:
        - { name: guest, mountPath: /guest }
  volumes:
    - { name: guest, hostPath: { path: / } }
