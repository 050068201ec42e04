"""DRA devices, ResourceSlices and ResourceClaims, as a scenario sees them."""

from collections.abc import Mapping, Sequence

from conformance.api import kinds, manifests
from conformance.api.kinds import Object
from conformance.base.components import API_SERVER
from conformance.base.errors import SetupError
from conformance.base.versions import Version
from conformance.world.component import Component
from conformance.world.context import Context
from conformance.world.creation import check_kept
from conformance.world.handle import Handle
from conformance.world.node import NodeOrName
from conformance.world.pod import Pod

_COUNTER_SET = "shared"
# Earlier releases want a pool's counters in the slice of its devices, and later ones refuse that.
_COUNTERS_IN_OWN_SLICE = Version(1, 35)


class DeviceSlice(Handle):
    kind = kinds.DEVICE_SLICE

    def republish(self, *devices: Object) -> None:
        self.patch({"spec": {"devices": manifests.numbered("device", devices)}})


class DeviceClaim(Handle):
    kind = kinds.DEVICE_CLAIM

    def wait_allocated(self, *devices: str) -> None:
        """Wait until the claim is allocated, with exactly these devices in any order if some are given."""
        claim = self._wait("to be allocated", _is_allocated).object
        given = sorted(each["device"] for each in _results(claim))
        if devices:
            self._expect_values("allocation", [" and ".join(given)], [" and ".join(sorted(devices))])

    def wait_deallocated(self) -> None:
        self._wait("to be deallocated", lambda claim: not _is_allocated(claim))

    def expect_never_allocated(self) -> None:
        self._expect_never("to be allocated", _is_allocated)

    def wait_reserved(self, *consumers: object) -> None:
        """Wait until the claim is reserved for exactly these pods or gangs."""
        names = sorted(map(str, consumers))
        self.wait_until(
            f"to be reserved for {' and '.join(names)}",
            lambda claim: sorted(each["name"] for each in claim["status"].get("reservedFor", [])) == names,
        )

    def report(self, condition: str) -> None:
        """Report this condition as true for the claim's devices, as their driver would."""
        entry = {"type": condition, "status": "True", "reason": condition, "message": ""}
        conditions = [{**entry, "lastTransitionTime": manifests.timestamp()}]
        devices = [
            {key: each[key] for key in ("driver", "pool", "device")} | {"conditions": conditions}
            for each in _results(self.latest)
        ]
        self._patch(f"report {condition} in {self._title}", {"status": {"devices": devices}}, "status")


class Devices:
    """A DeviceClass and its devices, with no DRA driver behind them."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.name = context.scope.unique_name("device")
        self.driver = manifests.device_driver(self.name)
        self._slices: dict[str, str] = {}
        with context.action(f"create device class {self.name}"):
            # Before 1.34 this raises an error which says that the API is not served.
            kind = context.scope.client.discover(kinds.DEVICE_CLASS.api_version, kinds.DEVICE_CLASS.name)
            context.client.create(kind, manifests.device_class(self.name))
        # The invariants must also see the claims that a controller makes from templates.
        context.recorder.include(kinds.DEVICE_CLAIM)

    @staticmethod
    def having(**attributes: object) -> Object:
        """Return a device with these attributes, in the domain `acme.test`. A list must be of strings."""
        forms = {str: "string", int: "int", bool: "bool", list: "strings"}
        typed = {f"acme.test/{key}": {forms[type(value)]: value} for key, value in attributes.items()}
        return {"attributes": typed}

    @staticmethod
    def selecting(**attributes: str) -> Object:
        """Return a request for a device with these attributes."""
        tests = (f'device.attributes["acme.test"].{key} == "{value}"' for key, value in attributes.items())
        return {"selectors": [{"cel": {"expression": each}} for each in tests]}

    @staticmethod
    def consuming(**counters: str) -> Object:
        """Return a device that consumes these amounts of its pool's `counters`."""
        return {"consumesCounters": [{"counterSet": _COUNTER_SET, "counters": _counters(counters)}]}

    def change_class(self, spec: Object) -> None:
        self._context.client.uses.check(kinds.DEVICE_CLASS, {"spec": spec})
        with self._context.action(f"patch device class {self.name} with {spec}"):
            self._context.client.patch(kinds.DEVICE_CLASS, self.name, {"spec": spec})

    def delete_class(self) -> None:
        with self._context.action(f"delete device class {self.name}"):
            self._context.client.delete(kinds.DEVICE_CLASS, self.name)

    def publish(
        self,
        node: NodeOrName,
        *devices: Object,
        counters: Mapping[str, str] | None = None,
        spec: Object | None = None,
    ) -> None:
        """Publish a ResourceSlice for the node with device-1, device-2 and so on, and merge in `spec`."""
        own: Object = {}
        if counters:
            own = {"sharedCounters": [{"name": _COUNTER_SET, "counters": _counters(counters)}]}
            if Component(self._context, API_SERVER).version.at_least(_COUNTERS_IN_OWN_SLICE):
                self._slice(node, {**own, "pool": {"resourceSliceCount": 2}})
                own = {"pool": {"resourceSliceCount": 2}}
        own["devices"] = manifests.numbered("device", devices or [{}])
        self._slices[str(node)] = self._slice(node, manifests.merged(own, spec or {}))

    def slice_on(self, node: NodeOrName) -> DeviceSlice:
        """Return the last ResourceSlice that was published for this node."""
        return DeviceSlice(self._context, self._slices[str(node)])

    def claim(
        self, *requests: Object, constraints: Sequence[Object] = (), name: str | None = None
    ) -> DeviceClaim:
        """Create a ResourceClaim, by default for one device.

        Each request is either a map with `firstAvailable`, or the fields that go under `exactly`.
        """
        name = name or self._context.scope.name("devices")
        spec = manifests.device_claim_spec(self.name, requests, constraints)
        with self._context.action(f"create device claim {name}"):
            self._context.client.create(kinds.DEVICE_CLAIM, {"metadata": {"name": name}, "spec": spec})
        return DeviceClaim(self._context, name)

    def template(self, *requests: Object) -> Object:
        """Create a ResourceClaimTemplate, and return an entry for `world.pod(rules=...)` that uses it."""
        name = self._context.scope.name("template")
        spec = {"spec": manifests.device_claim_spec(self.name, requests)}
        with self._context.action(f"create device claim template {name}"):
            self._context.client.create(kinds.DEVICE_TEMPLATE, {"metadata": {"name": name}, "spec": spec})
        return {"resourceClaims": [{"name": name, "resourceClaimTemplateName": name}]}

    def claim_of(self, pod: Pod) -> DeviceClaim:
        """Return the claim that was made for the pod, from a template or for an extended resource."""

        def made(state: Object) -> list[Object]:
            extended = state["status"].get("extendedResourceClaimStatus")
            return [extended] if extended else state["status"].get("resourceClaimStatuses", [])

        state = pod.wait_until("to have a device claim made for it", lambda each: bool(made(each)))
        return DeviceClaim(self._context, made(state)[0]["resourceClaimName"])

    def taint(self, effect: str, selector: Object | None) -> None:
        """Create a DeviceTaintRule for this driver's devices that match. None gives the rule no selector."""
        name = self._context.scope.unique_name("rule")
        spec = {
            "taint": {"key": "acme.test/broken", "effect": effect},
            "deviceSelector": None if selector is None else {"driver": self.driver, **selector},
        }
        if not (kind := self._context.scope.client.served_kind("DeviceTaintRule", "resource.k8s.io")):
            raise SetupError(
                "Before 1.37 a taint rule has to be declared: the gate DRADeviceTaintRules, "
                "and needs=[Ability.SERVE_ALL_APIS]."
            )
        with self._context.action(f"create device taint rule {name}"):
            self._context.client.create(kind, {"metadata": {"name": name}, "spec": spec})

    def _slice(self, node: NodeOrName, spec: Object) -> str:
        name = self._context.scope.unique_name("slice")
        manifest = manifests.device_slice(name, self.name, str(node), spec)
        check_kept(self._context, manifest, self._context.client.create(kinds.DEVICE_SLICE, manifest))
        return name


def _counters(amounts: Mapping[str, str]) -> Object:
    return {name: {"value": amount} for name, amount in amounts.items()}


def _is_allocated(claim: Object) -> bool:
    return "allocation" in claim.get("status", {})


def _results(claim: Object) -> list[Object]:
    return list(claim["status"]["allocation"]["devices"]["results"])
