"""Writes the result of a search: findings.json, and a folder for each finding."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from conformance.base.errors import Failure, PodSign, SetupError
from conformance.base.text import printable
from conformance.explore.findings import Findings, StoredFinding
from conformance.explore.options import DIFFERS, ORACLES, STALE, STRANDED, UNSETTLED
from conformance.explore.replay_file import Replay
from conformance.explore.search import SearchStats
from conformance.explore.symptoms import INVARIANT
from conformance.explore.triage import Finding
from conformance.output.bundle import RESULT, list_as_own, result_text
from conformance.output.folder import REPLAY, SEARCH, remove_earlier, timestamp, write_files
from conformance.results.defects import UNREPORTED
from conformance.results.model import CaseResult, Outcome
from conformance.steps.model import Step, in_words

_SCENARIO = """from conformance import {imports}StepRunner, World, scenario


@scenario("explored.{id}", needs={needs}{gates})
def test_finding(world: World) -> None:
    {meaning}
{body}
"""
_ENDINGS = {
    STRANDED: "runner.expect_nobody_stranded()",
    STALE: "runner.expect_nothing_stale()",
    UNSETTLED: "runner.expect_settled()",
    DIFFERS: "runner.answers()",
}


@dataclass
class Folder:
    path: Path
    origin: Mapping[str, str]
    """The fields of replay.json that name the releases and feature gates that were tested."""
    gates: Mapping[str, bool]
    seed: int | None
    _written: set[str] = field(default_factory=set)

    def begin(self) -> None:
        remove_earlier(self.path, SEARCH)
        self.write(SearchStats(), is_complete=False)

    def write(self, stats: SearchStats, is_complete: bool, **of_snapshot: Any) -> None:
        index = Findings(
            schema=1,
            cases=stats.cases,
            questions=stats.questions,
            findings=list(map(_entry, stats.findings)),
            complete=is_complete,
            written=timestamp(),
            seed=self.seed,
            seconds=round(stats.seconds, 1),
            undecided=stats.undecided,
            unconfirmed=len(stats.unconfirmed),
            seen_once=[printable(each.summary) for each in stats.unconfirmed],
            cluster=stats.cluster,
            against=stats.against,
            pairs=len(stats.pairs.possible) if stats.pairs else 0,
            deciding_pairs=stats.pairs.decided if stats.pairs else 0,
            new_fields=stats.new_fields,
            **of_snapshot,
        ).as_json()
        try:
            for finding in stats.findings:
                if finding.id not in self._written:
                    self._write_finding(finding)
            write_files(self.path, {SEARCH.index: json.dumps(index, indent=1) + "\n"})
        except OSError as error:
            raise SetupError(f"Cannot write to {self.path}: {error.strerror}. Give another --out.") from None

    def _write_finding(self, finding: Finding) -> None:
        symptom = finding.symptom
        found = {
            "kind": symptom.kind,
            "subject": symptom.subject,
            "steps": finding.trial.case.steps,
            "summary": printable(symptom.summary),
            "part": min(symptom.causes) if symptom.kind in (DIFFERS, STALE, UNSETTLED) else "",
            "oracle": "" if symptom.kind in ORACLES else finding.trial.case.oracles[0],
            "replays": finding.replays if finding.shown < finding.replays else 1,
        }
        race = f"It showed in {finding.shown} of {finding.replays} replays."
        failure = Failure(printable(symptom.seen), race, symptom.subject if symptom.kind == INVARIANT else "")
        if symptom.kind == STRANDED:
            failure = replace(failure, pod=symptom.subject, sign=PodSign.STUCK)
        case = CaseResult(finding.id, outcome=Outcome.FAILED, meaning=symptom.summary, failures=[failure])
        files = {
            REPLAY: Replay.model_validate({**found, **self.origin}).as_text(),
            "steps.txt": story(finding),
            RESULT: result_text(case),
            "test_finding.py": _scenario_file(finding, self.gates),
            **finding.trial.evidence,
        }
        list_as_own(self.path / finding.id, files)
        write_files(self.path / finding.id, files)
        self._written.add(finding.id)


def _entry(finding: Finding) -> StoredFinding:
    symptom, entry = finding.symptom, finding.known_as
    return StoredFinding(
        id=finding.id,
        kind=symptom.kind,
        summary=printable(symptom.summary),
        steps=list(in_words(finding.trial.case.steps)),
        traits=sorted(symptom.traits),
        replay=f"{finding.id}/{REPLAY}",
        scenario=f"{finding.id}/test_finding.py",
        known=entry is not None,
        known_as=entry.scenario if entry else None,
        deliberate=bool(entry and entry.is_deliberate),
        upstream=[entry.upstream] if entry and entry.upstream != UNREPORTED else [],
        shown=finding.shown,
        replays=finding.replays,
        duplicates=finding.duplicates,
        after_s=round(finding.after_s, 1),
    )


def story(finding: Finding) -> str:
    """Return the text of steps.txt: the symptom, and the steps that lead to it."""
    symptom = finding.symptom
    steps = (f"{number}. {words}" for number, words in enumerate(in_words(finding.trial.case.steps), 1))
    lines = [symptom.summary, *steps]
    if symptom.seen != symptom.summary:
        lines.append(symptom.seen)
    if finding.shown < finding.replays:
        lines.append(f"It is a race: it showed in {finding.shown} of {finding.replays} replays.")
    return printable("\n".join(lines) + "\n")


def _scenario_file(finding: Finding, gates: Mapping[str, bool]) -> str:
    symptom, case = finding.symptom, finding.trial.case
    oracle = symptom.kind if symptom.kind in ORACLES else case.oracles[0]
    ending = _ENDINGS[oracle]
    if symptom.kind == DIFFERS and (difference := symptom.difference):
        ending = f"runner.expect_answer({difference.name!r}, {difference.part!r}, {difference.there!r})"
    body = ["runner = StepRunner(world, asks=True)" if case.asks else "runner = StepRunner(world)"]
    if oracle in (STALE, DIFFERS):
        body.append("world.scheduler.start()")
    body += [*map(_call, case.steps), ending]
    needs = "StepRunner.NEEDS_TO_ASK" if case.asks else "StepRunner.NEEDS"
    further = ", ".join(f"Ability.{each.name}" for each in case.needs)
    return _SCENARIO.format(
        imports="Ability, " if case.needs else "",
        id=finding.id,
        needs=f"[*{needs}, {further}]" if further else needs,
        gates=f", gates={dict(gates)!r}" if gates else "",
        meaning=json.dumps(f"This must not happen: {printable(symptom.summary)}"),
        body="\n".join(f"    {line}" for line in body),
    )


def _call(step: Step) -> str:
    def literal(value: object) -> str:
        return json.dumps(value) if isinstance(value, str | tuple) else repr(value)

    arguments = [literal(step.name), *(f"{key}={literal(value)}" for key, value in step.items)]
    return f"runner.{step.verb}({', '.join(arguments)})"
