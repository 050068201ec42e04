"""Checks the invariants over each side's whole history, and compares what broke on the two."""

from dataclasses import replace

from conformance.cost.rounds import CostRounds
from conformance.cost.running import WorkloadRunner
from conformance.history.invariants import Violation
from conformance.results.cost import Breach


def breaches_of(rounds: CostRounds, files: dict[str, bytes]) -> list[Breach]:
    """End both histories. That of a side with a violation is added to `files`."""
    found: list[dict[str, Breach]] = []
    for runner, violations, gauges, side in zip(
        rounds.runners, rounds.on_both(_violations), rounds.wrong_gauges, ("before", "after"), strict=True
    ):
        own = {
            series: Breach(series, f"{series} was {count:g} although no pod was left.", workload)
            for series, (workload, count) in gauges.items()
        }
        for each in reversed(violations):
            own[each.invariant] = Breach(each.invariant, each.text, is_judged=each.is_failure)
        if violations and runner.plane.session.has_history:
            runner.plane.session.note_withheld()
            files[f"history.{side}.jsonl"] = runner.plane.session.stored_history().read_bytes()
        found.append(own)
    old, new = found
    return [replace(each, on_old=check in old, on_new=check in new) for check, each in (old | new).items()]


def _violations(runner: WorkloadRunner) -> list[Violation]:
    plane = runner.plane
    plane.session.finalize()
    plane.recorder.finish(plane.scope.timeout_s, None if plane.session.api_is_up else "it has stopped.")
    if not plane.session.has_history:
        plane.recorder.raise_if_aborted()
    violations = plane.session.violations() + plane.cluster.detected()
    excused = {name for each in plane.cluster.spec.restrictions for name in each.breaks}
    return [each for each in violations if each.invariant not in excused]
