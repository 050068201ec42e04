"""Measures the suite's speed as ratios within one run, for `make bench`. See docs/benchmarks.md."""
