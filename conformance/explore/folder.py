"""What a search writes: findings.json, and a folder for each finding."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from conformance.base.errors import SetupError, UsageError
from conformance.base.versions import Version
from conformance.explore.replay_file import Replay
from conformance.explore.search import Finding, SearchStats
from conformance.report.defects import UNREPORTED, Defect
from conformance.report.folder import check_writable, plain_write_errors, write_whole
from conformance.report.folder_lock import locked
from conformance.report.text import printable
from conformance.steps.model import Step, in_words

SCHEMA = 1
INDEX, REPLAY = "findings.json", "replay.json"

_SCENARIO = """from conformance import StepRunner, World, scenario


@scenario("explored.{id}", needs=StepRunner.NEEDS{gates})
def test_finding(world: World) -> None:
    {meaning}
    runner = StepRunner(world)
{steps}
    runner.expect_nobody_stranded()
"""


class Folder:
    def __init__(
        self,
        path: Path,
        origin: Mapping[str, str],
        gates: Mapping[str, bool],
        defects: Sequence[Defect],
        seed: int | None,
    ) -> None:
        """`origin` has the fields of a replay file that say where the findings were made."""
        self.path = path
        self._origin, self._gates, self._seed = origin, gates, seed
        self._defects = [each for each in defects if each.affects(Version.parse(origin["version"]))]
        self._written: set[str] = set()

    def known(self, finding: Finding) -> Defect | None:
        return next((defect for defect in self._defects if defect.is_found_as(finding.symptom.id)), None)

    def begin(self) -> None:
        with plain_write_errors(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
        self.write(SearchStats(), is_complete=False)

    def write(self, stats: SearchStats, is_complete: bool) -> None:
        index = {
            "schema": SCHEMA,
            "cases": stats.cases,
            "findings": list(map(self._entry, stats.findings)),
            "complete": is_complete,
            "seed": self._seed,
            "seconds": round(stats.seconds, 1),
            "undecided": dict(stats.undecided),
            "unconfirmed": stats.unconfirmed,
            "cluster": stats.cluster and asdict(stats.cluster),
        }
        try:
            for finding in stats.findings:
                if finding.symptom.id not in self._written:
                    self._write_finding(finding)
            write_whole(self.path / INDEX, json.dumps(index, indent=1).encode() + b"\n")
        except OSError as error:
            raise SetupError(f"Cannot write to {self.path}: {error.strerror}. Give another --out.") from None

    def _entry(self, finding: Finding) -> dict[str, object]:
        symptom, defect = finding.symptom, self.known(finding)
        return {
            "id": symptom.id,
            "kind": symptom.kind,
            "summary": printable(symptom.summary),
            "steps": list(in_words(finding.trial.steps)),
            "replay": f"{symptom.id}/{REPLAY}",
            "scenario": f"{symptom.id}/test_finding.py",
            "known": defect is not None,
            "known_as": defect and defect.scenario,
            "upstream": [defect.upstream] if defect and defect.upstream != UNREPORTED else [],
            "duplicates": finding.duplicates,
            "after_s": round(finding.after_s, 1),
        }

    def _write_finding(self, finding: Finding) -> None:
        symptom, steps = finding.symptom, finding.trial.steps
        summary = printable(symptom.summary)
        found = {"kind": symptom.kind, "subject": symptom.subject, "steps": steps, "summary": summary}
        replay = Replay.model_validate({**found, **self._origin})
        scenario = _SCENARIO.format(
            id=symptom.id,
            gates=f", gates={dict(self._gates)!r}" if self._gates else "",
            meaning=json.dumps(f"This must not happen: {summary}"),
            steps="\n".join(f"    {_call(step)}" for step in steps),
        )
        files = {REPLAY: replay.as_text(), "steps.txt": story(finding), "test_finding.py": scenario}
        folder = self.path / symptom.id
        folder.mkdir(exist_ok=True)
        for name, text in (files | finding.trial.evidence).items():
            (folder / name).write_text(text, encoding="utf-8")
        self._written.add(symptom.id)


def story(finding: Finding) -> str:
    steps = (f"{number}. {words}" for number, words in enumerate(in_words(finding.trial.steps), 1))
    return printable("\n".join([finding.symptom.summary, *steps, finding.symptom.seen, ""]))


@contextmanager
def taken_for_search(folder: Path, replays: Sequence[Path]) -> Iterator[None]:
    """Lock it and remove an earlier search, whose verdict must not outlast one that is refused or killed."""
    with locked(folder):
        for file in filter(os.path.isfile, replays):
            if file.resolve().is_relative_to(folder.resolve()):
                raise UsageError(
                    f"--out would replace the search that {file} is from. Give another, or none."
                )
        with plain_write_errors(folder):
            for earlier in earlier_findings(folder):
                shutil.rmtree(earlier)
            (folder / INDEX).unlink(missing_ok=True)
        yield


def earlier_findings(folder: Path) -> list[Path]:
    """The folders that an earlier search left there. It refuses a place where more would be lost."""
    check_writable(folder)
    if not (folder / INDEX).exists():
        return []
    with suppress(OSError, ValueError, KeyError, TypeError):
        listed = {each["replay"] for each in json.loads((folder / INDEX).read_bytes())["findings"]}
        return [
            file.parent for file in folder.glob(f"*/{REPLAY}") if f"{file.parent.name}/{REPLAY}" in listed
        ]
    raise UsageError(f"{folder / INDEX} is not from an earlier search and would be lost. Give another --out.")


def _call(step: Step) -> str:
    def literal(value: object) -> str:
        return json.dumps(value) if isinstance(value, str | tuple) else repr(value)

    arguments = [literal(step.name), *(f"{key}={literal(value)}" for key, value in step.items)]
    return f"runner.{step.verb}({', '.join(arguments)})"
