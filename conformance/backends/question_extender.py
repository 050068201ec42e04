"""An extender that notes what the scheduler would do with a pod, and can keep it from doing that."""

from enum import StrEnum

from conformance.api import objects
from conformance.api.kinds import Object
from conformance.backends.extender import Extender, ExtenderScript
from conformance.backends.scope import Scope

ONLY_ASKED = "only asked"
"""Its reason for refusing the nodes that have passed the filters."""


class Depth(StrEnum):
    """How far a question is let go."""

    ASK = "ask"
    SCORE = "score"
    PLACE = "place"


class QuestionExtender(Extender):
    """It passes everything for a pod that is not a question."""

    def __init__(self, scope: Scope, binds: bool) -> None:
        self.depths: dict[str, Depth] = {}
        self.unanswered: set[str] = set()
        """Only the attempts of these are noted: a later one may meet another question on a node."""
        self.feasible: dict[str, list[str]] = {}
        self.candidates: dict[str, Object] = {}
        """For preemption: the victims on each node."""
        super().__init__(scope, ExtenderScript(binds=binds))

    def _filter(self, question: Object) -> Object:
        pod, nodes = objects.name(question["Pod"]), question["NodeNames"]
        is_first = pod in self.unanswered and pod not in self.feasible
        if is_first:
            self.feasible[pod] = nodes
        if pod not in self.depths or (is_first and self.depths[pod] != Depth.ASK):
            return {"NodeNames": nodes}
        # Unresolvable, so that preemption looks only at the other nodes.
        return {"NodeNames": [], "FailedAndUnresolvableNodes": dict.fromkeys(nodes, ONLY_ASKED)}

    def _preempt(self, question: Object) -> Object:
        pod, candidates = objects.name(question["Pod"]), question["NodeNameToMetaVictims"] or {}
        depth = self.depths.get(pod)
        # If it has been given nodes, this is a retry.
        if pod in self.unanswered and (depth == Depth.ASK or pod not in self.feasible):
            self.candidates.setdefault(pod, candidates)
        return {"NodeNameToMetaVictims": candidates if depth in (None, Depth.PLACE) else {}}

    def _bind(self, question: Object) -> Object:
        is_scored = self.depths.get(question["PodName"]) == Depth.SCORE
        return {"Error": ONLY_ASKED} if is_scored else super()._bind(question)
