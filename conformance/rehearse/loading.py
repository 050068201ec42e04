"""Creates a blueprint's objects in a cluster. No controller runs while the pods are created."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http import HTTPStatus
from typing import TypeVar

from conformance.api import kinds, manifests, objects
from conformance.api.client import ApiError
from conformance.api.kinds import Kind, Object
from conformance.backends.scope import Scope
from conformance.base.components import CONTROLLER_MANAGER
from conformance.configuration.profiles import name_of
from conformance.rehearse.blueprint import APPS, Blueprint, Key, key_of, owner_of
from conformance.rehearse.pods import as_created, status_of
from conformance.workloads.grouping import namespace_of

T = TypeVar("T")
R = TypeVar("R")

_WRITERS = 8
_BATCH = 2000
_REFUSED = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.FORBIDDEN,
    HTTPStatus.NOT_FOUND,
    HTTPStatus.UNPROCESSABLE_ENTITY,
)
_BEFORE_APPS = (kinds.NAMESPACE, kinds.SERVICE_ACCOUNT, kinds.PRIORITY_CLASS, kinds.RUNTIME_CLASS)
_WITH_REVISIONS = (kinds.STATEFUL_SET, kinds.DAEMON_SET)
# An object comes after those whose uid it needs.
_AFTER_APPS = (kinds.DEPLOYMENT, kinds.REPLICA_SET, kinds.NODE, kinds.POD, kinds.CLAIM)
_OWNERS = {each.name: each for each in (*APPS, kinds.NODE, kinds.POD)}
# No API server serves this version, so the garbage collector never concludes that such an owner is gone.
_FAKED_OWNER = "faked.conformance.test/v1"
_REVISION_HASH, _GENERATION = "controller-revision-hash", "pod-template-generation"
_LENIENT = {"fieldValidation": "Ignore"}
# This clears managedFields. The API server then stops tracking them, which makes each status update cheaper.
_UNTRACKED: Object = {"metadata": {"managedFields": [{}]}}
_METADATA = ("name", "labels", "annotations")


def in_parallel(request: Callable[[T], R], items: Sequence[T]) -> list[R]:
    with ThreadPoolExecutor(_WRITERS, "write") as writers:
        return list(writers.map(request, items))


class Loader:
    def __init__(self, scope: Scope, blueprint: Blueprint) -> None:
        self._scope, self._client, self._blueprint = scope, scope.client, blueprint
        self._uids: dict[Key, str] = {}
        self._revisions: dict[Key | None, str] = {}
        settings = scope.configuration
        self.schedulers = {
            settings.scheduler_name,
            *map(name_of, settings.settings.scheduler.get("profiles", ())),
        }
        self.refused: dict[str, str] = {}
        """The API server's message for each object that it refused, by kind and name."""

    def load(self, on_progress: Callable[[int, int], None]) -> None:
        """Create every object. The controller manager must be running, and is stopped."""
        items = self._blueprint.items
        order = dict.fromkeys((*_BEFORE_APPS, *_WITH_REVISIONS, *_AFTER_APPS, *items))
        done, total = 0, sum(map(len, items.values()))
        for kind in order:
            if kind == _AFTER_APPS[0]:
                self._learn_revisions()
            for at in range(0, len(items[kind]), _BATCH):
                self.create(kind, batch := items[kind][at : at + _BATCH])
                on_progress(done := done + len(batch), total)
        # Admission would have given the default class to the loaded pods that have none.
        for each in items[kinds.PRIORITY_CLASS]:
            if each.get("globalDefault"):
                self._client.patch(kinds.PRIORITY_CLASS.path_of(each), {"globalDefault": True})

    def create(self, kind: Kind, items: Sequence[Object]) -> None:
        in_parallel(partial(self._create, kind), items)

    def remove(self, kind: Kind, items: Sequence[Object]) -> None:
        paths = [kind.path(namespace_of(each), objects.name(each)) for each in items]
        in_parallel(partial(self._client.delete, gracePeriodSeconds=0), paths)

    def _learn_revisions(self) -> None:
        """Let the real controllers hash their templates, while there are no nodes and no replicas.

        The snapshot's pods carry the hash of a template that had images. It would start a rollout.
        """
        running = [each.name for each in _WITH_REVISIONS if self._scope.configuration.runs(each.name.lower())]
        expected = {key for key in self._uids if key[0] in running}

        def are_known() -> bool:
            for each in self._client.items(kinds.REVISION):
                owner = owner_of(each)
                is_named = owner is not None and owner[0] == kinds.STATEFUL_SET.name
                self._revisions[owner] = (
                    objects.name(each) if is_named else objects.labels(each)[_REVISION_HASH]
                )
            return expected <= self._revisions.keys()

        self._scope.poll_for(are_known, "The controllers made no ControllerRevision for some workloads", 0.1)
        self._scope.cluster.stop(CONTROLLER_MANAGER)
        for each in self._blueprint.items[kinds.STATEFUL_SET]:
            path = kinds.STATEFUL_SET.path(namespace_of(each), objects.name(each))
            self._client.patch(path, {"spec": {"replicas": each["spec"].get("replicas", 1)}})

    def _create(self, kind: Kind, item: Object) -> None:
        namespace, name = namespace_of(item), objects.name(item)
        path, body = kind.path(namespace, name), self._body(kind, item)
        try:
            # Let an older API server drop the fields that it does not know.
            created = self._client.request("POST", kind.path(namespace), body, _LENIENT)
            self._uids[key_of(kind.name, item)] = objects.uid(created)
            if kind == kinds.NODE:
                # Admission may have added the not-ready taint.
                self._client.patch(path, {**_UNTRACKED, "spec": {"taints": item["spec"].get("taints")}})
            elif kind in (*APPS, kinds.BUDGET):
                self._client.patch(path, _UNTRACKED)
            if status := self._status(kind, item):
                self._client.read("PATCH", f"{path}/status", {"status": status}, _LENIENT)
            if kind in (kinds.POD, kinds.CLAIM) and objects.is_terminating(item):
                self._client.delete(path)
        except ApiError as error:
            if error.status == HTTPStatus.CONFLICT:
                self._client.patch(path, {"metadata": body["metadata"]})
            elif error.status in _REFUSED:
                self.refused[f"{kind.name} {f'{namespace}/{name}' if kind.namespaced else name}"] = (
                    error.message
                )
            else:
                raise

    def _body(self, kind: Kind, item: Object) -> Object:
        """Return the object as it is sent, with the uids and hashes that its owners have in this cluster."""
        metadata = {key: item["metadata"].get(key) for key in _METADATA}
        owner = owner_of(item)
        if owner and (reference := self._reference(owner, kind)):
            metadata["ownerReferences"] = [reference]
        body = {**item, "metadata": metadata}
        if kind == kinds.POD:
            body = self._for_our_scheduler(as_created(body))
            if revision := self._revisions.get(owner):
                metadata["labels"] = objects.labels(item) | {_REVISION_HASH: revision}
            if revision and owner and owner[0] == kinds.DAEMON_SET.name:
                # This label keeps a DaemonSet's pod current when a new release hashes the template otherwise.
                metadata["labels"][_GENERATION] = "1"
            if owner and owner[0] == kinds.NODE.name:
                metadata["annotations"] = {objects.MIRROR: "static"}
        elif kind in APPS:
            body["spec"] = {**item["spec"], "template": self._for_our_scheduler(item["spec"]["template"])}
            if kind == kinds.STATEFUL_SET:
                body["spec"]["replicas"] = 0
        elif kind == kinds.PRIORITY_CLASS:
            body["globalDefault"] = False
        elif kind == kinds.VOLUME and (claim := item["spec"].get("claimRef")):
            uid = self._uids.get((kinds.CLAIM.name, claim.get("namespace"), claim.get("name")))
            body = manifests.merged(body, {"spec": {"claimRef": {"uid": uid}}})
        return body

    def _reference(self, owner: Key, owned: Kind) -> Object | None:
        kind, _, name = owner
        reference = {"kind": kind, "name": name, "controller": True}
        # A node has no namespace, which `key_of` writes as `default`.
        if uid := self._uids.get((kind, "default", name) if kind == kinds.NODE.name else owner):
            return (
                reference | {"apiVersion": _OWNERS[kind].api_version, "uid": uid} if kind in _OWNERS else None
            )
        # A Deployment would adopt a ReplicaSet with no owner, such as that of an Argo Rollout.
        if owned == kinds.POD or (owned == kinds.REPLICA_SET and kind != kinds.DEPLOYMENT.name):
            return reference | {"apiVersion": _FAKED_OWNER, "uid": "/".join(owner)}
        return None

    def _for_our_scheduler(self, pod: Object) -> Object:
        if pod["spec"].get("schedulerName") in self.schedulers:
            return pod
        return {**pod, "spec": {**pod["spec"], "schedulerName": self._scope.configuration.scheduler_name}}

    def _status(self, kind: Kind, item: Object) -> Object | None:
        """Return the status that has to be written after the object is created."""
        if kind == kinds.POD:
            return status_of(item)
        status: Object | None = None if kind in (kinds.NODE, kinds.BUDGET) else item.get("status")
        if status and kind.name == kinds.DEVICE_CLAIM.name:
            pods = (
                (kinds.POD.name, namespace_of(item), each["name"]) for each in status.get("reservedFor", ())
            )
            users = [
                {"resource": "pods", "name": key[2], "uid": self._uids[key]}
                for key in pods
                if key in self._uids
            ]
            return {**status, "reservedFor": users}
        return status
