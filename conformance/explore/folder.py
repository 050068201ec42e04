"""What a search writes: findings.json, and a folder for each finding."""

import json
import os
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from conformance.base.errors import SetupError, UsageError
from conformance.base.text import printable
from conformance.explore.findings import Findings, StoredFinding
from conformance.explore.options import DIFFERS, ORACLES, STALE, UNSETTLED
from conformance.explore.replay_file import Replay
from conformance.explore.scenario_file import scenario_file
from conformance.explore.search import SearchStats
from conformance.explore.triage import Finding
from conformance.output.folder import check_writable, plain_write_errors, write_whole
from conformance.output.folder_lock import taken
from conformance.output.own_files import (
    hidden,
    list_as_own,
    read_verdict,
    remove_own_files,
    remove_verdict,
    timestamp,
)
from conformance.results.defects import UNREPORTED
from conformance.steps.model import in_words

INDEX, REPLAY = "findings.json", "replay.json"


class Folder:
    def __init__(
        self, path: Path, origin: Mapping[str, str], gates: Mapping[str, bool], seed: int | None
    ) -> None:
        """`origin` has the fields of a replay file that say where the findings were made."""
        self.path = path
        self._origin, self._gates, self._seed = origin, gates, seed
        self._written: set[str] = set()

    def begin(self) -> None:
        remove_search(self.path)
        with plain_write_errors(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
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
            write_whole(self.path / INDEX, json.dumps(index, indent=1).encode() + b"\n")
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
            "test_finding.py": scenario_file(finding, self._gates),
        }
        folder = self.path / finding.id
        list_as_own(folder, files | finding.trial.evidence)
        for name, text in (files | finding.trial.evidence).items():
            (folder / name).write_text(text, encoding="utf-8")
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
    symptom = finding.symptom
    steps = (f"{number}. {words}" for number, words in enumerate(in_words(finding.trial.case.steps), 1))
    race = [f"It is a race: it showed in {finding.shown} of {finding.replays} replays."]
    seen = [symptom.seen] * (symptom.seen != symptom.summary)
    return printable(
        "\n".join([symptom.summary, *steps, *seen, *race * (finding.shown < finding.replays), ""])
    )


def taken_for_search(folder: Path, replay: Path | None) -> AbstractContextManager[None]:
    def check(_: Path) -> None:
        if replay and os.path.isfile(replay) and replay.resolve().is_relative_to(folder.resolve()):  # noqa: PTH113
            raise UsageError(f"--out would replace the search that {replay} is from. Give another, or none.")
        earlier_findings(folder)

    return taken(folder, [INDEX], check)


def remove_search(folder: Path) -> None:
    """Remove an earlier search's files, and no others."""
    with plain_write_errors(folder):
        for earlier in earlier_findings(folder):
            remove_own_files(earlier)
        remove_verdict(folder / INDEX)


def earlier_findings(folder: Path) -> list[Path]:
    """The folders that an earlier search left there. It refuses a place where more would be lost."""
    check_writable(folder)
    if not ((folder / INDEX).exists() or hidden(folder / INDEX).exists()):
        return []
    with suppress(OSError, ValueError, KeyError, TypeError):
        listed = {each["replay"] for each in json.loads(read_verdict(folder / INDEX))["findings"]}
        return [
            file.parent for file in folder.glob(f"*/{REPLAY}") if f"{file.parent.name}/{REPLAY}" in listed
        ]
    raise UsageError(f"{folder / INDEX} is not from an earlier search and would be lost. Give another --out.")
