"""Reads the cost step's workloads from their files."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import orjson
from pydantic import AfterValidator, Field, model_validator

from conformance.api import kinds
from conformance.api.kinds import Object
from conformance.base.components import CONTROLLER_MANAGER, SCHEDULER
from conformance.base.data import CLUSTERS, cluster_data
from conformance.base.errors import UsageError
from conformance.base.file_models import NOT_EMPTY, FileModel, Line, Several, from_text, one_of, place_of
from conformance.base.text_files import ManifestLoader, read_yaml
from conformance.results.cost import ALL_WORKLOADS
from conformance.workloads.reading import has_containers

OF_SNAPSHOT = "your-pods-"
"""With a number, the name of a workload that is made from a snapshot."""

SWEPT = (kinds.POD, kinds.DEVICE_CLAIM, kinds.ATTACHMENT, kinds.CLAIM, kinds.VOLUME)
"""Every object of these kinds is deleted after each run, in this order. Controllers create some of them."""

_SMALLER_BY = 4
_MOST_MIB = 1
_VARIABLE = re.compile(r"\$(n|node|size)\b")


def node_name(number: int) -> str:
    return f"node-{number % cluster_data('cost')['nodes']}"


def _manifest(item: Object) -> Object:
    match item:
        case {"apiVersion": str(), "kind": str(), "metadata": {"name": str(), **metadata}}:
            if "namespace" in metadata:
                raise ValueError("A workload gets a namespace of its own. Leave `namespace` out.")
            try:
                orjson.dumps(item)
            except TypeError:
                raise ValueError("A key is not text, or a number is too large. Put it in quotes.") from None
            return item
    raise ValueError("This must be one manifest, with apiVersion, kind and metadata.name.")


def _lasting(item: Object) -> Object:
    if item["kind"] in [kind.name for kind in SWEPT] or has_containers(item):
        raise ValueError("Pods, claims and volumes are deleted after each run. Create this in a step.")
    return item


def _name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,39}", text):
        raise ValueError("Write a name of up to 40 lower-case letters, digits and dashes.")
    return text


Manifest = Annotated[Object, AfterValidator(_manifest)]
Restartable = Annotated[str, from_text(lambda text: one_of((SCHEDULER, CONTROLLER_MANAGER), text))]
Share = Annotated[float, Field(ge=0, le=100)]


class Until(FileModel, frozen=True):
    """The state that a step waits for. Each number is a multiple of the workload's size."""

    pods: Share | None = None
    """All pods."""
    bound: Share | None = None
    """The pods that have a node."""
    waiting: Share | None = None
    """The pods that the scheduler has refused, or that have a scheduling gate."""
    tried: Share | None = None
    """The pods that are bound or waiting."""
    bound_claims: Share | None = None
    """The claims that have a volume."""
    attached: Share | None = None
    """The volumes that are attached."""


class WorkloadStep(FileModel, frozen=True):
    """A step has exactly one action.

    A manifest has no namespace. If its name has `$n` or `$node`, it stands for `size` objects. `$n` is a
    number that no other run has, `$node` is each node in turn, and `$size` is the size of this run.
    """

    create: Manifest | None = None
    """One manifest to create."""
    patch: Manifest | None = None
    """One manifest, as a JSON merge patch. It goes to the status subresource if it has `status`."""
    delete: Manifest | None = None
    """One manifest, which names what to delete."""
    stop: Restartable = ""
    """`kube-scheduler` or `kube-controller-manager`. A later step must start it."""
    start: Restartable = ""
    """The program that an earlier step stopped."""
    until: Until = Until()
    """The counts to wait for. Every step also waits until the programs are at rest."""

    @model_validator(mode="after")
    def _check_action(self) -> Self:
        if sum(map(bool, (self.create, self.patch, self.delete, self.stop, self.start))) != 1:
            raise ValueError("A step does one thing. Give one of create, patch, delete, stop and start.")
        return self

    @property
    def manifest(self) -> Object | None:
        return self.create or self.patch or self.delete


class CostWorkload(FileModel, frozen=True):
    name: Annotated[str, from_text(_name)]
    """Up to 40 lower-case letters, digits and dashes. `all` and `your-pods-*` are reserved."""
    summary: Line = ""
    """A sentence for the page."""
    size: Annotated[int, Field(ge=2 * _SMALLER_BY, le=5000)] = 100
    """The number by which costs are divided, from 8 to 5,000. The workload also runs at a quarter of it."""
    optional: bool = False
    """If true, it is no error that neither side serves one of its kinds."""
    batched: Several[Line] = ()
    """Requests, as VERB:RESOURCE, whose number depends on how many changes a controller takes in at once."""
    setup: Several[Annotated[Manifest, AfterValidator(_lasting)]] = ()
    """The manifests that are created once, before anything is measured, and that stay. They cannot be pods,
    claims or volumes, or have a pod template."""
    steps: Annotated[Several[WorkloadStep], NOT_EMPTY]
    """What is measured. What the steps create is deleted afterwards, but a patch is not undone."""

    @model_validator(mode="after")
    def _check_restarts(self) -> Self:
        stopped: set[str] = set()
        for step in self.steps:
            if step.stop in stopped or (step.start and step.start not in stopped):
                raise ValueError("Each `start` must follow one `stop` of that program. Correct the steps.")
            stopped ^= {step.stop or step.start} - {""}
        if stopped:
            raise ValueError(f"This workload stops {min(stopped)} and never starts it. Add a `start` step.")
        return self

    @property
    def small_size(self) -> int:
        return self.size // _SMALLER_BY

    @property
    def manifests(self) -> list[Object]:
        return [*self.setup, *filter(None, (step.manifest for step in self.steps))]

    @property
    def restarted(self) -> set[str]:
        return {step.start for step in self.steps if step.start}


class _WorkloadsFile(FileModel, frozen=True):
    """A YAML file for `qualify --cost-workloads`, such as examples/cost-workloads.yaml.

    The workloads run on 200 fake nodes in three zones. Each node has 64 CPUs, 256 GiB and a label `number`
    from 0 to 199. The StorageClasses `local` and `attached` wait for a consumer, and only the second attaches
    its volumes.
    """

    hint = (
        "A file of workloads begins with `schema: 1`, and lists them under `workloads`. "
        "See docs/generated/formats.md."
    )

    shared: Any = None
    """A place for YAML anchors."""
    workloads: Annotated[Several[CostWorkload], NOT_EMPTY]
    """They are added to the suite's own in clusters/cost-workloads.yaml."""


def read_workloads(files: Sequence[Path]) -> list[CostWorkload]:
    """Return the suite's workloads, followed by those of the user's files."""
    found: dict[str, CostWorkload] = {}
    for file in (CLUSTERS / "cost-workloads.yaml", *files):
        content, root = read_yaml(file, _MOST_MIB, _WorkloadsFile.hint, ManifestLoader)
        for index, workload in enumerate(_WorkloadsFile.of_file(file, content, root).workloads):
            is_reserved = workload.name == ALL_WORKLOADS or workload.name.startswith(OF_SNAPSHOT)
            if is_reserved or found.setdefault(workload.name, workload) is not workload:
                place = place_of(file, root, ["workloads", index, "name"])
                raise UsageError(f"{place}: The name {workload.name} is taken. Choose another.")
    return list(found.values())


def expanded(manifest: Object, size: int, first: int) -> Iterator[Object]:
    """Yield the manifest with its variables filled in: `size` times if its name has $n or $node, else once.

    $n counts from `first`, so that no name returns. A program that leaks by name would otherwise not grow.
    """
    # As the whole value of a key, as in `replicas: $size`, the size is a number.
    text = orjson.dumps(manifest).decode().replace(':"$size"', f":{size}")
    is_repeated = {"n", "node"}.intersection(_VARIABLE.findall(manifest["metadata"]["name"]))
    for index in range(size if is_repeated else 1):
        values = {"n": str(first + index), "node": node_name(index), "size": str(size)}
        yield orjson.loads(_VARIABLE.sub(lambda variable: values[variable[1]], text))  # noqa: B023
