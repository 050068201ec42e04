"""The `zone-loss` step: every node with some label fails at once."""

from collections.abc import Sequence

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.drainer.drainer import is_to_evict
from conformance.rehearse.live import LiveCopy
from conformance.rehearse.loading import in_parallel
from conformance.rehearse.observing import Observer
from conformance.results.rehearsal import Harm, RehearsalFinding, RehearsalStep

_NOT_REPLACED = (kinds.DAEMON_SET.name, kinds.POD.name)


def zones_of(nodes: Sequence[Object]) -> list[str]:
    """Return each zone as LABEL=VALUE."""
    zones = {objects.labels(each).get(objects.ZONE) for each in nodes}
    return [f"{objects.ZONE}={zone}" for zone in sorted(filter(None, zones))]


def nodes_with(label: str, nodes: Sequence[Object]) -> list[str]:
    key, _, value = label.partition("=")
    return [objects.name(each) for each in nodes if objects.labels(each).get(key) == value]


def lose(live: LiveCopy, label: str, at_once: bool) -> list[RehearsalFinding]:
    """First the nodes are unreachable and their pods are deleted. Then the Node objects are deleted too.

    In between, a spread constraint still counts the lost zone, and so may keep pods Pending. With `at_once`
    there is no such time.
    """
    observer = Observer(live, RehearsalStep.ZONE_LOSS, label)
    names = nodes_with(label, live.blueprint.items[kinds.NODE])
    pods = [pod for name in names for pod in live.pods_on(name) if is_to_evict(pod)]
    for pod in pods:
        if not objects.controller(pod):
            observer.note(Harm.UNMANAGED, live.blueprint.workload_of(pod), [pod["spec"]["nodeName"]])
    # Only a scheduler that starts afterwards is sure to have seen that every one of these nodes is lost.
    live.world.scheduler.stop()
    if at_once:
        observer.machines.remove(names)
    else:
        in_parallel(observer.machines.make_unreachable, names)
        live.copy.loader.remove(kinds.POD, pods)
    live.world.scheduler.start()
    live.recorder.catch_up(kinds.POD, live.timeouts.start_s)
    if not at_once:
        observer.note_short(Harm.PENDING, observer.wait_placed(_NOT_REPLACED))
        observer.machines.remove(names)
    observer.note_stranded(_NOT_REPLACED)
    return observer.findings
