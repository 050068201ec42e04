"""`make bench`: the suite's speed, as ratios within one run. docs/benchmarks.md has the method."""
