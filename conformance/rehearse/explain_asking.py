"""Gets from the real scheduler each node's reasons to refuse one pod.

The scheduler's message only counts nodes, and a pod that is pinned to a node would have its spread counted
differently. So each node gets a scheduler profile whose `addedAffinity` refuses all other nodes first.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Object
from conformance.api.refusals import EVERY_NODE, counted_words, name_of_reason
from conformance.backends.extender import ONLY_ASKED
from conformance.base.errors import SetupError
from conformance.configuration.profiles import by_name, name_of, with_scenarios
from conformance.rehearse.copy import ClusterCopy
from conformance.rehearse.pods import as_question
from conformance.results.explanation import SchedulerAnswer, Victims
from conformance.workloads.grouping import namespace_of
from conformance.world import Questions

# Each profile keeps its own cache of every volume and claim.
_PROFILES_PER_START = 250
_AFFINITY, _PREEMPTION, _DEVICES = "NodeAffinity", "DefaultPreemption", "DynamicResources"
_PARKED = "parked.conformance.test"
_BY_PROFILE = "node(s) didn't match scheduler-enforced node affinity"
_NO_REASON = "a PreFilter plugin ruled the node out, and this release gives no reason"
# The scheduler runs the filters with these reasons before NodeAffinity, which the profiles move to the front.
_BEFORE_AFFINITY = ("cordon", "taint")


class PodInquiry:
    """Asks about a pod that is not in the copy. `nominated` are the other pods that hold room on a node."""

    def __init__(
        self, copy: ClusterCopy, questions: Questions, pod: Object, nominated: Sequence[Object]
    ) -> None:
        self._copy, self._questions, self._client = copy, questions, copy.cluster.client
        configuration = copy.cluster.spec.options.configuration
        users = {name_of(each): each for each in configuration.settings.scheduler.get("profiles", ())}
        own = users.get(name_of(pod["spec"])) or users.get(configuration.scheduler_name, {})
        self._base = {**own, "schedulerName": _PARKED}
        # The scheduler counts the nominations only of pods that it handles. This profile handles them, but
        # neither binds nor preempts. From 1.35 on, a profile with no PostFilter at all clears nominations.
        self._parked = self._profile_for(_PARKED, _PARKED, post_filters_off=_PREEMPTION)
        self._nominated = nominated
        unbound = {**manifests.merged(pod, {"spec": {"nodeName": None}}), "status": {}}
        unbound["metadata"] = {key: one for key, one in pod["metadata"].items() if key != "deletionTimestamp"}
        copy.loader.schedulers.add(_PARKED)
        copy.loader.create(kinds.POD, [_for_profile(each, _PARKED) for each in (unbound, *nominated)])
        if not (stored := self._stored(pod)):
            refusal = copy.loader.refused[f"{kinds.POD.name} {namespace_of(pod)}/{objects.name(pod)}"]
            raise SetupError(f"The API server of {copy.new.name} refuses this pod: {refusal}")
        self._client.delete(kinds.POD.path_of(stored))
        self._question = as_question(stored)
        # The profile's default spread constraints select the pods of the same owner.
        self._question["metadata"]["ownerReferences"] = stored["metadata"].get("ownerReferences")
        self._question["spec"]["resourceClaims"] = list(_device_claims(pod))

    def answer(self) -> SchedulerAnswer:
        # The PostFilter of devices would deallocate the pod's claims, and change later answers.
        plugins = {"postFilter": {"disabled": [{"name": _DEVICES}]}}
        profile = self._profile("whole", plugins, _PREEMPTION, {"minCandidateNodesPercentage": 100})
        questions = [_for_profile(self._question, each) for each in ("whole", _PARKED)]
        (fits, message, candidates), (_, of_no_node, _) = self._ask([profile], questions)
        names = map(objects.name, self._client.items(kinds.NODE))
        refusing = sorted(set(names) - set(fits))
        # A plugin's error ends the attempt, and the message then has no counts.
        counts = counted_words(message) if message.startswith("0/") else Counter({message: EVERY_NODE})
        del counts[ONLY_ASKED]
        if all(count in (EVERY_NODE, len(refusing)) for count in counts.values()):
            nodes = {node: list(counts) or [_NO_REASON] for node in refusing}
        else:
            nodes = dict(self._reasons_of(refusing, counted_words(of_no_node)))
        victims = {} if fits else self._victims(candidates)
        why_not = "" if fits or victims else message.partition("preemption: ")[2].strip()
        return SchedulerAnswer(fits, nodes, victims, why_not)

    def _reasons_of(self, nodes: Sequence[str], of_no_node: Counter[str]) -> Iterator[tuple[str, list[str]]]:
        """`of_no_node` counts the nodes that a PreFilter has ruled out. Every message counts them again."""
        del of_no_node[_BY_PROFILE]
        variants = [self._question]
        if self._question["spec"].get("nodeSelector") or self._question["spec"].get("affinity"):
            anywhere = {"spec": {"nodeSelector": None, "affinity": None}}
            variants.append(manifests.merged(self._question, anywhere))
        for at in range(0, len(nodes), _PROFILES_PER_START):
            self._copy.progress.now_and_then(f"Asked about {at:,} of {len(nodes):,} nodes.")
            batch = {f"node-{index}": one for index, one in enumerate(nodes[at : at + _PROFILES_PER_START])}
            profiles = [self._profile_for(name, node) for name, node in batch.items()]
            answers = self._ask(profiles, [_for_profile(each, name) for name in batch for each in variants])
            said = (counted_words(message) for _, message, _ in answers)
            for node in batch.values():
                own, *without_affinity = (next(said) for _ in variants)
                reasons = [each for each in own - of_no_node if each != _BY_PROFILE]
                if ONLY_ASKED in reasons:
                    raise SetupError(f"The scheduler first refused node {node}, and then accepted it.")
                earlier = [
                    words
                    for counts in without_affinity
                    for words in counts
                    if reasons and name_of_reason(words) in _BEFORE_AFFINITY
                ]
                yield node, earlier or reasons or list(of_no_node) or [_NO_REASON]

    def _ask(self, profiles: list[Object], pods: list[Object]) -> list[tuple[list[str], str, Object]]:
        answers = self._questions.ask_profiles([self._parked, *profiles], pods)
        for pod in self._nominated:
            if (stored := self._stored(pod)) and not objects.nominated_node(stored):
                raise SetupError(f"The copy has lost the nomination of {objects.name(pod)}, which counts.")
        return answers

    def _victims(self, candidates: Object) -> dict[str, Victims]:
        pods = self._client.items(kinds.POD) if candidates else ()
        names = {objects.uid(each): f"{objects.namespace(each)}/{objects.name(each)}" for each in pods}
        return {
            node: Victims(sorted(names[pod["UID"]] for pod in each["Pods"]), each["NumPDBViolations"])
            for node, each in sorted(candidates.items())
        }

    def _stored(self, pod: Object) -> Object | None:
        return self._client.get(kinds.POD.path(namespace_of(pod), objects.name(pod)))

    def _profile_for(self, name: str, node: str, post_filters_off: str = "*") -> Object:
        """Return a profile whose first filter refuses every node but this one."""
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        plugins = {
            "filter": {"enabled": [{"name": _AFFINITY}]},
            "postFilter": {"disabled": [{"name": post_filters_off}]},
        }
        arguments = {"addedAffinity": {objects.REQUIRED: {"nodeSelectorTerms": [term]}}}
        profile = self._profile(name, plugins, _AFFINITY, arguments)
        filters = by_name(profile["plugins"]["filter"]["enabled"])
        profile["plugins"]["filter"]["enabled"] = [filters.pop(_AFFINITY), *filters.values()]
        return profile

    def _profile(self, name: str, plugins: Object, plugin: str, arguments: Object) -> Object:
        """Return the pod's own profile with these changes."""
        changes = {
            "percentageOfNodesToScore": 100,
            # A pod that waits for a ResourceClaim is not queued, and so would get no message.
            "plugins": {"preEnqueue": {"disabled": [{"name": "*"}]}, **plugins},
            "pluginConfig": [{"name": plugin, "args": arguments}],
        }
        return with_scenarios([self._base], [changes], _PARKED)[0] | {"schedulerName": name}


def _for_profile(pod: Object, name: str) -> Object:
    return manifests.merged(pod, {"spec": {"schedulerName": name}})


def _device_claims(pod: Object) -> Iterator[Object]:
    """Yield the pod's `resourceClaims`, naming the claims that were made for it from templates."""
    statuses = by_name(pod.get("status", {}).get("resourceClaimStatuses"))
    for claim in pod["spec"].get("resourceClaims", ()):
        if claim["name"] not in statuses:
            yield claim
        elif made := statuses[claim["name"]].get("resourceClaimName"):
            # Up to 1.30, the name was inside `source`.
            source = {"resourceClaimName": made}
            yield {"name": claim["name"], **({"source": source} if "source" in claim else source)}
