"""Says which files a run, a search and a qualification write to --out."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conformance.output.bundle import is_bundle

ALLURE_RESULTS = "allure-results"
REPLAY = "replay.json"
EVIDENCE = "qualification-evidence.json"

_BY_ALLURE = re.compile(r"[0-9a-f-]{36}-((result|container|globals)\.json|attachment\..*)(\.tmp)?")


@dataclass(frozen=True)
class Layout:
    verdicts: tuple[str, ...]
    """The files that state the result. The first is the index, a JSON object."""
    index_keys: set[str]
    """An index with these keys shows that the suite wrote the folder's result."""
    subfolders: Callable[[Path, Any], list[Path]] = lambda _folder, _index: []
    """Finds the result's bundles or findings. Each of them lists its own files."""
    other_files: Callable[[Path], list[Path]] = lambda _folder: []
    """Finds the result's files that state no verdict, and so are never hidden."""
    rendered_later: tuple[str, ...] = ()
    """Pages that another tool makes from the result. They would go on showing it after it is replaced."""

    @property
    def index(self) -> str:
        return self.verdicts[0]


def _bundles(folder: Path, report: Any) -> list[Path]:
    reported = [case["bundle"] for case in report["scenarios"] if case.get("bundle")]
    return [each for each in folder.iterdir() if is_bundle(each, reported)]


def _allure_files(folder: Path) -> list[Path]:
    # Users put files of their own beside Allure's, such as categories.json.
    return [file for file in folder.glob(f"{ALLURE_RESULTS}/*") if _BY_ALLURE.fullmatch(file.name)]


def _findings(folder: Path, index: Any) -> list[Path]:
    listed = {each["replay"] for each in index["findings"]}
    return [file.parent for file in folder.glob(f"*/{REPLAY}") if f"{file.parent.name}/{REPLAY}" in listed]


RUN = Layout(
    ("report.json", "report.html", "junit.xml", "summary.md"),
    {"schema", "result", "clusters", "scenarios"},
    _bundles,
    _allure_files,
    rendered_later=("allure-report/index.html",),
)
SEARCH = Layout(("findings.json",), {"findings"}, _findings)
QUALIFICATION = Layout(
    ("qualification.json", "qualification.html", "qualification.md"),
    {"schema", "verdict", "blockers"},
    other_files=lambda folder: list(folder.glob(EVIDENCE)),
)
