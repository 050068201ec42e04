"""`conformance explore --snapshot`: where each workload's next pod may go, on one side or on two."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import NamedTuple

import orjson

from conformance.api import objects
from conformance.api.kinds import Kind, Object
from conformance.base.errors import UsageError
from conformance.base.options import Values, from_values
from conformance.binaries.cache import Say
from conformance.explore.options import ExploreOptions
from conformance.explore.search import SearchStats
from conformance.explore.setting import Setting
from conformance.explore.snapshot.loading import as_created, load, to_load
from conformance.explore.snapshot.reading import read_snapshot
from conformance.explore.snapshot.workloads import NextPod, workloads_of
from conformance.explore.trial import Target
from conformance.providers.abilities import Ability
from conformance.providers.cluster import ClusterFacts
from conformance.report.model import ExitCode
from conformance.report.text import printable
from conformance.steps.asking import spelt
from conformance.world import Answer, Questions
from conformance.world.session import WorldSession

_BATCH = 500
_MOST_SHOWN = 20
_MOST_NODES_SHOWN = 4


class _Answered(NamedTuple):
    answers: dict[str, Answer]
    not_checked: list[str]
    cluster: ClusterFacts


def ask_about(values: Values, say: Say) -> ExitCode:
    began, file = time.monotonic(), from_values(ExploreOptions, values).snapshot
    assert file
    snapshot = read_snapshot(file)
    try:
        workloads = workloads_of(snapshot)
        items, pods = to_load(snapshot, workloads), {each.name: as_created(each.pod) for each in workloads}
    except (KeyError, TypeError, AttributeError):
        raise UsageError(
            f"{file} has a pod or a workload that Kubernetes would not store. Export it again."
        ) from None
    if not workloads:
        raise UsageError(
            f"{file} has no pods and no workloads, so there is nothing to ask. Export those too."
        )
    setting = Setting(values, None, say)
    setting.folder.begin()
    here, *others = (_answered(each, items, pods, say) for each in setting.targets)
    changed = [
        {"name": name, "before": before, "after": after}
        for there in others
        for name in pods
        if (before := there.answers[name].get("nodes", [])) != (after := here.answers[name].get("nodes", []))
    ]
    not_checked = [
        *_with_devices(workloads),
        *(line for each in (here, *others) for line in each.not_checked),
    ]
    stats = SearchStats(1, len(pods), seconds=time.monotonic() - began, cluster=here.cluster)
    stats.against = others[0].cluster if others else None
    answers = [
        {"name": name, "nodes": each.get("nodes", []), "reasons": each.get("reasons", {})}
        for name, each in here.answers.items()
    ]
    setting.folder.write(stats, True, {"workloads": changed, "answers": answers, "not_checked": not_checked})
    if others:
        lines = [_change_in_words(each, setting.targets) for each in changed]
        outcome = f"{len(changed)} may go elsewhere"
    else:
        lines = list(map(_in_words, sorted(answers, key=lambda each: len(each["nodes"]))))
        outcome = f"{sum(not each['nodes'] for each in answers)} fit nowhere"
    for line in (*_first(lines), *_first([f"Not checked: {each}" for each in not_checked])):
        say(printable(line))
    say(f"{stats.seconds:.0f} s: of {len(pods)} workloads, {outcome}. Nodes were fake.")
    say(f"Findings: {setting.folder.path}")
    return ExitCode.FAILED if changed else ExitCode.SETUP if not_checked else ExitCode.OK


def _answered(
    target: Target, items: dict[Kind, list[Object]], pods: dict[str, Object], say: Say
) -> _Answered:
    say(f"Loading {sum(map(len, items.values())):,} objects into {target.name}.")
    spec = target.provider.admit(replace(target.spec, needs={Ability.ASK_SCHEDULER, Ability.BEAR_LOAD}))
    with ExitStack() as stack:
        stack.callback((pool := target.provider.pool("snapshot")).discard)
        session = stack.enter_context(closing(WorldSession(pool.lease(spec), "snapshot")))
        session.open()
        world, questions = session.world, session.world.questions()
        world.controller_manager.stop()
        world.history.namespaces.update(map(objects.namespace, pods.values()))
        refused = list(load(session.cluster.client, items))
        for kind in items:
            world.history.include(kind)
            world.history.catch_up(kind, world.timeouts.start_s)
        world.scheduler.start()
        answers = _asked_once_each(questions, pods)
        refused += (f"The next pod of {name} was refused." for name in pods if not answers[name]["admitted"])
        return _Answered(answers, [f"On {target.name}: {each}" for each in refused], session.facts)


def _asked_once_each(questions: Questions, pods: dict[str, Object]) -> dict[str, Answer]:
    keys = {name: orjson.dumps([pod["metadata"] | {"name": ""}, pod["spec"]]) for name, pod in pods.items()}
    distinct = list({key: pods[name] for name, key in keys.items()}.items())
    said: dict[bytes, Answer] = {}
    for at in range(0, len(distinct), _BATCH):
        batch = dict(distinct[at : at + _BATCH])
        said |= zip(batch, questions.ask(list(batch.values())), strict=True)
    return {name: said[key] for name, key in keys.items()}


def _first(lines: list[str]) -> list[str]:
    rest = len(lines) - _MOST_SHOWN
    return lines[:_MOST_SHOWN] + [f"... and {rest} more."] * (rest > 0)


def _with_devices(workloads: Sequence[NextPod]) -> list[str]:
    with_claims = (each.name for each in workloads if each.pod["spec"].get("resourceClaims"))
    return [f"{name} was asked about without its device claims." for name in with_claims]


def _in_words(answer: Object) -> str:
    if answer["nodes"]:
        return f"{answer['name']} may go to {_some(answer['nodes'])}."
    return f"{answer['name']} fits nowhere: {spelt(answer['reasons'])}."


def _change_in_words(change: Object, targets: Sequence[Target]) -> str:
    before, after = set(change["before"]), set(change["after"])
    parts = [
        f"{verb} {_some(sorted(nodes))}"
        for verb, nodes in (("loses", before - after), ("gains", after - before))
        if nodes
    ]
    return f"From {targets[1].name} to {targets[0].name}, {change['name']} {' and '.join(parts)}."


def _some(nodes: Sequence[str]) -> str:
    rest = len(nodes) - _MOST_NODES_SHOWN
    return ", ".join(nodes[:_MOST_NODES_SHOWN]) + f" and {rest} more" * (rest > 0)
