# The host-path driver on kind. The suite fills in images and arguments, and gives each pod some of these containers.
access:
  - apiVersion: v1
    kind: ServiceAccount
    metadata: {name: hostpath}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: hostpath}
    rules:
      - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch, create, patch, update, delete]}
      - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, watch, update]}
      - {apiGroups: [""], resources: [events], verbs: [create, patch, update]}
      - {apiGroups: [storage.k8s.io], resources: [storageclasses, volumeattributesclasses], verbs: [get, list, watch]}
      - {apiGroups: [storage.k8s.io], resources: [csistoragecapacities], verbs: [get, list, watch, create, update, delete]}
      - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [get, list, watch]}
      - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [get, list, watch, patch]}
      - {apiGroups: [storage.k8s.io], resources: [volumeattachments/status], verbs: [patch]}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: hostpath}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hostpath}
    subjects:
      - {kind: ServiceAccount, name: hostpath, namespace: kube-system}

pod:
  serviceAccountName: hostpath
  # No scenario's pod may preempt it.
  priorityClassName: system-node-critical
  terminationGracePeriodSeconds: 1
  # These programs listen on no port, and a pod starts sooner without a network of its own.
  hostNetwork: true
  containers:
    - name: hostpathplugin
      # The relay connects to its socket as whoever runs the suite. The folder above is private.
      command: [/bin/sh, -c, 'umask 0; exec /hostpathplugin "$@"', sh]
      env: &node
        - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
      securityContext: {privileged: true}
      volumeMounts:
        - &sockets {name: sockets, mountPath: /sockets}
        - {name: state, mountPath: /state}
        - {name: pods, mountPath: /var/lib/kubelet/pods, mountPropagation: Bidirectional}
    - name: csi-provisioner
      command: [/csi-provisioner]
      env: *node
      # The relay's socket belongs to whoever runs the suite.
      securityContext: {runAsUser: 0}
      volumeMounts: [*sockets]
    - name: csi-node-driver-registrar
      command: [/csi-node-driver-registrar]
      securityContext: {runAsUser: 0}
      volumeMounts: [*sockets, {name: registration, mountPath: /registration}]
    - name: csi-attacher
      command: [/csi-attacher]
      securityContext: {runAsUser: 0}
      volumeMounts: [*sockets]
  volumes:
    - {name: pods, hostPath: {path: /var/lib/kubelet/pods, type: Directory}}
    - {name: registration, hostPath: {path: /var/lib/kubelet/plugins_registry, type: Directory}}
