"""Reads the --accepted file, which lists the blocking findings (blockers) that a user accepts."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated

from conformance.base.errors import UsageError
from conformance.base.file_models import NOT_EMPTY, FileModel, Line, Several, place_of
from conformance.base.ids import is_match
from conformance.base.text_files import read_yaml

_MOST_MIB = 1


class _Entry(FileModel, frozen=True):
    id: Annotated[Line, NOT_EMPTY]
    """An id from qualification.html, in which `*` stands for any text and `?` for any character. A pattern
    that would accept nearly anything is refused: unless it begins with an area or a namespace, it must spell
    out three characters in a row and match at most a fifth of the known defects."""
    reason: Annotated[Line, NOT_EMPTY]
    """Why this does not block you. The page shows it."""


class _AcceptedFile(FileModel, frozen=True):
    """A YAML file for `qualify --accepted`, such as examples/accepted.yaml.

    It can accept a blocker, a failure that could not be told from a race, and a gap in the input, such as
    `manifests.unread:...`, `snapshot.incomplete:...`, `snapshot.fits-nowhere:...` or `snapshot.refused`. It
    cannot accept a lack of checks. A known defect has the id of its entry. Another failure has the id of its
    case, with `:unlisted` added if a defect has that id too. With several hops, an id counts in all of them.
    """

    hint = (
        "An --accepted file has `schema: 1`, and under `accepted:` an `id` and a `reason` for each blocker."
    )

    accepted: Several[_Entry] = ()
    """The findings that do not block."""


def read_accepted(file: Path, listed: Collection[str]) -> dict[str, str]:
    """Return the user's reason for each accepted id or pattern. `listed` has the known defects' ids."""
    content, root = read_yaml(file, _MOST_MIB, _AcceptedFile.hint)
    entries = _AcceptedFile.of_file(file, content, root).accepted
    for index, entry in enumerate(entries):
        if _is_too_wide(entry.id, listed):
            raise UsageError(
                f"{place_of(file, root, ['accepted', index])}: This id would accept anything, or nearly so. "
                "Copy a blocker's id from qualification.html, or name an area, as in `devices.*`."
            )
    return {entry.id: entry.reason for entry in entries}


def _is_too_wide(pattern: str, listed: Collection[str]) -> bool:
    """Return whether a wildcard pattern is too broad: it has no prefix like `devices.` and no rare word."""
    if re.fullmatch(r"[^*?]+|[\w-]+[./].*", pattern):
        return False
    return not re.search(r"\w{3}", pattern) or sum(is_match(id, pattern) for id in listed) > len(listed) / 5
