# Patterns for the scheduler's words, from 1.29 to 1.38. They name the findings of `explore`, and keep a reworded
# reason from counting as a difference. Words that match none are compared as they are.
no-nodes: no nodes available
resources: Insufficient|Too many pods
ports: free ports
disk: no available disk
node-affinity: Pod's node affinity
taint: untolerated taint
cordon: were unschedulable
affinity: pod affinity rules
anti-affinity: pod anti-affinity rules
repulsion: existing pods anti-affinity
spread: topology spread
missing-claim: persistentvolumeclaim ".*" (not found|is being deleted)
unbound-claim: unbound immediate|non-existent
no-volume: find available persistent volumes
volume-affinity: volume node affinity|PersistentVolume's node affinity
volume-zone: no available volume zone
capacity: free storage
single-pod-claim: ReadWriteOncePod
volume-limit: max volume count
