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
  csi-attacher: sig-storage/csi-attacher:v4.12.0

# kind's own image, which is on Docker Hub. A minor stands for the patch that is listed here: the default of a
# release of kind, or for 1.34 the one that came with kind 0.31. A tag moves when another kind builds it again.
node: kindest/node
node_digests:
  1.29.2: sha256:51a1434a5397193442f0be2a297b488b6c919ce8a3931be0ce822606ea5ca245
  1.30.0: sha256:047357ac0cfea04663786a612ba1eaba9702bef25227a794b52890dd8bcd692e
  1.31.2: sha256:18fbefc20a7113353c7b75b5c869d7145a6abd6269154825872dc59c1329912e
  1.32.2: sha256:f226345927d7e348497136874b6d207e0b32cc52154ad8323129352923a3142f
  1.33.1: sha256:050072256b9a903bd914c0b2866828150cb229cea0efe5892e2b644d5dd3b34f
  1.34.3: sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48
  1.35.0: sha256:452d707d4862f52530247495d180205e029056831160e22870e37e3f6c1ac31f
  1.36.1: sha256:3489c7674813ba5d8b1a9977baea8a6e553784dab7b84759d1014dbd78f7ebd5
  1.37.0: sha256:a1ed56cfb0e7b93589bdf97c8cd566405a265939e3620fc4f5de89adff580ae5
