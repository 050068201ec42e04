"""Reads the file that says how to start a CSI driver, and what it can do."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from conformance.base.errors import did_you_mean
from conformance.base.file_models import FileModel, Several, from_text, one_of
from conformance.base.text_files import read_yaml
from conformance.relay.sidecars import DRIVER_SOCKET, HOSTPATH_FILE

_ABILITIES = ("capacity", "MODIFY_VOLUME", "Block", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod")
_PLACEHOLDERS = ("driver", "node", "socket", "state", "folder")
_PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")
_MOST_MIB = 1

Text = Annotated[str, BeforeValidator(lambda each: str(each).lower() if isinstance(each, bool) else each)]
Words = Annotated[
    list[Text], BeforeValidator(lambda each: shlex.split(each) if isinstance(each, str) else each)
]


class DriverPools(FileModel, frozen=True):
    """The storage pools that the driver has on each node. A full pool answers ResourceExhausted."""

    parameter: str
    """The StorageClass parameter that chooses a pool."""
    names: list[str] = Field(min_length=1)
    """The values of that parameter."""
    bytes: int = Field(gt=0)
    """The size of each pool."""


class CsiDriver(FileModel, frozen=True, str_strip_whitespace=True):
    """A YAML file for --csi-driver, which starts a driver on each fake node of the local provider.

    ```yaml
    schema: 1
    name: local.csi.example.com
    command: [my-driver, "--endpoint=unix://{socket}", "--node-id={node}", "--name={driver}"]
    parameters: {thin: "true"}
    topology_key: csi.example.com/node
    abilities: [capacity, ReadWriteOncePod]
    ```

    If the driver reports another name or topology than this file gives, the case is an `error`. `command` and
    `environment` can have placeholders. `{socket}` is the path to listen at, and is required. `{node}` is the
    node's name, and `{folder}` is the folder of this file. `{state}` is an empty folder, which is the
    driver's working directory and is removed after the case. `{driver}` is the name to register under:
    `publishing.` or `silent.` and then `name`, for a CSIDriver with or without `storageCapacity`. Without
    `{driver}`, the driver keeps its one name, and a case that needs both is skipped.
    """

    hint = "A CSI driver's file begins with `schema: 1`. docs/generated/formats.md has an example."

    # The length leaves room for the prefix that `name_for` adds.
    name: str = Field(pattern=r"^[a-z0-9]([a-z0-9.-]{0,50}[a-z0-9])?$")
    """The driver's name, of at most 52 characters."""
    command: Words = Field(min_length=1)
    """It runs with no shell, and must serve the identity, controller and node services at `{socket}`. The
    program and `csi-provisioner` are looked for in --csi-bin-dir, beside this file, and on PATH."""
    environment: Mapping[str, Text] = {}
    """Further environment variables. KUBECONFIG names the suite's cluster."""
    parameters: Mapping[str, Text] = {}
    """The parameters of the StorageClass."""
    topology_key: str = ""
    """The driver's one topology key, whose value must be the node's name. `capacity` and `pools` need it.
    Without it, a failing case with several nodes is skipped, since scenarios assume node-local volumes."""
    abilities: Several[Annotated[str, from_text(lambda text: one_of(_ABILITIES, text))]] = ()
    """`capacity` if the driver answers GetCapacity, `MODIFY_VOLUME` if it takes a VolumeAttributesClass, and
    its modes besides ReadWriteOnce and Filesystem: `Block`, `ReadOnlyMany`, `ReadWriteMany` and
    `ReadWriteOncePod`. A case that needs another ability is skipped."""
    pools: DriverPools | None = None
    """Without pools of a fixed size, the cases that set a pool's size are skipped."""
    file: Path
    """The path of the file. This field is not written in the file."""

    @property
    def is_hostpath(self) -> bool:
        return self.file == HOSTPATH_FILE

    @property
    def placeholders(self) -> set[str]:
        return set(_PLACEHOLDER.findall(" ".join([*self.command, *self.environment.values()])))

    def name_for(self, publishes: bool) -> str:
        """Return the driver's name with or without storageCapacity. That is set for a whole CSIDriver."""
        if "driver" not in self.placeholders:
            return self.name
        return f"publishing.{self.name}" if publishes else f"silent.{self.name}"

    def filled(self, text: str, *, name: str, node: str, sockets: str, state: str) -> str:
        values = (name, node, f"{sockets}/{DRIVER_SOCKET}", state, str(self.file.parent))
        return _PLACEHOLDER.sub(lambda found: values[_PLACEHOLDERS.index(found[1])], text)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if unknown := self.placeholders - set(_PLACEHOLDERS):
            known = [f"{{{each}}}" for each in _PLACEHOLDERS]
            raise ValueError(f"{{{min(unknown)}}} is not a placeholder.{did_you_mean(min(unknown), known)}")
        if "socket" not in self.placeholders:
            raise ValueError("The driver must listen at {socket}. Put that in its command.")
        if not self.topology_key and (self.pools or "capacity" in self.abilities):
            raise ValueError("Capacity and pools belong to a node, so they need a topology_key. Add one.")
        return self


def read_driver(file: Path) -> CsiDriver:
    content, root = read_yaml(file, _MOST_MIB, CsiDriver.hint)
    return CsiDriver.of_file(file, content, root, file=file)
