"""The file that says how to start a CSI driver, and what it can do."""

import re
import shlex
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from conformance.base.errors import UsageError, did_you_mean
from conformance.base.yaml_files import read_nodes, values_of
from conformance.relay.sidecars import DRIVER_SOCKET, HOSTPATH_FILE

SCHEMA = 1

DriverAbility = Literal[
    "capacity", "MODIFY_VOLUME", "Block", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod"
]

_PLACEHOLDERS = ("driver", "node", "socket", "state", "folder")
_PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")
_MOST_MIB = 1
_HINT = "docs/csi-drivers.md has an example."

Text = Annotated[str, BeforeValidator(lambda each: str(each).lower() if isinstance(each, bool) else each)]
Words = Annotated[
    list[Text], BeforeValidator(lambda each: shlex.split(each) if isinstance(each, str) else each)
]


class DriverPools(BaseModel, frozen=True, extra="forbid"):
    """On each node, of a fixed size, past which the driver answers ResourceExhausted."""

    parameter: str
    names: list[str] = Field(min_length=1)
    bytes: int = Field(gt=0)


class CsiDriver(BaseModel, frozen=True, extra="forbid", str_strip_whitespace=True):
    # With the longer prefix, it must still be a driver's name.
    name: str = Field(pattern=r"^[a-z0-9]([a-z0-9.-]{0,50}[a-z0-9])?$")
    command: Words = Field(min_length=1)
    environment: dict[str, Text] = {}
    parameters: dict[str, Text] = {}
    topology_key: str = ""
    abilities: list[DriverAbility] = []
    pools: DriverPools | None = None
    file: Path
    """Where it was read from, which is no key of the file."""

    @property
    def is_hostpath(self) -> bool:
        return self.file == HOSTPATH_FILE

    @property
    def placeholders(self) -> set[str]:
        return {
            name
            for text in (*self.command, *self.environment.values())
            for name in _PLACEHOLDER.findall(text)
        }

    def name_for(self, publishes: bool) -> str:
        """A CSIDriver opts all of its classes in to capacity tracking or none, so two serve more cases."""
        return (
            f"{'publishing' if publishes else 'silent'}.{self.name}"
            if "driver" in self.placeholders
            else self.name
        )

    def filled(self, text: str, *, name: str, node: str, sockets: str, state: str) -> str:
        values = (name, node, f"{sockets}/{DRIVER_SOCKET}", state, str(self.file.parent))
        return _PLACEHOLDER.sub(lambda found: values[_PLACEHOLDERS.index(found[1])], text)


def read_driver(file: Path) -> CsiDriver:
    try:
        root = read_nodes(file, _MOST_MIB)
    except OSError as error:
        raise UsageError(f"--csi-driver {file} cannot be read: {error.strerror}.") from None
    content = values_of(file, root) if root else None
    if not isinstance(content, dict) or "schema" not in content:
        raise UsageError(f"{file} does not describe a CSI driver: it has no `schema: {SCHEMA}`. {_HINT}")
    if (schema := content.pop("schema")) != str(SCHEMA):
        raise UsageError(f"{file} has schema {schema}, and this release reads schema {SCHEMA}.")
    try:
        driver = CsiDriver.model_validate(
            {key: value for key, value in content.items() if value is not None} | {"file": file}
        )
    except ValidationError as error:
        raise UsageError(f"{file}: {_explained(error.errors())}") from None
    _check(driver)
    return driver


def _explained(errors: list[Any]) -> str:
    """A misspelt key also leaves one missing. No value is quoted, since it may be a secret."""
    error = next((each for each in errors if each["type"] == "extra_forbidden"), errors[0])
    first, key = error["loc"][0], str(error["loc"][-1])
    if error["type"] == "extra_forbidden":
        model = CsiDriver if first == key else DriverPools
        return f"There is no key {key}.{did_you_mean(key, model.model_fields)}"
    if error["type"] == "literal_error":
        ability = str(error["input"])
        return f"There is no ability {ability}.{did_you_mean(ability, get_args(DriverAbility))}"
    return f"{'.'.join(map(str, error['loc']))}: {error['msg']}. {_HINT}"


def _check(driver: CsiDriver) -> None:
    if unknown := driver.placeholders - set(_PLACEHOLDERS):
        known = [f"{{{each}}}" for each in _PLACEHOLDERS]
        raise UsageError(
            f"{driver.file}: {{{min(unknown)}}} is no placeholder.{did_you_mean(min(unknown), known)}"
        )
    if "socket" not in driver.placeholders:
        raise UsageError(f"{driver.file}: The driver must listen at {{socket}}. Put that in its command.")
    if not driver.topology_key and (driver.pools or "capacity" in driver.abilities):
        raise UsageError(f"{driver.file}: Capacity and pools are a node's, so they need a topology_key.")
