"""Loads a snapshot into one control plane, and asks its scheduler about each workload."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import NamedTuple

import orjson

from conformance.api import kinds, objects
from conformance.api.kinds import Kind, Object
from conformance.binaries.cache import Say
from conformance.explore.snapshot.loading import as_created, load, remove
from conformance.providers.abilities import Ability
from conformance.providers.cluster import ClusterFacts
from conformance.runner.side import Side
from conformance.workloads.gaps import Cause, Gap
from conformance.workloads.grouping import NextPod
from conformance.world import Answer, Questions
from conformance.world.session import WorldSession

_BATCH = 500


class SideAnswers(NamedTuple):
    for_one_more: dict[str, Answer]
    """Where one more pod of each workload may go."""
    for_replacement: dict[str, Answer]
    """Where a pod may go in place of a running one, for the workloads whose own pods may be in the way."""
    refusals: list[Gap]
    cluster: ClusterFacts


def ask_side(
    side: Side, items: dict[Kind, list[Object]], workloads: Sequence[NextPod], say: Say
) -> SideAnswers:
    say(f"Loading {sum(map(len, items.values())):,} objects into {side.name}.")
    needs = {Ability.ASK_SCHEDULER, Ability.BEAR_LOAD}
    spec = side.provider.admit(replace(side.spec, needs=needs, is_compared=True))
    with ExitStack() as stack:
        stack.callback((pool := side.provider.pool("snapshot")).discard)
        session = stack.enter_context(closing(WorldSession(pool.lease(spec), "snapshot")))
        session.open()
        world, questions = session.world, session.world.questions()
        world.controller_manager.stop()
        refused = load(session.cluster.client, items)
        for kind in items:
            world.history.include(kind)
            world.history.catch_up(kind, world.timeouts.start_s)
        # Record these namespaces only now, so that the history has the questions but not the snapshot's pods.
        world.history.namespaces.update(objects.namespace(each.pod) for each in workloads)
        world.scheduler.start()
        answers = _asked_once_each(questions, {each.name: as_created(each.pod) for each in workloads})
        for_replacement = {
            each.name: _asked_as_replacement(session, questions, each)
            for each in workloads
            if _may_be_in_its_own_way(each, answers[each.name])
        }
        refusals = [
            Gap(Cause.REFUSED, name, f"On {side.name}: {name} was refused: {words}")
            for name, words in refused.items()
        ]
        refusals += (
            Gap(Cause.REFUSED, name, f"On {side.name}: The next pod of {name} was refused.")
            for name, answer in answers.items()
            if not answer["admitted"]
        )
        return SideAnswers(answers, for_replacement, refusals, session.facts)


def _asked_once_each(questions: Questions, pods: dict[str, Object]) -> dict[str, Answer]:
    keys = {name: orjson.dumps([pod["metadata"] | {"name": ""}, pod["spec"]]) for name, pod in pods.items()}
    distinct = list({key: pods[name] for name, key in keys.items()}.items())
    said: dict[bytes, Answer] = {}
    for at in range(0, len(distinct), _BATCH):
        batch = dict(distinct[at : at + _BATCH])
        said |= zip(batch, questions.ask(list(batch.values())), strict=True)
    return {name: said[key] for name, key in keys.items()}


def _may_be_in_its_own_way(workload: NextPod, answer: Answer) -> bool:
    """Return whether the next pod fits nowhere, or for a DaemonSet, not on every node that it runs on."""
    if not (workload.replacement and answer["admitted"]):
        return False
    own_nodes = set(map(objects.bound_node, workload.replaced))
    return not answer["nodes"] or (workload.is_daemon_set and not own_nodes <= set(answer["nodes"]))


def _asked_as_replacement(session: WorldSession, questions: Questions, workload: NextPod) -> Answer:
    """Ask with the workload's own pods taken away, as in a rollout or a drain, and then put them back."""
    assert workload.replacement
    client = session.cluster.client
    remove(client, workload.replaced)
    # A barrier: this returns once the scheduler has heard of the pod, and so of every earlier change to a
    # bound pod. Its node does not exist, so it takes no room.
    session.world.pod(on=session.world.name("no-node"))
    (answer,) = questions.ask([as_created(workload.replacement)])
    load(client, {kinds.POD: workload.replaced})
    return answer
