"""Extracts from a case's history the API writes and object states (sightings) that led to its failure."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.api.watch import DELETED
from conformance.base.components import ETCD, SCHEDULER, program_of
from conformance.base.errors import UsageError
from conformance.history import format as entries
from conformance.history.format import Entry
from conformance.history.redaction import is_listed

GONE = "gone"

_AWAITED = {each.name for each in (kinds.POD, kinds.CLAIM, kinds.VOLUME, kinds.ATTACHMENT)}
_PATCH_CONTENT = re.compile(r" with \{'.*", re.DOTALL)


class NotExportable(UsageError):
    def __init__(self, why: str) -> None:
        super().__init__(f"This cannot be shown with kubectl alone: {why}")


class Ref(NamedTuple):
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, kind: str, item: Object) -> "Ref":
        return cls(kind, objects.namespace(item), objects.name(item))


class Sighting(NamedTuple):
    version: int
    ref: Ref
    state: str


class Record:
    def __init__(self, history: Sequence[Entry], ends_at_last_restart: bool) -> None:
        history = _up_to_failure(history, ends_at_last_restart)
        self.writes = _of_listed_kinds([each for each in history if each["type"] == entries.WRITE])
        _check_replayable(history, self.writes)
        self.sightings: list[Sighting] = []
        """The states of the objects, in the order in which etcd stored them."""
        self.components: dict[str, Entry] = {}
        """The history's entry for the last start of each component."""
        self.refs: dict[str, Ref] = {}
        """Every object, by its uid."""
        self.actions: list[str] = []
        self.has_crashed = False
        for entry in history:
            self._note(entry)
        self.sightings.sort(key=lambda each: each.version)
        for answer in (each["answer"] for each in self.writes):
            if "uid" in answer["metadata"]:
                self.refs[objects.uid(answer)] = Ref.of(answer["kind"], answer)

    def _note(self, entry: Entry) -> None:
        if entry["type"] == entries.CHANGE:
            kind, item = entry["kind"], entry["object"]
            if kind != kinds.EVENT.name and is_listed(kind, item):
                self.refs[objects.uid(item)] = Ref.of(kind, item)
                if kind in _AWAITED:
                    state = GONE if entry["change"] == DELETED else _state_of(kind, item)
                    self.sightings.append(Sighting(objects.version(item), Ref.of(kind, item), state))
        elif entry["type"] == entries.COMPONENT:
            self.has_crashed |= (entry["name"], entry["state"]) == (SCHEDULER, entries.CRASHED)
            if entry["state"] == entries.RUNNING and entry["name"] != ETCD:
                self.components[entry["name"]] = entry
        elif entry["type"] == entries.ACTION and entry["actor"] == "scenario":
            # The manifests hold each patch, so drop the copy that older versions put in the step's text.
            self.actions.append(_PATCH_CONTENT.sub("", entry["text"]))


def _of_listed_kinds(writes: Sequence[Entry]) -> list[Entry]:
    """Leave out the kinds that scheduling and storage do not read, since only their metadata is stored."""
    unlisted = {
        f"{each['path']}/"
        for each in writes
        if each["method"] == "POST"
        and each["answer"]["kind"] != "Status"
        and not is_listed(each["answer"]["kind"], each["answer"])
    }
    return [each for each in writes if not f"{each['path']}/".startswith(tuple(unlisted))]


def _state_of(kind: str, item: Object) -> str:
    """Describe the object's state in the same words as `state` in reproduce.sh does."""
    if kind == kinds.POD.name:
        node, nominee = objects.bound_node(item), objects.nominated_node(item)
        reason = (objects.condition(item, "PodScheduled") or {}).get("reason", "untried")
        state = f"bound to {node}" if node else reason + (f", nominated to {nominee}" if nominee else "")
    elif kind == kinds.ATTACHMENT.name:
        state = "present"
    else:
        selected = objects.selected_node(item)
        state = (objects.phase(item) or "Pending") + (f", selected for {selected}" if selected else "")
    return f"{state}, terminating" if objects.is_terminating(item) else state


def _up_to_failure(history: Sequence[Entry], ends_at_last_restart: bool) -> Sequence[Entry]:
    """Cut the history at the failure, or before the scheduler restart that proved a pod was stuck."""
    never = {"since": math.inf, "t": math.inf}
    unmet = next((each for each in history if each["type"] == entries.UNMET), never)
    changes = (each for each in history if each["type"] == entries.COMPONENT)
    stops = [each["t"] for each in changes if (each["name"], each["state"]) == (SCHEDULER, entries.STOPPED)]
    proofs = stops[-1:] if ends_at_last_restart else [each for each in stops if each >= unmet["since"]]
    if proofs and proofs[0] <= unmet["t"]:
        return [each for each in history if each["t"] < proofs[0]]
    return [each for each in history if each["t"] <= unmet["t"]]


def _check_replayable(history: Sequence[Entry], writes: Sequence[Entry]) -> None:
    if not writes:
        raise UsageError(
            "This history does not have the suite's writes. Run the case again with this version of the "
            "suite, on the local provider with scripted storage, and outside the scale profile."
        )
    has_pods = False
    for entry in history:
        if entry["type"] == entries.CHANGE and entry["kind"] == kinds.POD.name:
            pod = entry["object"]
            has_pods |= not objects.bound_node(pod)
            if pod["metadata"].get("generateName") and not re.search(r"-\d+$", objects.name(pod)):
                raise NotExportable("its pods have random names.")
        elif entry["type"] == entries.ACTION and entry["actor"] == "relay":
            raise NotExportable("it needs a fault between a component and the API server.")
        elif entry["type"] == entries.COMPONENT and entry.get("settings", {}).get("extenders"):
            raise NotExportable("it needs a scheduler extender.")
        elif entry["type"] == entries.COMPONENT and entry["state"] == entries.STOPPED and has_pods:
            raise NotExportable(f"it stops {program_of(entry['name'])} partway through.")
