"""A qualification: what was found, and the verdict that follows."""

from dataclasses import asdict, dataclass, field
from typing import Any

from conformance.results.model import ExitCode

SCHEMA = 1

GO, NO_GO, UNKNOWN = "go", "no-go", "unknown"
_UNWRITTEN = ("is_minor", "can_be_accepted")
_EXIT_CODES = {GO: ExitCode.OK, NO_GO: ExitCode.FAILED, UNKNOWN: ExitCode.SETUP}


@dataclass(frozen=True)
class Item:
    id: str
    summary: str
    detail: str = ""
    upstream: str = ""
    command: str = ""
    """It shows the thing again."""
    facts: dict[str, Any] = field(default_factory=dict)
    """What `detail` says, for scripts."""
    is_minor: bool = False
    """A page shows it only when unfolded."""
    can_be_accepted: bool = False
    """Although it is only a doubt."""


@dataclass
class Qualification:
    old: str
    new: str
    gate: str | None = None
    is_selection: bool = False
    """--only has left cases out."""
    blockers: list[Item] = field(default_factory=list)
    accepted: list[Item] = field(default_factory=list)
    doubts: list[Item] = field(default_factory=list)
    """What was not checked, and has to be for a `go`."""
    not_checked: list[Item] = field(default_factory=list)
    new_defects: list[Item] = field(default_factory=list)
    fixed_defects: list[Item] = field(default_factory=list)
    remaining_defects: list[Item] = field(default_factory=list)
    dormant_defects: list[Item] = field(default_factory=list)
    """Those that need a gate or a controller which is off."""
    changes: list[Item] = field(default_factory=list)
    gates: list[Item] = field(default_factory=list)
    lost_cures: list[Item] = field(default_factory=list)
    checked: list[Item] = field(default_factory=list)
    seconds: float = 0
    written: str = ""

    @property
    def verdict(self) -> str:
        return NO_GO if self.blockers else UNKNOWN if self.doubts else GO

    @property
    def exit_code(self) -> ExitCode:
        return _EXIT_CODES[self.verdict]

    def to_json(self) -> dict[str, Any]:
        lists = {name: value for name, value in vars(self).items() if isinstance(value, list)}
        written = {name: list(map(_written, items)) for name, items in lists.items()}
        doubts = [{**each, "decides": True} for each in written.pop("doubts")]
        return {
            "schema": SCHEMA,
            "verdict": self.verdict,
            "from": self.old,
            "to": self.new,
            "gate": self.gate,
            "seconds": round(self.seconds),
            "written": self.written,
            **written,
            "not_checked": [*doubts, *written["not_checked"]],
        }


def _written(item: Item) -> dict[str, Any]:
    fields = {name: value for name, value in asdict(item).items() if value and name not in _UNWRITTEN}
    facts = fields.pop("facts", {})
    return {**fields, **facts, "id": item.id, "summary": item.summary}
