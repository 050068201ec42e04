# Published images, under `registry`, which --registry replaces.
registry: registry.k8s.io
# What a pod runs on an existing cluster, and what stops a component there.
pause: pause:3.10
shell: e2e-test-images/busybox:1.36.1-1
# By the name of the program, which is at the root of its image.
csi:
  hostpathplugin: sig-storage/hostpathplugin:v1.17.1
  csi-provisioner: sig-storage/csi-provisioner:v6.3.0
  csi-node-driver-registrar: sig-storage/csi-node-driver-registrar:v2.17.0

# kind's own image, which is on Docker Hub. A minor stands for the patch that is listed here: the default of a
# release of kind, or for 1.34 the one that came with the kind that kind.yaml names.
node: kindest/node
node_versions: [1.29.2, 1.30.0, 1.31.2, 1.32.2, 1.33.1, 1.34.3, 1.35.0]
