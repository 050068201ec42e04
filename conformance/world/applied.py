"""What `world.apply` returns."""

from collections.abc import Iterator, Mapping
from typing import Any

from conformance.base.errors import SetupError, did_you_mean
from conformance.world.handle import Handle
from conformance.world.storage import Storage


class Applied:
    """Handles in the order of the manifests. Look one up as "name", "Kind/name" or "namespace/Kind/name"."""

    def __init__(self, handles: Mapping[str, Handle], storage: Mapping[str, Storage]) -> None:
        self._handles = dict(handles)
        self.storage: Mapping[str, Any] = dict(storage)
        """What serves each storage class, by the name that the manifests have for it."""

    def __iter__(self) -> Iterator[Any]:
        return iter(self._handles.values())

    def __len__(self) -> int:
        return len(self._handles)

    def __getitem__(self, name: str) -> Any:
        found = [each for each in self._handles if f"/{each}".endswith(f"/{name}")]
        if len(found) > 1:
            raise SetupError(f"{name} is the name of {' and of '.join(found)}. Write one of those.")
        if not found:
            raise SetupError(f"The manifests have no {name}.{did_you_mean(str(name), self._handles)}")
        return self._handles[found[0]]
