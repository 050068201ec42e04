"""Loads and checks the user's own invariants from the files that --invariants names."""

import re
import runpy
import traceback
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from conformance.api.kinds import Kind
from conformance.base.errors import UsageError
from conformance.history.invariants import INVARIANTS
from conformance.history.invariants.base import Invariant

_MODULE = "conformance_invariants"
_METHODS = ("on_change", "on_entry", "violations")


def read_invariants(files: Sequence[Path]) -> tuple[type[Invariant], ...]:
    found = tuple(each for file in files for each in _defined_in(file))
    names = [each.name for each in (*INVARIANTS, *found)]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"There are two invariants named {twice[0]}. Rename yours.")
    return found


@cache
def _defined_in(file: Path) -> list[type[Invariant]]:
    if not file.is_file():
        raise UsageError(f"--invariants {file} is not a file. Name a Python file.")
    try:
        defined = runpy.run_path(str(file), run_name=_MODULE).values()
    except SyntaxError as error:
        raise UsageError(f"{error.filename or file}:{error.lineno or 1}: {error.msg}") from None
    except (Exception, SystemExit) as error:
        lines = [
            each.lineno for each in traceback.extract_tb(error.__traceback__) if each.filename == str(file)
        ]
        raise UsageError(f"{file}:{lines[-1] if lines else 1}: {type(error).__name__}: {error}") from None
    classes = [each for each in dict.fromkeys(filter(_is_invariant, defined)) if each is not Invariant]
    # A base class of other invariants needs no name.
    found = [each for each in classes if hasattr(each, "name") or not each.__subclasses__()]
    if not found:
        raise UsageError(
            f"{file} has no subclass of conformance.Invariant. docs/configuration.md has an example."
        )
    for each in found:
        _check(file, each)
    return found


def _is_invariant(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Invariant)


def _is_rule(value: object) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_rule(each) for key, each in value.items())
    return value is True


def _check(file: Path, invariant: type[Invariant]) -> None:
    """Refuse an invariant that is malformed, or that could never see anything and so would always hold."""
    place, name = f"{file}: {invariant.__name__}", getattr(invariant, "name", None)
    if not (isinstance(name, str) and re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name)):
        raise UsageError(f'{place} needs a name in lower case, as in name = "no-pod-on-spare-nodes".')
    reads: object = invariant.reads
    if not (isinstance(reads, tuple | list) and all(isinstance(each, Kind) for each in reads)):
        raise UsageError(f"{place} must list the kinds that it reads, as in reads = (kinds.POD,).")
    if invariant.keeps is not None and not _is_rule(invariant.keeps):
        raise UsageError(f'{place} must give the fields to keep as in keeps = {{"spec": {{"size": True}}}}.')
    own = [each for each in _METHODS if getattr(invariant, each) is not getattr(Invariant, each)]
    if not {"on_change", "on_entry"} & set(own):
        raise UsageError(f"{place} has neither on_change nor on_entry, so it would see nothing. Write one.")
    if "on_change" in own and not reads:
        raise UsageError(f"{place} has on_change but reads no kind. Add one, as in reads = (kinds.POD,).")
