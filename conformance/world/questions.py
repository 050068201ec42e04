"""Asks the scheduler what it would do with a pod, by giving it a test pod (a "question") to try."""

from collections.abc import Sequence
from functools import partial
from http import HTTPStatus
from typing import Any

import orjson

from conformance.api import kinds, manifests, objects
from conformance.api.client import ApiError
from conformance.api.kinds import Object
from conformance.api.refusals import counted_reasons
from conformance.backends.extender import ONLY_ASKED, Depth, QuestionExtender
from conformance.backends.question_relay import Admitted, QuestionRelay
from conformance.base.components import SCHEDULER
from conformance.base.errors import SetupError
from conformance.providers.abilities import Ability
from conformance.world.context import Context
from conformance.world.scheduler import add_extender

Answer = dict[str, Any]
"""What the scheduler decided for one pod, apart from tie-breaks. It has these keys:

- `admitted`: whether the API server accepts the pod.
- `nodes`: the nodes that pass the filters.
- `reasons`: why the others fail, each with its count of nodes. The names come from
  clusters/refusal-reasons.yaml, so that a change of wording is no difference.
- `victims` and `breaches`: for a pod with priority, the pods that it would evict on each node, and how many
  violations of PodDisruptionBudgets that takes.
- `best`, from `score` and `place`: all the nodes with the highest score.
- `nominee` or `volumes`, from `place`: the node on which the pod preempts, or, if one node is best, the
  volumes that its claims get.
"""

Question = Object | Admitted | None
"""A pod's manifest, or what `Questions.admit` has made of it."""

# The scheduler retries a test pod after a second, so the relay adds only as many as it judges in that time.
_RELAYED_AT_ONCE = 100
_NEW_VOLUME = "a new volume"
_QUESTION = "conformance.test/question"
_EVERY_QUESTION = {"labelSelector": _QUESTION}
_UNANSWERED = "The scheduler did not try a test pod"
_INVALID = (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN, HTTPStatus.UNPROCESSABLE_ENTITY)


class Questions:
    """Asks the scheduler about test pods. Each method takes pod manifests, and needs a running scheduler.

    An extender stops each test pod, so that one world can answer many questions. For `ask` it notes the nodes
    and the candidates for preemption, and passes none. For `score` it passes them and fails the binding, and
    the scores are read from the scheduler's log. Only `place` really schedules the pod, so it comes last.
    """

    def __init__(self, context: Context, scores: bool) -> None:
        context.scope.require(Ability.ASK_SCHEDULER, declared_as="[Ability.ASK_SCHEDULER]")
        self._context, self._scope, self._recorder = context, context.scope, context.recorder
        self._scores, self._judged = scores, dict[str, Object]()
        is_relayed = self._scope.cluster.spec.relays_questions
        self._relay = QuestionRelay(self._scope, scores, self._note) if is_relayed else None
        self._extender = self._relay.extender if self._relay else QuestionExtender(self._scope, scores)
        # By default, the scheduler of a large cluster stops filtering once it has found enough nodes.
        every_node = {"percentageOfNodesToScore": 100}
        has_profiles = self._scope.configuration.settings.scheduler.get("profiles")
        configuration = {"profiles": [every_node]} if has_profiles else every_node
        add_extender(context, self._extender, {}, configuration)
        self._open = self._extender.unanswered
        self._recorder.subscribe(kinds.POD, lambda pod: self._note(objects.name(pod), pod))

    def admit(self, pod: Question) -> Question:
        """Return the pod as `ask` and `score` need it, for a caller who asks about it in many worlds."""
        if not (self._relay and isinstance(pod, dict)):
            return pod
        stored = self._post(pod, "question", "", {"dryRun": "All"})
        return Admitted.of(orjson.loads(stored), self._scope.namespace) if stored else None

    def ask(self, pods: Sequence[Question]) -> list[Answer]:
        """Return each pod's feasible nodes, why the others fail, and possible victims. No pod is bound."""
        at_once = _RELAYED_AT_ONCE if self._relay else max(len(pods), 1)
        with self._context.action(f"ask where {len(pods)} pods may go"):
            batches = (pods[at : at + at_once] for at in range(0, len(pods), at_once))
            names = [name for batch in batches for name in self._put(batch, Depth.ASK)]
        return list(map(self._answer, names))

    def ask_stored(self, pod: Object) -> Answer:
        """Answer like `ask`, but store the pod in any case. It then follows every earlier change to a pod."""
        return self._answer(*self._put_stored([pod], Depth.ASK))

    def ask_profiles(
        self, profiles: Sequence[Object], pods: Sequence[Object]
    ) -> list[tuple[list[str], str, Object]]:
        """Start the scheduler with these profiles, ask about each pod the one that it names, and stop it.

        Return each pod's feasible nodes, the scheduler's message, and the victims as an extender gets them.
        """
        fields = self._context.launches[SCHEDULER].scheduler
        self._context.change_launch(SCHEDULER, scheduler={**fields, "profiles": list(profiles)})
        self._scope.cluster.start(SCHEDULER, self._context.launches[SCHEDULER])
        names = [self._create(pod, Depth.ASK, pod["spec"]["schedulerName"]) or "" for pod in pods]
        if not all(names):
            raise SetupError(f"The API server refused a test pod like {objects.name(pods[0])}.")
        self._wait_judged()
        self._scope.cluster.stop(SCHEDULER)
        self._context.change_launch(SCHEDULER, scheduler=fields)
        for namespace in set(map(objects.namespace, pods)):
            self._scope.client.read("DELETE", kinds.POD.path(namespace), None, _EVERY_QUESTION)
        return [
            (
                sorted(self._extender.feasible.get(name, ())),
                (objects.condition(self._judged[name], "PodScheduled") or {})["message"],
                self._extender.candidates.get(name, {}),
            )
            for name in names
        ]

    def score(self, pods: Sequence[Question]) -> list[Answer]:
        """Answer like `ask`, and add the best-scoring nodes. No pod is bound, but an unbound claim may be."""
        if pods and not self._scores:
            raise SetupError("To ask for scores, write world.questions(scores=True).")
        with self._context.action(f"ask which nodes suit {len(pods)} pods best"):
            # One at a time, since the scheduler counts a pod on its node until the binding has failed.
            names = [name for pod in pods for name in self._put([pod], Depth.SCORE)]
        scores = self._scope.cluster.inspect().scheduler_scores(SCHEDULER) if pods else {}
        return [self._with_best(name, scores) for name in names]

    def place(self, pod: Object) -> Answer:
        """Let the scheduler place the pod, and also answer where it preempts or which volumes it gets."""
        scores = partial(self._scope.cluster.inspect().scheduler_scores, SCHEDULER)
        with self._context.action(f"let the scheduler place pod {objects.name(pod)}"):
            if not (name := self._create(pod, Depth.PLACE)):
                return self._answer(name)
            claims = objects.claim_names(pod)

            def is_decided() -> bool:
                is_in_prebind = name in self._extender.feasible and all(map(self._volume_of, claims))
                return bool(claims and is_in_prebind) or not self._open

            def is_scored() -> bool:
                nodes = self._extender.feasible.get(name, ())
                return not self._open or len(nodes) < 2 or len(scores().get(name, ())) == len(nodes)

            self._scope.wait_for(is_decided, _UNANSWERED)
            # If its claims had their volumes already, the pod may only just have passed the filters.
            self._scope.poll_for(is_scored, "The scheduler's log showed no scores of a test pod")
        answer = self._with_best(name, scores())
        if not answer["nodes"]:
            answer["nominee"] = objects.nominated_node(self._judged[name])
        elif len(answer["best"]) == 1:
            self._context.catch_up(kinds.VOLUME)
            self._context.catch_up(kinds.CLAIM)
            answer["volumes"] = {claim: self._volume_of(claim) for claim in claims}
        return answer

    def _put(self, pods: Sequence[Question], depth: Depth) -> list[str | None]:
        """Have the scheduler try the pods, and take them away. Return their names, or None if refused."""
        if not self._relay:
            return self._put_stored([pod for pod in pods if isinstance(pod, dict)], depth)
        admitted = list(map(self.admit, pods))
        names = [self._expect(self._relay.new_name(), depth) if pod else None for pod in admitted]
        named = [
            (name, pod)
            for name, pod in zip(names, admitted, strict=True)
            if name and isinstance(pod, Admitted)
        ]
        self._relay.add(named)
        self._wait_judged()
        self._relay.delete(named)
        return names

    def _put_stored(self, pods: Sequence[Object], depth: Depth) -> list[str | None]:
        names = [self._create(pod, depth) for pod in pods]
        self._wait_judged()
        for namespace in {objects.namespace(pod) or self._scope.namespace for pod in pods}:
            # Deleting by label lists the whole namespace, which costs more than one pod's deletion.
            if len(names) > 1:
                self._scope.client.read("DELETE", kinds.POD.path(namespace), None, _EVERY_QUESTION)
            elif names[0]:
                self._scope.client.delete(kinds.POD.path(namespace, names[0]))
        return names

    def _expect(self, name: str, depth: Depth) -> str:
        self._extender.depths[name] = depth
        self._open.add(name)
        return name

    def _create(self, pod: Object, depth: Depth, profile: str = "") -> str | None:
        """Create a test pod, and return its name, or None if the API server refuses it."""
        name = self._expect(self._scope.name("question"), depth)
        if self._post(pod, name, profile, {}):
            return name
        self._open.discard(name)
        return None

    def _post(self, pod: Object, name: str, profile: str, query: dict[str, str]) -> bytes | None:
        own = {
            "metadata": {"name": name, "labels": {_QUESTION: ""}},
            "spec": {"schedulerName": profile or self._scope.configuration.scheduler_name},
        }
        path = kinds.POD.path(objects.namespace(pod) or self._scope.namespace)
        try:
            query = {"fieldValidation": "Ignore", **query}
            return self._scope.client.read("POST", path, manifests.merged(pod, own), query)
        except ApiError as error:
            if error.status not in _INVALID:
                raise
            self._recorder.action("scenario", f"pod {objects.name(pod)} is not admitted: {error.message}")
            return None

    def _note(self, name: str, pod: Object) -> None:
        """Take a stored test pod, or the scheduler's patch of a relayed one."""
        if name in self._open and (objects.unscheduled_reason(pod) or objects.bound_node(pod)):
            self._judged[name] = pod
            self._open.remove(name)
            if not self._open:
                self._recorder.wake()

    def _wait_judged(self) -> None:
        """Wait until the scheduler has tried every test pod. The time limit starts again after each."""
        while waiting := len(self._open):
            self._scope.wait_for(lambda: len(self._open) < waiting, _UNANSWERED)

    def _answer(self, name: str | None) -> Answer:
        if not name:
            return {"admitted": False}
        answer: Answer = {"admitted": True, "nodes": sorted(self._extender.feasible.get(name, ()))}
        pod = self._judged.get(name)
        if pod and objects.unscheduled_reason(pod) == "Unschedulable":
            reasons = counted_reasons((objects.condition(pod, "PodScheduled") or {})["message"])
            answer["reasons"] = {each: count for each, count in reasons.items() if each != ONLY_ASKED}
        elif not answer["nodes"]:
            answer["reasons"] = {"error": 0}
        if candidates := self._extender.candidates.get(name):
            names = {objects.uid(each): objects.name(each) for each in self._recorder.all(kinds.POD)}
            for node, victims in sorted(candidates.items()):
                if pods := sorted(names.get(each["UID"], "gone") for each in victims["Pods"] or ()):
                    answer.setdefault("victims", {})[node] = pods
                if breaches := victims["NumPDBViolations"]:
                    answer.setdefault("breaches", {})[node] = breaches
        return answer

    def _with_best(self, name: str | None, scores: dict[str, dict[str, int]]) -> Answer:
        answer = self._answer(name)
        nodes, totals = answer.setdefault("nodes", []), scores.get(name or "", {})
        said = (objects.condition(self._judged.get(name or "", {}), "PodScheduled") or {}).get("message")
        if nodes and not totals and said and ONLY_ASKED not in said:
            # A plugin has failed between filtering and scoring.
            answer.setdefault("reasons", {"error": 0})
        if len(nodes) > 1 and not totals and "reasons" not in answer:
            self._recorder.raise_if_aborted()
            raise SetupError("The scheduler's log shows no scores. If a script starts it, forward --vmodule.")
        best = max(totals.values(), default=0)
        return answer | {"best": [node for node in nodes if totals.get(node, 0) == best]}

    def _volume_of(self, claim: str) -> str | None:
        found = self._recorder.latest(kinds.CLAIM, claim)
        for volume in self._recorder.all(kinds.VOLUME) if found else ():
            if found and volume["spec"].get("claimRef", {}).get("uid") == objects.uid(found):
                is_new = objects.PROVISIONED_BY in objects.annotations(volume)
                return _NEW_VOLUME if is_new else objects.name(volume)
        return _NEW_VOLUME if found and objects.selected_node(found) else None
