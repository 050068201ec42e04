"""What external-provisioner checks of a claim and its class before it calls the driver."""

from collections.abc import Collection, Mapping

from conformance.api import kinds, objects
from conformance.api.client import Client
from conformance.api.kinds import Object


def allows(storage_class: Object, topology: Mapping[str, str]) -> bool:
    """Return whether the labels match a term of the class's allowedTopologies, or it has none."""
    terms = _terms(storage_class)
    return not terms or any(all(topology.get(key) in term[key] for key in term) for term in terms)


def unmet_by_class(storage_class: Object, reported_keys: Collection[str]) -> str | None:
    """Say why no node can get a volume of this class from a driver that reports these topology keys."""
    terms = _terms(storage_class)
    if not terms or any(term.keys() <= set(reported_keys) for term in terms):
        return None
    lacking = sorted({key for term in terms for key in term}.difference(reported_keys))
    return (
        f"Needs a driver that reports {' and '.join(lacking)}, since external-provisioner refuses "
        "allowedTopologies on other keys than its driver's. Use storage.topology(node), or topology_keys."
    )


def unmet_by_claim(client: Client, claim: Object, driver: str) -> str | None:
    """Say why this claim gets no volume from the driver, whichever node is selected for it."""
    spec, name = claim["spec"], objects.name(claim)
    if "selector" in spec:
        return f"Needs a volume for claim {name}, but external-provisioner refuses a claim with a selector."
    if source := spec.get("dataSourceRef") or spec.get("dataSource"):
        needs = f"Needs a volume for claim {name} from {source['kind']} {source['name']}"
        if source["kind"] != kinds.CLAIM.name:
            return f"{needs}, but the suite runs no snapshotter and no volume populator."
        if not client.get(kinds.CLAIM.path(objects.namespace(claim), source["name"])):
            return f"{needs}, which does not exist. Create it."
    if wanted := spec.get("volumeAttributesClassName"):
        kind = client.served_kind("VolumeAttributesClass", "storage.k8s.io")
        found = client.get(kind.path(name=wanted)) if kind else None
        if not found or found["driverName"] != driver:
            return (
                f"Needs VolumeAttributesClass {wanted} for the driver of claim {name}, or "
                "external-provisioner refuses the claim. Create it with storage.driver as its driverName."
            )
    return None


def _terms(storage_class: Object) -> list[dict[str, list[str]]]:
    return [
        {each["key"]: each["values"] for each in term.get("matchLabelExpressions") or []}
        for term in storage_class.get("allowedTopologies") or []
    ]
