"""`qualify --gate NAME`: the evidence that a production readiness review asks for."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from conformance.base.errors import UsageError
from conformance.base.gates import gate_name
from conformance.base.text import count_of
from conformance.plugin.gate_flip import COST
from conformance.qualify.builds import Build, with_gates
from conformance.qualify.commands import Commands
from conformance.qualify.inquiry import Inquiry, note_coverage, note_evidence, note_skips, noting_if_not_run
from conformance.qualify.model import Item, Qualification
from conformance.qualify.regressions import Outcomes
from conformance.qualify.upgrade import SKEW, UPGRADE
from conformance.results.model import FAILING, GREEN, CaseResult, Outcome, Report

_EVIDENCE = {
    "lifecycle.gate-flip": "On, off and on again under traffic",
    UPGRADE: "Upgrade, downgrade and upgrade under traffic",
    SKEW: "Version skew",
}
_PODS = {"no_volume": "without volumes", "volume": "with a volume"}
# Less than this, per pod, comes of timers and conflicts.
_LEAST_CALLS = 0.5


class ReadinessCheck:
    """Making one gets the programs. It starts nothing."""

    def __init__(self, inquiry: Inquiry, gate: str) -> None:
        self._inquiry, self._gate, config = inquiry, gate, inquiry.config
        flipping = replace(config.cluster, flip_gate=gate)
        try:
            flipping.check()
            self._flipping = Build.of(replace(config, cluster=flipping), inquiry.say)
        except UsageError as error:
            raise UsageError(str(error).replace("--flip-gate", "--gate")) from None
        pinned = replace(
            self._flipping.config, cluster=replace(self._flipping.config.cluster, flip_gate=None)
        )
        # For repeats, to which --flip-gate would add its slow live flip.
        self._off, self._on = (
            Build.of(with_gates(pinned, {gate: on}), inquiry.say, f"{self._flipping.name} with it {word}")
            for on, word in ((False, "off"), (True, "on"))
        )

    def blank(self) -> Qualification:
        return Qualification(self._off.name, self._on.name, gate_name(self._gate))

    def run(self, commands: Commands, found: Qualification) -> None:
        with noting_if_not_run(found.doubts, "gate", "The gate was not flipped under traffic, nor measured."):
            arguments = [*self._flipping.arguments, *(f"--only={each}" for each in (*_EVIDENCE, COST))]
            report = commands.run("gate", "Flipping, upgrading and measuring", arguments)
            for id, title in _EVIDENCE.items():
                note_evidence(id, title, _cases_of(report, id), found)
            if without := sorted({each for own in report.flips_without_gate.values() for each in own}):
                summary = (
                    f"In upgrades, these ran without the gate as it was asked for: {', '.join(without)}."
                )
                found.not_checked.append(Item("upgrade", summary))
            _note_cost(_cases_of(report, COST), found)
        with noting_if_not_run(found.doubts, "cases", "The core profile did not run off and on."):
            arguments = [*self._flipping.arguments, *self._inquiry.selection]
            self._weigh(
                commands, commands.run("cases", "Running the core profile off and on", arguments), found
            )

    def _weigh(self, commands: Commands, report: Report, found: Qualification) -> None:
        off, on = (Outcomes(build, self._side(report, build is self._on)) for build in (self._off, self._on))
        note_coverage("off", off, found)
        note_coverage("on", on, found)
        note_skips(on, found)
        self._inquiry.note_limits(report, found)
        needing_it = {name: replace(case, outcome=Outcome.SKIPPED) for name, case in on.cases.items()}
        off.cases = {**needing_it, **off.cases}
        regressions = self._inquiry.regressions(commands, found)
        self._inquiry.weigh(off, on, regressions, found)
        differences = report.flip_differences
        # A failure that only the side with the gate off has may be a race too.
        cured = [each.case for each in differences if each.off in FAILING and each.on in GREEN]
        regressions.repeated(cured, on, off, Outcome.FAILED)
        changed = [
            each
            for each in differences
            if each.case not in regressions.unconfirmed and Outcome.ERROR not in (each.off, each.on)
        ]
        summary = (
            f"{count_of(len(report.flip_pairs))} ran both ways. The gate changes {len(changed)} of them."
        )
        found.checked.append(Item("differences", summary))
        meanings = {case.flip["case"]: case.meaning for case in report.scenarios if case.flip}
        found.changes += (
            Item(each.case, f"{each.off} when off, {each.on} when on: {meanings[each.case]}")
            for each in changed
        )

    def _side(self, report: Report, on: bool) -> dict[str, CaseResult]:
        """With the ids that they have without --flip-gate. One that fixes the gate is on one side alone."""
        cases = {}
        for case in report.scenarios:
            if not case.is_live_flip and case.gates.get(gate_name(self._gate), on) == on:
                name = case.flip["case"] if case.flip else case.id
                cases[name] = case if case.id in self._inquiry.cases else replace(case, id=name)
        return cases


def _cases_of(report: Report, scenario: str) -> dict[str, CaseResult]:
    return {case.id: case for case in report.scenarios if case.id.partition("[")[0] == scenario}


def _note_cost(cases: Mapping[str, CaseResult], found: Qualification) -> None:
    note_evidence(COST, "Scheduling is slowed by less than 20 %", cases, found)
    for figures in (each.figures for each in cases.values()):
        if "attempt_latency_ms_ratio.low" in figures:
            on, off = (figures[f"attempt_latency_ms.{each}"] for each in ("on", "off"))
            ratio = {each: figures[f"attempt_latency_ms_ratio.{each}"] for each in ("median", "low", "high")}
            summary = "Latency, on against off: {median:.2f} times (95 % interval {low:.2f} to {high:.2f})."
            detail = (
                f"{on:.2f} ms against {off:.2f} ms an attempt, over {figures['pairs']:g} pairs of rounds."
            )
            found.checked.append(Item("latency", summary.format(**ratio), detail, facts=ratio))
        found.checked += _added_calls(figures)


def _added_calls(figures: Mapping[str, float]) -> Iterator[Item]:
    for kind, words in _PODS.items():
        on, off = (
            {name.removeprefix(stem): count for name, count in figures.items() if name.startswith(stem)}
            for stem in (f"api_calls_per_pod.{kind}.gate_{each}." for each in ("on", "off"))
        )
        if on and off:
            added = {call: round(on.get(call, 0) - off.get(call, 0), 2) for call in sorted({*on, *off})}
            added = {call: count for call, count in added.items() if abs(count) >= _LEAST_CALLS}
            told = ", ".join(f"{count:+g} {call}" for call, count in added.items()) or "none"
            yield Item(
                f"api-calls-{kind}", f"API calls added for each pod {words}: {told}.", facts={"added": added}
            )
