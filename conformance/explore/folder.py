"""Writes the result of a search: findings.json, and a folder for each finding."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from conformance.base.errors import Failure, SetupError
from conformance.base.text import printable
from conformance.explore.findings import Findings, StoredFinding
from conformance.explore.options import DIFFERS, ORACLES, STALE, UNSETTLED
from conformance.explore.replay_file import Replay
from conformance.explore.scenario_file import scenario_file
from conformance.explore.search import SearchStats
from conformance.explore.symptoms import INVARIANT
from conformance.explore.triage import Finding
from conformance.output.bundle import RESULT, list_as_own, result_text
from conformance.output.folder import REPLAY, SEARCH, remove_earlier, timestamp, write_files
from conformance.results.defects import UNREPORTED
from conformance.results.model import CaseResult, Outcome
from conformance.steps.model import in_words


class Folder:
    def __init__(
        self, path: Path, origin: Mapping[str, str], gates: Mapping[str, bool], seed: int | None
    ) -> None:
        """`origin` has the fields of a replay file that say where the findings were made."""
        self.path = path
        self._origin, self._gates, self._seed = origin, gates, seed
        self._written: set[str] = set()

    def begin(self) -> None:
        remove_earlier(self.path, SEARCH)
        self.write(SearchStats(), is_complete=False)

    def write(
        self, stats: SearchStats, is_complete: bool, of_snapshot: Mapping[str, Any] | None = None
    ) -> None:
        index = Findings(
            schema=1,
            cases=stats.cases,
            questions=stats.questions,
            findings=list(map(_entry, stats.findings)),
            complete=is_complete,
            written=timestamp(),
            seed=self._seed,
            seconds=round(stats.seconds, 1),
            undecided=stats.undecided,
            unconfirmed=len(stats.unconfirmed),
            seen_once=[printable(each.summary) for each in stats.unconfirmed],
            cluster=stats.cluster,
            against=stats.against,
            **(of_snapshot or {}),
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
        files = {
            REPLAY: Replay.model_validate({**found, **self._origin}).as_text(),
            "steps.txt": story(finding),
            RESULT: result_text(_as_case(finding)),
            "test_finding.py": scenario_file(finding, self._gates),
            **finding.trial.evidence,
        }
        list_as_own(self.path / finding.id, files)
        write_files(self.path / finding.id, files)
        self._written.add(finding.id)


def _as_case(finding: Finding) -> CaseResult:
    symptom = finding.symptom
    race = f"It showed in {finding.shown} of {finding.replays} replays."
    failure = Failure(printable(symptom.seen), race, symptom.subject if symptom.kind == INVARIANT else "")
    return CaseResult(finding.id, outcome=Outcome.FAILED, meaning=symptom.summary, failures=[failure])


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
