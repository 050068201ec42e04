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
    names: list[str] = Field(min_length=1)
    bytes: int = Field(gt=0)


class CsiDriver(FileModel, frozen=True, str_strip_whitespace=True):
    hint = "A CSI driver's file begins with `schema: 1`. docs/csi-drivers.md has an example."

    # The length leaves room for the prefix that `name_for` adds.
    name: str = Field(pattern=r"^[a-z0-9]([a-z0-9.-]{0,50}[a-z0-9])?$")
    command: Words = Field(min_length=1)
    environment: Mapping[str, Text] = {}
    parameters: Mapping[str, Text] = {}
    topology_key: str = ""
    abilities: Several[Annotated[str, from_text(lambda text: one_of(_ABILITIES, text))]] = ()
    pools: DriverPools | None = None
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
