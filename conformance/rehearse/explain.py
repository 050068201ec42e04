"""`conformance explain`: says why each node of a snapshot takes or refuses one pod.

The pod keeps its own claims and its priority, and the nominations of other pods take room. A running pod is
explained as if it had just been taken off its node, with its claims still bound and allocated. A gated pod is
explained as if its gates were gone. A node's reasons are those of the first filter that refuses it, although
a later filter may refuse it too.

The known defects that it lists for a Pending pod that fits are only suspects, since a trigger that a snapshot
does not show counts as met.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.base.errors import SetupError, UsageError, did_you_mean
from conformance.base.options import Values, from_values
from conformance.base.text import printable
from conformance.base.versions import Version
from conformance.binaries.cache import Say
from conformance.binaries.choosing import SOURCES
from conformance.configuration.profiles import DEFAULT_SCHEDULER, name_of
from conformance.plugin.config import RunConfig
from conformance.plugin.listed import with_needs
from conformance.rehearse.blueprint import DEVICE_KINDS, Blueprint, key_of, owner_of
from conformance.rehearse.copy import ClusterCopy
from conformance.rehearse.explain_asking import PodInquiry
from conformance.rehearse.options import RehearseOptions
from conformance.rehearse.progress import Progress
from conformance.render.reasons import note_on
from conformance.results.defects import Defect
from conformance.results.defects_file import read_with_the_suites
from conformance.results.explanation import PodExplanation
from conformance.results.model import DefectNote
from conformance.runner import driver
from conformance.runner.side import Side, at
from conformance.workloads.gaps import Cause, Gap, gaps_for_rehearsal, gaps_of
from conformance.workloads.grouping import namespace_of
from conformance.workloads.matching import Workloads, workloads_in
from conformance.workloads.reading import (
    CONTROLLERS,
    Snapshot,
    read_snapshot,
    refusing_malformed,
    server_version,
)

# The effects, in defect-terms.yaml, that leave a pod Pending. A user's entry may name no effect.
_STRANDING = ("refusal", "stall", "lasting-stall", "")


def explain(name: str, values: Values, say: Say) -> PodExplanation:
    file, config = from_values(RehearseOptions, values).snapshot, RunConfig.from_options(values)
    if not file:
        raise UsageError("Name your cluster in --snapshot FILE. `conformance snapshot` makes that file.")
    if len(config.cluster.versions) > 1:
        raise UsageError("One release answers at a time. Give at most one --kube-version.")
    defects, snapshot = read_with_the_suites(config.defects_files), read_snapshot(file)
    with refusing_malformed(file):
        pod = _pod_named(name, snapshot, file)
        gaps, gates = _gaps(snapshot, pod), [each["name"] for each in pod["spec"].get("schedulingGates", ())]
        others = [each for each in snapshot[kinds.POD.name] if each is not pod]
        nominated = list(filter(_holds_nomination, others))
        snapshot[kinds.POD.name] = list(filter(objects.bound_node, others))
        # No controller runs, and the scheduler reads only the pod's own, for its default spread.
        snapshot[CONTROLLERS] = [
            each for each in snapshot[CONTROLLERS] if key_of(each["kind"], each) == owner_of(pod)
        ]
        # Admission has run already, so a pod with no PriorityClass must not get today's default.
        for each in snapshot[kinds.PRIORITY_CLASS.name]:
            each.pop("globalDefault", None)
        blueprint = Blueprint(snapshot, (pod, *nominated))
        workload = workloads_in(file, defaultdict(list, snapshot | {kinds.POD.name: [pod], CONTROLLERS: []}))
    side = Side.of(_with_release_of(snapshot, config, say), say)
    with (
        closing(ClusterCopy(blueprint, side, None, Progress(say))) as copy,
        copy.session(records_pods=False) as session,
    ):
        _restore_budgets(copy, snapshot)
        known = {DEFAULT_SCHEDULER, *copy.loader.schedulers}
        nominated = [each for each in nominated if name_of(each["spec"]) in {*known, name_of(pod["spec"])}]
        answer = PodInquiry(copy, session.world.questions(), pod, nominated).answer()
        gaps += (*copy.refusals, *_settings_left_out(side, name_of(pod["spec"]), known))
    bound_to, nominated_to = objects.bound_node(pod), objects.nominated_node(pod)
    found = PodExplanation(
        name, side.name, server_version(snapshot), bound_to, nominated_to, gates, answer, gaps
    )
    return replace(found, defects=_could_strand(defects, workload, side)) if found.is_stranded else found


def _pod_named(name: str, snapshot: Snapshot, file: Path) -> Object:
    pods = {f"{namespace_of(each)}/{objects.name(each)}": each for each in snapshot[kinds.POD.name]}
    if name not in pods:
        namesakes = [each for each in pods if each.partition("/")[2] == name.rpartition("/")[2]]
        problem = f"{file} has no pod {name}." if "/" in name else f"Write the pod {name} as NAMESPACE/POD."
        raise UsageError(printable(problem + did_you_mean(name, namesakes or pods)))
    pod = pods[name]
    if objects.has_ended(pod):
        raise UsageError(f"{name} has ended ({objects.phase(pod)}), and is never scheduled again.")
    if objects.controller(pod) == kinds.NODE.name:
        raise UsageError(f"{name} is a static pod. Its kubelet starts it, and no scheduler is asked.")
    return pod


def _holds_nomination(pod: Object) -> bool:
    is_waiting = not (objects.bound_node(pod) or objects.has_ended(pod) or objects.is_terminating(pod))
    return is_waiting and bool(objects.nominated_node(pod))


def _gaps(snapshot: Snapshot, pod: Object) -> list[Gap]:
    """Return what the snapshot lacks for the scheduler. What only controllers need does not matter here."""
    gaps = [each for each in gaps_of(snapshot) if each.cause != Cause.UNREAD]
    if pod["spec"].get("resourceClaims"):
        of_devices = {each.name for each in DEVICE_KINDS}
        gaps += (each for each in gaps_for_rehearsal(snapshot) if each.subject in of_devices)
    return gaps


def _settings_left_out(side: Side, scheduler: str, known: set[str]) -> Iterator[Gap]:
    if scheduler not in known:
        summary = (
            f"The pod names the scheduler {scheduler}, and the default profile answered in its place. "
            "If it is a profile of kube-scheduler, give --scheduler-config."
        )
        yield Gap(Cause.INCOMPLETE, scheduler, summary)
    for each in side.config.cluster.configuration.settings.left_out:
        yield Gap(Cause.LEFT_OUT, each, f"The copy ran without {each}.")


def _with_release_of(snapshot: Snapshot, config: RunConfig, say: Say) -> RunConfig:
    """Unless the user has named a release, choose the snapshot's, or else another patch of its minor."""
    options, recorded = config.cluster, server_version(snapshot)
    if options.versions[0] or options.bin_dir or not recorded:
        return config
    with suppress(UsageError):
        own = Version.parse(recorded)
        for wanted in (replace(own, suffix=own.suffix if own.is_pre_release else ""), own.whole_minor()):
            with suppress(UsageError, SetupError):
                return at(config, SOURCES[options.source](say).choose(wanted))
    say(printable(f"The snapshot is from {recorded}, which --source {options.source} does not offer."))
    return config


def _restore_budgets(copy: ClusterCopy, snapshot: Snapshot) -> None:
    """Write each budget's status, by which preemption chooses victims. No controller runs to compute it."""
    for budget in snapshot[kinds.BUDGET.name]:
        path = kinds.BUDGET.path(namespace_of(budget), objects.name(budget))
        copy.cluster.client.patch(f"{path}/status", {"status": budget.get("status", {})})


def _could_strand(entries: Sequence[Defect], pod: Workloads, side: Side) -> list[DefectNote]:
    """Return the defects that could leave this pod Pending. Those with most of its triggers come first."""
    cases, _ = driver.collect((), replace(side.config, named_profiles=("core",)))
    ranked = []
    for entry in entries:
        is_stranding = entry.effect in _STRANDING and not (entry.is_deliberate or entry.of_autoscaler)
        if not (is_stranding and entry.affects(side.version)) or pod.with_all(entry.triggers) == []:
            continue
        case = next((each for each in cases if each.matches(entry.scenario)), None)
        note = note_on(with_needs(entry, case), side.version, side.provider)
        seen = [bool(pod.with_all([each])) for each in entry.triggers if each != "any"]
        if not note.features_off:
            ranked.append(((-seen.count(True), seen.count(False), note.rank), note))
    first: dict[str, DefectNote] = {}
    for _, note in sorted(ranked, key=lambda each: each[0]):
        first.setdefault(note.id, note)
    return list(first.values())
