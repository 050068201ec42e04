"""The `conformance` command, a thin layer over pytest.

What is slow to load is imported by the command that needs it, so that `--help` and `list` answer at once.
"""

import click

from conformance.cli import draining, exploring, machine, results, running

_COMMANDS = [
    running.run,
    running.list_cases,
    exploring.explore,
    results.merge_runs,
    results.compare_runs,
    results.check_history,
    machine.doctor,
    machine.clean,
    machine.build_node_image,
    draining.drain_node,
]


@click.group(
    commands=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="kube-scheduling-conformance")
def main() -> None:
    """Check how a real Kubernetes schedules pods that need storage."""
