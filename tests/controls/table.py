"""For every scenario, one case, a fault, and the words in which that case must then fail.

Each file of areas/ has CONTROLS, and may add to the tables of neighbours.py and useless_schedulers.py.
"""

import importlib
from pathlib import Path

_FILES = sorted(Path(__file__).with_name("areas").glob("*.py"))
_AREAS = [importlib.import_module(f"tests.controls.areas.{file.stem}") for file in _FILES]


def gathered(table):
    return {id: entry for area in _AREAS for id, entry in getattr(area, table, {}).items()}


CONTROLS, WITH_AUTOSCALER, AFTER_SIX_MINUTES, ON_KIND = map(
    gathered, ("CONTROLS", "WITH_AUTOSCALER", "AFTER_SIX_MINUTES", "ON_KIND")
)
SCENARIO_CONTROLS = {id.partition("[")[0]: control for id, control in (CONTROLS | ON_KIND).items()}
