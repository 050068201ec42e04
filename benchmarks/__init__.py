"""Measures the suite's speed as ratios within one run, for `make bench`. See docs/figures.md.

Machines differ several times over, so the figures to go by are ratios of things that one run has measured. A
missed target is marked, and does not change the exit code. The reports of the runs stay in results/bench/.
"""
