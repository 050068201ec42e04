"""The user's manifests as they were written. They may hold secrets, so they are never stored or shown."""

from dataclasses import dataclass, field
from typing import Self

import orjson

from conformance.api.kinds import Kind, Object
from conformance.workloads.documents import as_json

DEFINITION = Kind("CustomResourceDefinition", "apiextensions.k8s.io/v1", "customresourcedefinitions")


@dataclass(frozen=True, eq=False)
class Original:
    """One whole object of --manifests."""

    file: str
    api_version: str
    kind: str
    namespace: str
    name: str
    content: bytes = field(repr=False)
    is_patch: bool = False
    """Whether a kustomization names its file as a patch, so that it need not be valid by itself."""

    @classmethod
    def of(cls, file: str, item: Object) -> Self:
        metadata = item["metadata"]
        name = metadata.get("name") or metadata.get("generateName", "")
        words = (item.get("apiVersion", ""), item["kind"], metadata.get("namespace", ""), name)
        api_version, kind, namespace, name = map(str, words)
        # orjson's bytes keep the whole buffer that they were written into, so this is a copy.
        return cls(file, api_version, kind, namespace, name, bytes(memoryview(as_json(item))))

    @property
    def body(self) -> Object:
        """A copy of the object, which the caller may change."""
        body: Object = orjson.loads(self.content)
        return body

    @property
    def full_name(self) -> str:
        """namespace/Kind/name, or Kind/name if the object names no namespace."""
        return "/".join(filter(None, (self.namespace, self.kind, self.name)))

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def defines(self) -> tuple[str, str] | None:
        """The group and kind that this object defines, if it is a CustomResourceDefinition."""
        match self.body if self.kind == DEFINITION.name else None:
            case {"spec": {"group": str(group), "names": {"kind": str(kind)}}}:
                return group, kind
        return None

    def is_of(self, kind: Kind) -> bool:
        return (self.api_version, self.kind) == (kind.api_version, kind.name)
