# Without this file, kind would add a default StorageClass that nothing here serves.
apiVersion: v1
kind: ConfigMap
metadata: {name: no-storage-add-on, namespace: kube-system}
