"""A copy of the user's cluster: a real control plane that holds a snapshot's objects, with no real nodes.

The API server, the scheduler, the volume controllers and the controllers in clusters/copy.yaml are real.
Nodes, kubelets, the attacher and the provisioner are fake: a pod starts as soon as its volumes are attached,
and ends as soon as it is deleted. The copy has no webhooks, LimitRanges, ResourceQuotas, Pod Security labels
or autoscaler. So a rehearsal cannot find a pod that fails to start or that admission refuses, a Job that runs
out of retries, a webhook that is down, or a slow detach. It also differs from the real cluster in these ways:
- An operator does not react to a cordon, for example by moving a database's primary, so its budget blocks the
  drain.
- kube-scheduler places the pods of other schedulers. If it finds no node for one, that workload is reported
  as not checked, since its own scheduler may bring a node, as on Fargate.
- The pods of a node that is not ready end at once, although a real drain waits for them.
- A new node has the labels of the old one, also those that were added by hand.
"""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from conformance.api import kinds, objects
from conformance.base.components import CONTROLLER_MANAGER, ETCD, SCHEDULER
from conformance.base.data import cluster_data
from conformance.providers.abilities import Ability
from conformance.providers.cluster import Launch
from conformance.providers.local.cluster import LocalCluster
from conformance.providers.spec import Release
from conformance.rehearse.blueprint import Blueprint, owner_of
from conformance.rehearse.loading import Loader
from conformance.rehearse.progress import Progress
from conformance.runner.side import Side
from conformance.workloads.gaps import Cause, Gap
from conformance.world.session import WorldSession

# Listing and syncing take longer in a large copy. With this many pods, every time limit is twice as long.
_PODS_PER_TIMEOUT = 10_000


class ClusterCopy:
    """The constructor starts a control plane and loads it. Afterwards no scheduler or controller runs.

    With `old`, that release is loaded, and either release can be started on its data.
    """

    def __init__(
        self,
        blueprint: Blueprint,
        new: Side,
        old: Side | None,
        progress: Progress,
        relays_questions: bool = False,
    ) -> None:
        self.blueprint, self.new, self.old, self.progress = blueprint, new, old, progress
        self.first_release = Release.PREVIOUS if old else Release.CURRENT
        options = new.spec.options
        scale = options.timeout_scale * (1 + len(blueprint.pods) / _PODS_PER_TIMEOUT)
        spec = replace(
            new.spec,
            options=replace(options, timeout_scale=scale),
            needs={Ability.ASK_SCHEDULER, Ability.BEAR_LOAD},
            controllers=list(filter(options.configuration.runs, _controllers(blueprint))),
            starts_on=self.first_release,
            is_compared=True,
            relays_questions=relays_questions,
            overruled_by="copy",
        )
        previous = {**old.programs, ETCD: new.programs[ETCD]} if old else None
        self._pool = new.provider.pool("copy")
        progress.say(f"Loading {sum(map(len, blueprint.items.values())):,} objects into {(old or new).name}.")
        cluster = self._pool.lease(replace(new.provider.admit(spec), previous=previous))
        assert isinstance(cluster, LocalCluster)
        self.cluster = cluster
        with ExitStack() as on_error, closing(WorldSession(cluster, "load")) as session:
            on_error.callback(self.close)
            session.scope.extra_s = cluster.spec.options.timeouts.start_s
            self.loader = Loader(session.scope, blueprint)
            self.loader.load(
                lambda done, total: progress.now_and_then(f"Loaded {done:,} of {total:,} objects.")
            )
            on_error.pop_all()

    @property
    def refusals(self) -> list[Gap]:
        name = (self.old or self.new).name
        return [
            Gap(Cause.REFUSED, subject, f"On {name}: {subject} was refused: {words}")
            for subject, words in self.loader.refused.items()
        ]

    def close(self) -> None:
        self._pool.discard()

    def restore(self, release: Release) -> None:
        """Return to the state that `cluster.save` kept, with the API server of this release."""
        self.cluster.restore(Launch(release=release))

    @contextmanager
    def session(self, *, records_pods: bool = True) -> Iterator[WorldSession]:
        """Watch the copy during this block, and afterwards stop the scheduler and the controllers.

        Without `records_pods`, the history has only those pods that are created or changed in the block.
        """
        namespaces = map(objects.name, self.blueprint.items[kinds.NAMESPACE])
        with closing(WorldSession(self.cluster, "copy")) as session:
            if records_pods:
                session.scope.recorder.namespaces.update(namespaces)
            session.open()
            session.scope.recorder.namespaces.update(namespaces)
            try:
                yield session
            finally:
                self.cluster.stop(SCHEDULER)
                self.cluster.stop(CONTROLLER_MANAGER)


def _controllers(blueprint: Blueprint) -> list[str]:
    sets = cluster_data("copy")["controllers"]
    claims = [each for kind, own in blueprint.items.items() if kind.name.endswith("Claim") for each in own]
    names = [*sets["always"], *(() if blueprint.is_large else sets["attaching"])]
    if any((owner := owner_of(each)) and owner[0] == kinds.POD.name for each in claims):
        names += sets["for_claims_of_pods"]
    if any(each["spec"].get("resourceClaims") for each in blueprint.pods):
        names += sets["for_devices"]
    return names
