"""The cost step: runs the same workloads on two sides, and measures what each program spends on them.

Each side has a control plane with the user's settings and the fake nodes of clusters/cost.yaml. The
provisioner and the attacher are fake too, and no pod runs. Each workload runs at a quarter of its size and
then at its size, on both sides at once. A measurement runs from an empty cluster at rest to the next, so it
includes deleting everything. Only the workloads whose interval reaches across a limit are repeated.

The method has these limits:
- Garbage is collected between workloads, so `cpu` leaves out most of the collector's work. `allocations`
  stands for that work.
- Each program has one thread for Go code, so neither latency nor waiting for locks is measured.
- The API server's heap and goroutines are measured over all workloads, under the name `all`.
- A program that a workload restarts has no leak figures and no profile in that workload.
- A backlog has tens of pods, not thousands. Cost that grows faster than the number of pods shows in the ratio
  between the two sizes, unless that growth only begins beyond them.
"""
