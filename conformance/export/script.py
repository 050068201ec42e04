"""Writes the kubectl script: the suite's writes, the waits between them, and a check for the bug."""

import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import yaml

from conformance.api import kinds
from conformance.api.kinds import Object
from conformance.base.errors import Failure, PodSign
from conformance.configuration.profiles import DEFAULT_SCHEDULER
from conformance.export.record import GONE, NotExportable, Record, Ref
from conformance.history.format import Entry

_STATES = {
    PodSign.STUCK: r"(Unschedulable|SchedulerError).*",
    PodSign.NOMINATED: r".*nominated to.*",
    PodSign.BOUND: r"bound to .*",
    PodSign.SCHEDULER_ERROR: r"SchedulerError.*",
}
"""For each kind of failure, the pod states that show it, as `state` in reproduce.sh prints them."""
_FRAME = Path(__file__).with_name("reproduce.sh")
_PATH = re.compile(
    r"/(?:api|apis/(?P<group>[^/]+))/[^/]+(?:/namespaces/(?P<namespace>[^/]+))?"
    r"/(?P<plural>[^/]+)(?:/(?P<name>[^/]+))?(?:/(?P<subresource>[^/]+))?"
)
_AS_CREATED = ("untried", "Pending")


class Sign(NamedTuple):
    """The state of a pod by which the script can tell that the bug has shown."""

    ref: Ref
    state: str
    version: int
    """The resource version at which the pod reached the state."""
    has_to_last: bool
    """Whether the bug is that the pod stays in this state, although later writes should end it."""

    def __str__(self) -> str:
        return f"pod {self.ref.name} {'stays' if self.has_to_last else 'becomes'} {self.state}"


def sign_of(failure: Failure, record: Record) -> Sign:
    pods = [each for each in record.sightings if each.ref.kind == kinds.POD.name]
    latest = {each.ref: each for each in pods}.values()
    if record.has_crashed and (untried := [each for each in latest if each.state == "untried"]):
        return Sign(untried[-1].ref, untried[-1].state, untried[-1].version, has_to_last=True)
    if failure.invariant:
        raise NotExportable("it broke an invariant, and the script can only check the state of one pod.")
    own, has_to_last = [each for each in pods if each.ref.name == failure.pod], failure.sign == PodSign.STUCK
    for each in own[-1:] if has_to_last else own:
        if failure.sign and re.fullmatch(_STATES[failure.sign], each.state):
            return Sign(each.ref, each.state, each.version, has_to_last)
    raise NotExportable("its failure is not about where a pod goes.")


class KubectlScript:
    def __init__(self, record: Record, sign: Sign) -> None:
        self._record, self._sign = record, sign
        self.files: dict[str, str] = {}
        """The manifests, by their path in the exported folder."""
        self._awaited: dict[Ref, str] = {}
        writes = [each for each in record.writes if sign.has_to_last or each["after"] < sign.version]
        self._own = {each["answer"]["metadata"].get("resourceVersion") for each in writes}
        lines = [line for write in writes for line in (*self._waits(write["after"]), *self._commands(write))]
        verdict = "shows_if_lasting" if sign.has_to_last else "shows_if_reached"
        lines += ["", f"{verdict} {_named(sign.ref)} {shlex.quote(sign.state)}"]
        self.text = _FRAME.read_text(encoding="utf-8").replace("# STEPS\n", "\n".join(lines) + "\n")

    def _scheduler_name(self) -> str:
        """Return the schedulerName of the pod that shows the bug."""
        name = self._sign.ref.name
        own = (each for each in self._record.writes if each["answer"]["metadata"].get("name") == name)
        return str(next(own, {}).get("body", {}).get("spec", {}).get("schedulerName", DEFAULT_SCHEDULER))

    def _waits(self, after: int) -> Iterator[str]:
        """Yield the `await` commands before a write. Each also accepts later states, as one may be brief."""
        sightings = self._record.sightings
        for ref, last in {each.ref: each for each in sightings if each.version <= after}.items():
            is_new = self._awaited.get(ref) != last.state and last.state not in _AS_CREATED
            is_own = ref not in self._awaited and str(last.version) in self._own
            self._awaited[ref] = last.state
            if is_new and not is_own:
                later = (each.state for each in sightings if each.ref == ref and each.version >= last.version)
                states = [last.state] if last.state == GONE else dict.fromkeys(later)
                yield f"await {_named(ref)} {shlex.join(states)}"
                if last.state.startswith("Unschedulable"):
                    yield "let_backoff_pass"

    def _commands(self, write: Entry) -> Iterator[str]:
        parts = _PATH.fullmatch(write["path"])
        assert parts
        answer, body = write["answer"], _portable(write["body"] or {})
        resource = ".".join(filter(None, (parts["plural"], parts["group"])))
        name, subresource = parts["name"] or answer["metadata"]["name"], parts["subresource"]
        target = shlex.join([parts["namespace"] or "", f"{resource}/{name}"])
        if write["method"] == "DELETE":
            grace = body.get("gracePeriodSeconds")
            options = "" if grace is None else f" --grace-period={grace}{' --force' if grace == 0 else ''}"
            if "propagationPolicy" in body:
                options += f" --cascade={body['propagationPolicy'].lower()}"
            yield f"remove {target}{options}"
        elif write["method"] == "PATCH":
            if body:
                option = f" --subresource={subresource}" if subresource else ""
                yield f"{self._file(f'patch-{name}', body)} | change {target}{option}"
        elif subresource:
            printing = self._file(f"{subresource}-{name}", body, as_json=True)
            yield f"{printing} | post {shlex.quote(write['path'])}"
        else:
            manifest = {"apiVersion": answer["apiVersion"], "kind": answer["kind"], **body}
            named = {key: each for key, each in answer["metadata"].items() if key in ("name", "namespace")}
            manifest["metadata"] = {**named, **body.get("metadata", {})}
            stem = f"{answer['kind'].lower()}-{name}"
            yield f"{self._file(stem, manifest)} | create {target}"
            if answer["kind"] == kinds.NAMESPACE.name:
                yield f"await_service_account {shlex.quote(name)}"
                if (self._sign.state, self._sign.ref.namespace) == ("untried", name):
                    yield f"probe_scheduler {shlex.join([name, self._scheduler_name()])}"
            elif answer["kind"] == kinds.NODE.name:
                yield f"keep_alive {shlex.quote(name)}"

    def _file(self, stem: str, content: Object, as_json: bool = False) -> str:
        """Add a manifest file. Return the shell command that prints it with live uids for recorded ones."""
        safe = re.sub(r"[^\w.-]", "_", stem, flags=re.ASCII)[:100]
        path = f"manifests/{len(self.files) + 1:03}-{safe}.{'json' if as_json else 'yaml'}"
        text = json.dumps(content, indent=2) + "\n" if as_json else yaml.safe_dump(content, sort_keys=False)
        self.files[path] = text
        uids = dict.fromkeys(re.findall(r'"uid": "([\w-]+)"', json.dumps(content)))
        known = (f" {uid} {_named(self._record.refs[uid])}" for uid in uids if uid in self._record.refs)
        return f"manifest {path}{''.join(known)}"


def _named(ref: Ref) -> str:
    return shlex.join([ref.namespace, f"{ref.kind.lower()}/{ref.name}"])


def _portable(body: Object) -> Object:
    """Remove the uid and the resource versions, which only the recorded cluster would accept."""

    def without_version(fields: Object) -> Object:
        return {key: value for key, value in fields.items() if key != "resourceVersion"}

    portable: Object = json.loads(json.dumps(body), object_hook=without_version)
    portable.get("metadata", {}).pop("uid", None)
    return {key: value for key, value in portable.items() if (key, value) != ("metadata", {})}
