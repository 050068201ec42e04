"""The options that only `rehearse` has."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from conformance.base.errors import UsageError
from conformance.base.options import Option, count_up_to, path_of
from conformance.providers.options import Place, version_or_folder
from conformance.results.rehearsal import DrainPlan, RehearsalStep


def _nodes(text: str) -> int:
    try:
        return 0 if text.strip() == "0" else count_up_to(5000)(text)
    except ValueError:
        raise ValueError("is not a number of nodes from 0 to 5000. Write one like 1.") from None


def _labels(texts: Sequence[str]) -> tuple[str, ...]:
    if bad := [each for each in texts if each.count("=") != 1 or "," in each]:
        raise UsageError(
            f"--lose {bad[0]} is not one LABEL=VALUE. Write it like topology.kubernetes.io/zone=a."
        )
    return tuple(dict.fromkeys("=".join(map(str.strip, each.split("="))) for each in texts))


@dataclass(frozen=True)
class RehearseOptions:
    # fmt: off
    snapshot: Annotated[Path | None, Option(
        "--snapshot", "Your cluster, from `conformance snapshot` or `kubectl get`. It is required.",
        "FILE", path_of)] = None
    old: Annotated[Place | None, Option(
        "--from",
        "What you run today: a release, or a folder of programs. With it, a step that has findings runs on "
        "this release too, to tell which of them are new.",
        "VERSION|DIR", version_or_folder)] = None
    new: Annotated[Place | None, Option(
        "--to",
        "What you want to run, which is required. Without --from, only this release is rehearsed, and the "
        "control-plane step only restarts it.",
        "VERSION|DIR", version_or_folder)] = None
    steps: Annotated[tuple[RehearsalStep, ...], Option(
        "--step", "Run only this step. The default is all four.",
        parse=lambda texts: tuple(each for each in RehearsalStep if each in texts),
        choices=tuple(RehearsalStep), repeatable=True)] = tuple(RehearsalStep)
    surge: Annotated[int, Option(
        "--surge", "drain: add this many new nodes before their old ones are drained. The default is 0.",
        "N", _nodes)] = 0
    max_unavailable: Annotated[int | None, Option(
        "--max-unavailable",
        "drain: how many nodes of a pool are drained before their new nodes are added. The default is 1, "
        "or 0 with --surge.",
        "N", _nodes)] = None
    in_place: Annotated[bool, Option(
        "--in-place",
        "drain: uncordon each drained node, as in an upgrade with kubeadm, and do not replace it. Its "
        "local volumes then survive. It does not go with --surge.")] = False
    lose: Annotated[tuple[str, ...], Option(
        "--lose",
        "zone-loss: lose the nodes with this label, which some node must have. The default is each zone in "
        "turn.",
        "LABEL=VALUE", _labels, repeatable=True)] = ()
    # fmt: on

    def plan(self, drain_command: Sequence[str]) -> DrainPlan:
        """Return how nodes are drained. Refuse options that contradict each other."""
        unavailable = self.max_unavailable
        if unavailable is None:
            unavailable = 0 if self.surge else 1
        plan = DrainPlan(self.surge, unavailable, self.in_place, tuple(drain_command))
        if not (plan.surge or plan.max_unavailable):
            raise UsageError("No node could be drained. Set --surge or --max-unavailable above 0.")
        if plan.surge and plan.in_place:
            raise UsageError("--in-place adds no nodes, so it does not go with --surge. Leave one out.")
        if plan != DrainPlan() and RehearsalStep.DRAIN not in self.steps:
            raise UsageError("The options of the drain have no effect on the other steps. Add --step drain.")
        if self.lose and RehearsalStep.ZONE_LOSS not in self.steps:
            raise UsageError("--lose has no effect on the other steps. Add --step zone-loss.")
        return plan
