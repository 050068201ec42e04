"""The `control-plane` step: upgrades the three components in the supported order, and rolls them back."""

from conformance.api import kinds
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, SCHEDULER
from conformance.providers.spec import Release
from conformance.rehearse.live import LiveCopy
from conformance.rehearse.observing import Observer
from conformance.results.rehearsal import Harm, RehearsalFinding, RehearsalStep

# No component may be newer than the API server, so it goes first on the way up and last on the way down.
_UPWARD = (API_SERVER, CONTROLLER_MANAGER, SCHEDULER)


def upgrade_and_roll_back(live: LiveCopy) -> list[RehearsalFinding]:
    """With only one release, restart the components instead."""
    copy, observer, world = live.copy, Observer(live, RehearsalStep.CONTROL_PLANE), live.world
    old, new = copy.first_release, Release.CURRENT
    versions = {old: str((copy.old or copy.new).version), new: str(copy.new.version)}
    order = _UPWARD[::-1] if copy.old and copy.old.version.rank > copy.new.version.rank else _UPWARD
    stages = [(each, new) for each in order] + [(each, old) for each in reversed(order)]
    releases = dict.fromkeys(order, old)
    for number, (component, release) in enumerate(stages if copy.old else stages[:1]):
        releases[component] = release
        if component == API_SERVER:
            world.api_server.restart(release=release)
        if component == SCHEDULER:
            world.scheduler.restart(release=release)
        else:
            # In a real cluster, both lose their leases while the API server is down, and restart too.
            live.start(releases[CONTROLLER_MANAGER], releases[SCHEDULER])
        live.settle()
        left = [each.before for each in live.census.moves if each.kind == kinds.POD and each.before]
        workloads = list(map(live.blueprint.workload_of, left))
        for pod, workload in zip(left, workloads, strict=True):
            observer.note(
                Harm.RESTARTED,
                workload,
                [pod["spec"]["nodeName"]],
                workloads.count(workload),
                versions={name: versions[each] for name, each in releases.items()},
                is_rollback=number >= len(order),
            )
        live.census.begin()
    return observer.findings
