"""The cost step: runs the same workloads on two sides, and measures what each program spends on them."""
