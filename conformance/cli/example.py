"""The `example` command."""

import json

import click

from conformance.workloads.example import TRAPS, cluster, manifests


@click.command("example")
@click.option("--nodes", type=int, default=60, show_default=True, help="It is 6, or at least 18.")
@click.option("--pods", type=int, help="The default is 10 for each node, or 30 in all with --nodes 6.")
@click.option(
    "--trap", "traps", multiple=True, type=click.Choice(TRAPS), help="Add this problem. Repeatable."
)
@click.option("--manifests", "only_manifests", is_flag=True, help="Print only the workloads' manifests.")
def print_example(nodes: int, pods: int | None, traps: tuple[str, ...], only_manifests: bool) -> None:
    """Print the snapshot of an example cluster, on which you can try `qualify`, `rehearse` and `explain`.

    The cluster runs Kubernetes 1.33 in three zones. It is healthy unless --trap adds a problem to it.

    \b
    Traps:
      budget         a PodDisruptionBudget allows no eviction
      bare-pod       a pod has no controller
      full-pool      a pool has no room for the pods of a drained node
      local-volume   a pod's volume is on one node
      preemption     an evicted pod makes room by preempting another
      stuck-rollout  a rollout needs a surge pod for which there is no room
      one-zone       a workload may run in only one zone
      full-zone      a pod's volume is in a zone that has no node large enough
      not-in         a workload has an anti-affinity that some releases misread

    \b
    Exit codes:
      0  it was printed
      2  bad usage
    """
    try:
        items = cluster(nodes, pods, traps)
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    if only_manifests:
        items = manifests(items)
    click.echo(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
