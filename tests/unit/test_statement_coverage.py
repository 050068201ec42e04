from pathlib import Path

from tools.statement_coverage import blocks_of, never_entered, share

PROFILE = """mode: set
conformance.test/build/kube-scheduler/main.go:14.13,17.12 3 1
k8s.io/kubernetes/pkg/scheduler/apis/config/types.go:5.1,6.2 50 0
k8s.io/kubernetes/pkg/scheduler/a.go:10.20,12.3 2 1
k8s.io/kubernetes/pkg/scheduler/a.go:12.3,14.2 1 0
k8s.io/kubernetes/pkg/scheduler/a.go:20.20,22.3 1 0
k8s.io/kubernetes/pkg/scheduler/a.go:31.20,40.3 3 0
k8s.io/kubernetes/pkg/scheduler/a.go:40.3,42.2 1 0
"""
FUNCTIONS = """k8s.io/kubernetes/pkg/scheduler/a.go:10:\tentered\t\t66.7%
k8s.io/kubernetes/pkg/scheduler/a.go:20:\tsmall\t\t0.0%
k8s.io/kubernetes/pkg/scheduler/a.go:30:\t*Queue.Large\t0.0%
total\t(statements)\t25.0%
"""


def test_share_is_of_statements_outside_the_api_packages():
    blocks = list(blocks_of(PROFILE))

    assert {block.file for block in blocks} == {Path("pkg/scheduler/a.go")}
    assert share(blocks) == 25


def test_functions_never_entered_come_largest_first():
    assert never_entered(blocks_of(PROFILE), FUNCTIONS) == [
        (4, "pkg/scheduler/a.go:30 *Queue.Large"),
        (1, "pkg/scheduler/a.go:20 small"),
    ]
