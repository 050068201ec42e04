"""Empties nodes of a copy through the Eviction API, or with the user's --drain-command."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from http import HTTPStatus

from conformance.api import kinds, objects
from conformance.api.client import ApiError
from conformance.api.kinds import Object
from conformance.base.children import RunningProgram, describe_exit
from conformance.base.errors import SetupError
from conformance.base.logs import last_lines
from conformance.base.timeouts import DRAIN_WAITS
from conformance.binaries.commands import NODE
from conformance.drainer.drainer import MOST_NEWCOMERS, is_to_evict
from conformance.profiles.rollout import NOT_RUN
from conformance.rehearse.blueprint import selects
from conformance.rehearse.live import LiveCopy
from conformance.rehearse.loading import in_parallel
from conformance.rehearse.observing import Observer
from conformance.results.rehearsal import Harm, Hindrance


class Evictor:
    def __init__(self, live: LiveCopy, observer: Observer, command: Sequence[str]) -> None:
        self._live, self._observer, self._command = live, observer, command
        self._workload_of = live.blueprint.workload_of
        self._evicted: set[str] = set()
        self._blocked_workloads: set[str] = set()
        self._has_budget_allowed = False
        """Whether any budget has come to allow an eviction since the last request, which is then repeated."""
        live.recorder.subscribe(kinds.BUDGET, self._on_budget)

    def empty(self, nodes: list[str]) -> set[str]:
        """Move the pods off these cordoned nodes, and return the nodes on which that never finishes."""
        live, first = self._live, self._to_evict(nodes)
        for pod in first:
            if not objects.controller(pod):
                self._observer.note(Harm.UNMANAGED, self._workload_of(pod), [pod["spec"]["nodeName"]])
        uids, self._evicted = set(map(objects.uid, first)), set()
        blocked = self._run_command(nodes, uids) if self._command else self._evict_all(nodes, uids)

        def have_left() -> bool:
            pods = (pod for node in nodes for pod in live.pods_on(node))
            return not any(objects.is_terminating(pod) or objects.uid(pod) in self._evicted for pod in pods)

        live.settle(have_left)
        return blocked

    def budgets_of(self, pod: Object, budgets: Sequence[Object]) -> list[str]:
        return sorted(f"{objects.namespace(one)}/{objects.name(one)}" for one in budgets if selects(one, pod))

    def _evict_all(self, nodes: list[str], first: set[str]) -> set[str]:
        """Evict as `kubectl drain --force` does: ask again for each refused pod, until nothing can change."""
        newcomers: Counter[str] = Counter()
        is_at_rest = False
        while True:
            # A pod that tolerates the cordon may keep coming back. It then goes down with the node.
            pods = [
                each
                for each in self._to_evict(nodes)
                if objects.uid(each) not in self._evicted
                and (objects.uid(each) in first or newcomers[self._workload_of(each)] < MOST_NEWCOMERS)
            ]
            if not pods:
                return set()
            self._has_budget_allowed = False
            refusals = self._ask_for(pods)
            for pod in pods:
                if objects.uid(pod) not in refusals:
                    self._evicted.add(objects.uid(pod))
                    newcomers[self._workload_of(pod)] += objects.uid(pod) not in first
            if len(refusals) < len(pods):
                is_at_rest = False
            elif is_at_rest:
                return self._note_blocked(pods, refusals)
            else:
                is_known = self._blocked_workloads.issuperset(map(self._workload_of, pods))
                is_at_rest = not self._live.settle(lambda: self._has_budget_allowed, is_brief=is_known)
                waiting = self._live.census.waiting() if is_at_rest and not is_known else {}
                if any(self._workload_of(each) in waiting for each in pods):
                    # A replacement that the scheduler has not tried again holds its budget only for a time.
                    self._observer.retry_pending(bool)

    def _run_command(self, nodes: list[str], first: set[str]) -> set[str]:
        live, blocked = self._live, set()
        programs = {
            node: live.world.start_program(
                f"drain-{node}",
                [word.replace(NODE, node) for word in self._command],
                lambda _: live.recorder.wake(),
            )
            for node in nodes
        }
        for node, program in programs.items():
            refusals = self._wait_for(node, program)
            program.stop()
            if program.status in NOT_RUN:
                raise SetupError(f"--drain-command could not be run:\n{last_lines(program.output)}")
            # A pod that tolerates the cordon may have come back, which is not the command's fault.
            pods = [one for one in self._to_evict([node]) if program.status != 0 or objects.uid(one) in first]
            if refusals := refusals or self._ask_for(pods, is_dry_run=True):
                blocked |= self._note_blocked(
                    [each for each in pods if objects.uid(each) in refusals], refusals
                )
            elif program.status != 0 or pods:
                how = "made no progress" if program.status is None else describe_exit(program.status)
                message = (
                    f"It {how}, with {len(pods)} pods left. Its output ends: {last_lines(program.output)}"
                )
                self._observer.note(
                    Harm.DRAIN_BLOCKED,
                    f"-/Node/{node}",
                    [node],
                    len(pods),
                    hindrance=Hindrance.DRAIN_COMMAND,
                    message=message,
                )
                blocked.add(node)
        return blocked

    def _wait_for(self, node: str, program: RunningProgram) -> dict[str, str]:
        """Wait until the command ends or stalls. If every pod that is left cannot be evicted, return why."""
        live, written = self._live, 0

        def has_gone_on() -> bool:
            return program.status is not None or live.recorder.last_write > written

        while not live.settle(lambda: program.status is not None):
            pods, written = self._to_evict([node]), live.recorder.last_write
            if pods and len(refusals := self._ask_for(pods, is_dry_run=True)) == len(pods):
                return refusals
            deadline = time.monotonic() + live.timeouts.wait_s * DRAIN_WAITS
            while not live.recorder.wait(has_gone_on, live.timeouts.quiet_s):
                live.raise_if_ended()
                if time.monotonic() > deadline:
                    return {}
        if program.status:
            live.settle()
        live.recorder.catch_up(kinds.POD, live.timeouts.wait_s)
        return {}

    def _ask_for(self, pods: list[Object], is_dry_run: bool = False) -> dict[str, str]:
        """Ask to evict the pods, and return the API server's words for each that it refuses, by uid.

        One workload's pods go in turn, since the API server pauses after a conflict over their budget.
        """
        by_workload, refusals = defaultdict(list), {}
        for pod in pods:
            by_workload[self._workload_of(pod)].append(pod)

        def evict_in_turn(own: list[Object]) -> None:
            for pod in own:
                try:
                    self._live.client.evict(pod, is_dry_run)
                except ApiError as error:
                    # After either of these answers, the pod is already gone or replaced.
                    if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                        refusals[objects.uid(pod)] = error.message

        in_parallel(evict_in_turn, list(by_workload.values()))
        return refusals

    def _note_blocked(self, pods: list[Object], refusals: dict[str, str]) -> set[str]:
        budgets, counts = self._live.recorder.all(kinds.BUDGET), Counter(map(self._workload_of, pods))
        for pod in pods:
            workload, message = self._workload_of(pod), refusals[objects.uid(pod)]
            if not (own := self.budgets_of(pod, budgets)):
                raise SetupError(
                    f"The eviction of pod {objects.name(pod)} failed, but not for a budget: {message}"
                )
            self._blocked_workloads.add(workload)
            why = {"hindrance": Hindrance.BUDGET, "message": message, "budgets": own}
            self._observer.note(
                Harm.DRAIN_BLOCKED, workload, [pod["spec"]["nodeName"]], counts[workload], **why
            )
        return {pod["spec"]["nodeName"] for pod in pods}

    def _to_evict(self, nodes: list[str]) -> list[Object]:
        pods = (pod for node in nodes for pod in self._live.pods_on(node))
        return [each for each in pods if is_to_evict(each) and not objects.is_terminating(each)]

    def _on_budget(self, budget: Object) -> None:
        self._has_budget_allowed |= bool(budget["status"].get("disruptionsAllowed"))
