"""Sends the user's manifests to an API server as dry runs, and records what it refuses or warns about.

Each object is sent whole, with strict field validation, and so is one pod of each workload. Only the kinds
that other objects depend on are really created, and empty ones stand in for the namespaces, RuntimeClasses
and ServiceAccounts that are only named. The user's webhooks, admission policies and quotas are therefore not
applied, and the API server calls no other server.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from email.utils import unquote
from functools import cache, partial
from http import HTTPStatus
from urllib.parse import quote

from conformance.api import kinds, objects
from conformance.api.client import ApiError, Client
from conformance.api.kinds import Kind, Object
from conformance.base import timeouts
from conformance.base.errors import SetupError
from conformance.base.polling import poll
from conformance.history.redaction import MASK, Redaction
from conformance.verdict.evidence import Reply
from conformance.workloads.originals import DEFINITION, Original

_LIMIT_RANGE = Kind("LimitRange", "v1", "limitranges", namespaced=True)
# Only these kinds are really created, in this order. None of them makes the API server call another server.
_PREREQUISITES = (kinds.NAMESPACE, DEFINITION, _LIMIT_RANGE, kinds.RUNTIME_CLASS, kinds.SERVICE_ACCOUNT)
_WORKLOADS = ("DaemonSet", "Deployment", "Job", "ReplicaSet", "ReplicationController", "StatefulSet")
_AT_ONCE = 8
# A validation error quotes the value as a string, a number, JSON or a Go value. Where the last two end
# cannot be told, so everything up to the last bracket goes.
_QUOTED_VALUE = re.compile(
    r"""(?<= value: )(?:"(?:[^"\\]|\\.)*"|[^\s:"]*[{\[(].*[}\])]|[^\s:]+)|(?<=character )'.+?'""", re.DOTALL
)
_PLAIN_KEY = re.compile(r"[\w./$-]*")


class OutOfTime(SetupError):
    """The time limit of --minutes was reached."""


class DryRun:
    """Works on one new API server, whose controller manager must not run."""

    def __init__(self, client: Client, has_time: Callable[[], bool]) -> None:
        self._client, self._has_time = client, has_time
        self._served = {
            (kind.api_version, kind.name): kind for kind in client.served_kinds("create", every_version=True)
        }
        self._groups = {api_version.rpartition("/")[0] for api_version, _ in self._served}
        self._stand_in = cache(self._create_stand_in)

    def replies(self, originals: Sequence[Original]) -> dict[Original, Reply]:
        replies: dict[Original, Reply] = {}
        used = {(each.group, each.kind) for each in originals}
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            for kind in _PREREQUISITES:
                own = [each for each in originals if each.is_of(kind)]
                replies |= zip(own, pool.map(self._reply, own), strict=True)
                accepted = [each for each in own if replies[each].is_accepted]
                if kind == DEFINITION:
                    list(pool.map(self._define, [each for each in accepted if each.defines in used]))
                else:
                    list(pool.map(self._create_original, accepted))
            # The API server delays a request for a custom kind by 2 s while its definition is new.
            others = [each for each in originals if each not in replies]
            others.sort(key=lambda each: each.group not in self._groups)
            replies |= zip(others, pool.map(self._reply, others), strict=True)
        return replies

    def _reply(self, original: Original) -> Reply:
        if not self._has_time():
            raise OutOfTime
        if not (kind := self._served.get((original.api_version, original.kind))):
            return Reply(is_served=False, has_group=original.group in self._groups)
        reply, stored = self._send(kind, original.namespace, _to_create(original))
        # Admission judges pods, so it accepts a workload whose every pod it would refuse.
        if stored and original.group in ("", "apps", "batch") and (pod := _pod_of(stored)):
            reply = replace(reply, refusal=self._send(kinds.POD, original.namespace, pod)[0].refusal)
        if not (reply.refusal or reply.warnings):
            return reply
        refusal, *warnings = masked([reply.refusal, *reply.warnings], original.body)
        return Reply(refusal=refusal, warnings=tuple(warnings))

    def _send(self, kind: Kind, namespace: str, body: Object) -> tuple[Reply, Object | None]:
        """Return the reply to a dry run, and the object as the API server would store it."""
        namespace = namespace or "default"
        if kind.namespaced:
            self._stand_in(kinds.NAMESPACE, "", namespace)
        if kind == kinds.POD and isinstance(spec := body.get("spec"), dict):
            self._prepare_pod(namespace, spec)
        query = {"dryRun": "All", "fieldValidation": "Strict"}
        try:
            response = self._client.open("POST", _path(kind, namespace), body, query)
        except ApiError as error:
            _raise_unless_refusal(error, kind)
            # A name that is taken is noticed only after validation and admission have passed.
            return Reply(refusal="" if error.status == HTTPStatus.CONFLICT else error.message), None
        warnings = (unquote(each.split(" ", 2)[-1]) for each in response.headers.getlist("Warning"))
        return Reply(warnings=tuple(warnings)), response.json()

    def _prepare_pod(self, namespace: str, spec: Object) -> None:
        """Keep admission from refusing a pod only because this empty cluster lacks what the pod names."""
        account = spec.get("serviceAccountName") or spec.get("serviceAccount") or "default"
        self._stand_in(kinds.SERVICE_ACCOUNT, namespace, str(account))
        if name := spec.get("runtimeClassName"):
            self._stand_in(kinds.RUNTIME_CLASS, "", str(name))
        # Admission looks a PriorityClass up only in its cache, which may not have a new one yet.
        for field in ("priorityClassName", "priority", "preemptionPolicy"):
            spec.pop(field, None)

    def _create_stand_in(self, kind: Kind, namespace: str, name: str) -> None:
        handler = {"handler": "runc"} if kind == kinds.RUNTIME_CLASS else {}
        self._create(kind, namespace, {"metadata": {"name": name}, **handler})

    def _create_original(self, original: Original) -> None:
        kind, body = self._served[original.api_version, original.kind], _to_create(original)
        if not self._create(kind, original.namespace, body) and kind == kinds.NAMESPACE:
            # A namespace such as `default` exists already, and its labels configure Pod Security admission.
            labels = body["metadata"].get("labels", {})
            self._client.patch(kind.path_of(body), {"metadata": {"labels": labels}})

    def _define(self, original: Original) -> None:
        """Create a CustomResourceDefinition without its conversion webhook, and wait until it is served."""
        body = _to_create(original)
        body["spec"].pop("conversion", None)
        if not (stored := self._create(DEFINITION, "", body)):
            return
        path, conditions = DEFINITION.path_of(stored), dict[str, str]()

        def is_settled() -> bool:
            status = self._client.request("GET", path)["status"]
            conditions.update({each["type"]: each["status"] for each in status.get("conditions") or ()})
            return conditions.get("Established") == "True" or conditions.get("NamesAccepted") == "False"

        _wait(is_settled, stored)
        if conditions["NamesAccepted"] != "True":
            return
        spec, names = stored["spec"], stored["spec"]["names"]
        for version in (each["name"] for each in spec["versions"] if each["served"]):
            kind = Kind(
                names["kind"], f"{spec['group']}/{version}", names["plural"], spec["scope"] != "Cluster"
            )
            self._served[kind.api_version, kind.name] = kind
            # The handler of custom kinds may learn of the definition a little later than we do.
            _wait(partial(self._client.get, kind.path()), stored)

    def _create(self, kind: Kind, namespace: str, body: Object) -> Object | None:
        """Return the new object, or None if its name is taken or invalid. A dry run reports the latter."""
        try:
            return self._client.request("POST", _path(kind, namespace), body)
        except ApiError as error:
            _raise_unless_refusal(error, kind)
            return None


def is_prerequisite(original: Original) -> bool:
    return any(map(original.is_of, _PREREQUISITES))


def masked(messages: Sequence[str], body: Object) -> list[str]:
    """Mask the value that each message calls invalid, and every value of the object that may be a secret."""
    redaction = Redaction()
    kind = kinds.SECRET if body["kind"] == kinds.SECRET.name else Kind(body["kind"], body["apiVersion"], "")
    redaction.note_sent(kind, body)
    # A typo such as `value:secret` makes a value part of a key, which the API server then quotes.
    odd_keys = [each for each in _keys(body) if not _PLAIN_KEY.fullmatch(each)]
    redaction.note_sent(Kind("Keys", "v1", ""), {"keys": odd_keys})
    return [redaction.text(_QUOTED_VALUE.sub(MASK, each)) for each in messages]


def _keys(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    for each in value if isinstance(value, list) else ():
        yield from _keys(each)


def _wait(condition: Callable[[], object], definition: Object) -> None:
    if not poll(lambda: bool(condition()), timeouts.API_REQUEST_S):
        raise SetupError(f"The API server did not begin to serve {objects.name(definition)}.")


def _raise_unless_refusal(error: ApiError, kind: Kind) -> None:
    """Raise SetupError if the API server was only busy or slow. Its unmasked message is left out."""
    if error.status == HTTPStatus.TOO_MANY_REQUESTS or error.status > HTTPStatus.INTERNAL_SERVER_ERROR:
        raise SetupError(f"The API server answered {error.status} to a {kind.name}.") from None


def _path(kind: Kind, namespace: str) -> str:
    return kind.path(quote(namespace or "default", safe=""))


def _to_create(original: Original) -> Object:
    """Return the object without the fields that only the cluster which it was exported from accepts."""
    body = original.body
    for field in ("resourceVersion", "uid", "managedFields"):
        body["metadata"].pop(field, None)
    spec = body.get("spec")
    if original.is_of(kinds.SERVICE) and isinstance(spec, dict) and spec.get("clusterIP") != "None":
        # This API server has another range of addresses.
        body["spec"] = {key: value for key, value in spec.items() if key not in ("clusterIP", "clusterIPs")}
    return body


def _pod_of(stored: Object) -> Object | None:
    """Return a pod as the workload's controller would create it, or None if the object is no workload."""
    if stored["kind"] not in (*_WORKLOADS, "CronJob"):
        return None
    spec = stored["spec"]["jobTemplate"]["spec"] if stored["kind"] == "CronJob" else stored["spec"]
    pod: Object = spec["template"]
    volumes = {each["name"]: each for each in pod["spec"].get("volumes", ())}
    for name in (each["metadata"].get("name") for each in spec.get("volumeClaimTemplates", ())):
        volumes[name] = {"name": name, "persistentVolumeClaim": {"claimName": name}}
    pod["spec"]["volumes"] = list(volumes.values())
    own = {key: value for key, value in pod.get("metadata", {}).items() if key in ("labels", "annotations")}
    return {"metadata": {**own, "name": objects.name(stored)}, "spec": pod["spec"]}
