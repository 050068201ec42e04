"""The first object in a file that `conformance snapshot` wrote. The output of kubectl has none."""

from pathlib import Path
from typing import Any, Final, Literal

from pydantic import BaseModel, Field, ValidationError

from conformance.base.errors import UsageError

HEADER = "SnapshotHeader"
_API_VERSION = "conformance.test/v1"
FORMAT: Final = 1


class SnapshotHeader(BaseModel, frozen=True):
    """Says where a snapshot is from, and which kinds were asked for.

    A snapshot is JSON or YAML, as one List or as many documents. `conformance snapshot` writes a JSON List
    with one object on each line, and only the fields in clusters/snapshot.yaml. The first object is this
    header, with `kind: SnapshotHeader` and `apiVersion: conformance.test/v1`. It has no server address and no
    credentials. The output of kubectl has no header.
    """

    format: Literal[1]
    """A file of a later format is refused."""
    context: str
    """The name of the kubeconfig's context."""
    time: str
    """When the listing began."""
    server_version: str = Field(alias="serverVersion")
    """The API server's `gitVersion`."""
    listed: tuple[str, ...]
    """The kinds whose objects are all in the file, even if there are none."""
    forbidden: tuple[str, ...]
    """The kinds that the user had no right to list. A kind that is not served is in neither list."""

    def as_item(self) -> dict[str, Any]:
        fields = self.model_dump(mode="json", by_alias=True)
        return {"apiVersion": _API_VERSION, "kind": HEADER, "metadata": {"name": "header"}, **fields}


def is_header(item: Any) -> bool:
    return isinstance(item, dict) and item.get("kind") == HEADER


def checked_header(file: Path, item: dict[str, Any]) -> SnapshotHeader:
    if isinstance(version := item.get("format"), int) and version > FORMAT:
        raise UsageError(
            f"{file} is a snapshot of format {version}, and this suite reads format {FORMAT}. "
            "Upgrade the suite, or take the snapshot again with this one."
        )
    try:
        return SnapshotHeader.model_validate(item)
    except ValidationError as error:
        field = error.errors()[0]["loc"][0]
        raise UsageError(f"{file}: its header has no valid `{field}`. Take the snapshot again.") from None
