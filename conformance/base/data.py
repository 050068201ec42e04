"""Finds the scenarios and data files, which are inside the package in a wheel and beside it in a checkout."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml

_PACKAGE = Path(__file__).resolve().parents[1]
_HOME = _PACKAGE if (_PACKAGE / "clusters").is_dir() else _PACKAGE.parent

SCENARIOS = _HOME / "scenarios"
CLUSTERS = _HOME / "clusters"
KNOWN_DEFECTS = CLUSTERS / "known-defects.yaml"
DELIBERATE_CHANGES = CLUSTERS / "deliberate-changes.yaml"

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@cache
def cluster_data(name: str) -> dict[str, Any]:
    """Return the content of one file in `clusters/`. All callers share the result, so do not change it."""
    data: dict[str, Any] = yaml.load((CLUSTERS / f"{name}.yaml").read_bytes(), _LOADER)
    return data
