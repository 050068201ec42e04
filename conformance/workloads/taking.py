"""Takes a snapshot of a user's cluster. It sends only GET requests, and holds one page at a time.

The kinds are listed one after another, and a list whose continue token has expired goes on at a newer
resource version. So the file does not show a single moment, which matters during a large rollout.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path

import orjson

from conformance.api import kinds
from conformance.api.client import ApiError, Client
from conformance.api.fields import kept
from conformance.api.kinds import Kind, Object
from conformance.base.data import cluster_data
from conformance.base.errors import SetupError, UsageError
from conformance.workloads.documents import read_objects
from conformance.workloads.header import SnapshotHeader, is_header

_CRON_JOB = Kind("CronJob", "batch/v1", "cronjobs", namespaced=True)
_DEVICE_GROUP = "resource.k8s.io"
# The cluster changes meanwhile. Pods come first, so that the nodes and claims of a new pod are listed too.
KINDS = (
    *(kinds.POD, kinds.CLAIM, kinds.VOLUME, kinds.ATTACHMENT, kinds.NODE, kinds.CSI_NODE, kinds.CSI_DRIVER),
    *(kinds.STORAGE_CLASS, kinds.CAPACITY, kinds.NAMESPACE, kinds.RUNTIME_CLASS, kinds.PRIORITY_CLASS),
    *(kinds.DEPLOYMENT, kinds.REPLICA_SET, kinds.STATEFUL_SET, kinds.DAEMON_SET, kinds.JOB, _CRON_JOB),
    *(kinds.BUDGET, kinds.SERVICE),
    *(kinds.DEVICE_CLAIM, kinds.DEVICE_TEMPLATE, kinds.DEVICE_SLICE, kinds.DEVICE_CLASS),
)

OnPage = Callable[[Kind, int, bool], None]
"""Is told the kind, how many of its objects have been listed so far, and whether those are all."""


@dataclass
class ListRights:
    """The kinds that the user may list, in the version that is served, and those that the user may not."""

    allowed: list[Kind] = field(default_factory=list)
    forbidden: list[Kind] = field(default_factory=list)


def list_rights(client: Client) -> ListRights:
    """Ask for one object of each kind. A kind that the cluster does not serve is in neither list."""
    rights = ListRights()
    for kind in KINDS:
        try:
            is_of_devices = kind.api_version.startswith(_DEVICE_GROUP)
            if served := client.served_kind(kind.name, _DEVICE_GROUP) if is_of_devices else kind:
                client.request("GET", served.path(), None, {"limit": "1"})
                rights.allowed.append(served)
        except ApiError as error:
            if error.status == HTTPStatus.FORBIDDEN:
                rights.forbidden.append(kind)
            elif error.status != HTTPStatus.NOT_FOUND:
                raise
    return rights


def snapshot_text(
    client: Client, header: SnapshotHeader, listed: list[Kind], on_page: OnPage
) -> Iterator[bytes]:
    """Yield the file in pieces. It is a List as kubectl prints one, with an object on each line."""
    yield b'{"apiVersion": "v1", "kind": "List", "items": [\n' + orjson.dumps(header.as_item())
    for kind in listed:
        count = 0
        try:
            for page in client.pages(kind.path(), outlast_expiry=True):
                items = page.get("items") or ()
                yield from (b",\n" + orjson.dumps(_shareable(kind, each)) for each in items)
                on_page(kind, count := count + len(items), not page["metadata"].get("continue"))
        except ApiError as error:
            raise SetupError(
                f"The list of {kind.plural} broke off after {count:,} objects. Try again. {error}"
            ) from None
    yield b"\n]}\n"


def check_replaceable(file: Path) -> None:
    """Refuse to overwrite anything but an empty file, or a snapshot that has our header."""
    try:
        if not file.exists() or (
            file.is_file() and (not file.stat().st_size or is_header(next(read_objects(file), None)))
        ):
            return
    except UsageError:
        pass  # A file that cannot be parsed is not a snapshot.
    raise UsageError(f"{file} is not from `conformance snapshot` and would be lost. Give another --out.")


def _shareable(kind: Kind, item: Object) -> Object:
    data = cluster_data("snapshot")
    rule = {"metadata": data["metadata"], **data["kinds"].get(kind.name, data["parts"]["controller"])}
    return {"apiVersion": kind.api_version, "kind": kind.name, **kept(item, rule)}
