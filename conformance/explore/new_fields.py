"""Finds the fields of pods and nodes that are new in a release's OpenAPI schema, and that no step varies."""

from collections.abc import Iterator, Set
from functools import cache

from conformance.api import kinds
from conformance.api.client import Client
from conformance.api.kinds import Object
from conformance.steps import traits as table
from conformance.steps.decoys import with_decoys
from conformance.steps.manifests import node_manifest
from conformance.steps.pod_manifests import pod_manifest

_GROUP = "io.k8s.api.core.v1."
# Steps set these through other objects or requests than the manifest.
_SET_OTHERWISE = {"Pod.spec.overhead", "Pod.spec.priority", "Pod.spec.preemptionPolicy"}


def served_fields(client: Client) -> frozenset[str]:
    """Return the path of each field of a pod and of a node, such as Pod.spec.containers.ports.

    A type that is used in several places, such as a probe, is listed only in the first.
    """
    schemas = client.request("GET", "/openapi/v3/api/v1")["components"]["schemas"]

    def below(schema: Object, path: str) -> Iterator[str]:
        for inner in (*schema.get("allOf", ()), *filter(None, [schema.get("items")])):
            yield from below(inner, path)
        if reference := schema.get("$ref"):
            yield from below(schemas.pop(reference.rpartition("/")[2], {}), path)
        for name, field in schema.get("properties", {}).items():
            yield f"{path}.{name}"
            yield from below(field, f"{path}.{name}")

    return frozenset(
        path for kind in (kinds.POD, kinds.NODE) for path in below(schemas[_GROUP + kind.name], kind.name)
    )


def unvaried(new: Set[str], old: Set[str]) -> list[str]:
    """Return the new fields that no step sets. The fields within such a field are left out."""
    fields = new - old - _varied()
    return sorted(each for each in fields if each.rpartition(".")[0] not in fields)


@cache
def _varied() -> frozenset[str]:
    paths = set(_SET_OTHERWISE)
    for kind, name in ((table.POD, kinds.POD.name), (table.NODE, kinds.NODE.name)):
        known = table.TRAITS[kind]
        for key, trait in known.items():
            for value in trait.values or [f"{trait.names}-1"]:
                own = {each: _as_set(known[each], known[each].values[-1]) for each in trait.of}
                traits = table.completed(kind, own | {key: _as_set(trait, value)})
                made = pod_manifest(traits, "other", "class") if kind == table.POD else node_manifest(traits)
                paths.update(_paths(with_decoys(made), name))
    return frozenset(paths)


def _as_set(trait: table.Trait, value: object) -> object:
    return (value,) if trait.is_list else value


def _paths(value: object, path: str) -> Iterator[str]:
    if isinstance(value, list):
        for each in value:
            yield from _paths(each, path)
    for key, inner in value.items() if isinstance(value, dict) else ():
        if inner is not None:
            yield f"{path}.{key}"
            yield from _paths(inner, f"{path}.{key}")
