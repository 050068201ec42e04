"""Puts each finding of a rehearsal into words: what happens, why, and what to do."""

from typing import assert_never

from conformance.base.text import count_of, some_of
from conformance.results.rehearsal import Harm, Hindrance, Rehearsal, RehearsalFinding, RehearsalStep

_MOST_NAMED = 3
_BECAUSE = {
    Hindrance.ROOM: "no node has room",
    Hindrance.VOLUME: "its volume allows no node that can take the pod",
    Hindrance.RULE: "a placement rule, a taint or a host port forbids the nodes that are left",
    Hindrance.ATTACHMENT: "its volume is still attached to the old pod's node",
    Hindrance.UNREADY: "its controller waits for a pod that is not ready",
    Hindrance.NOT_RETRIED: "the scheduler did not try the pod again, although it fitted",
    Hindrance.DELETED: "its claim, PriorityClass or RuntimeClass has been deleted",
    Hindrance.BUDGET: "a PodDisruptionBudget refuses the eviction",
    Hindrance.DRAIN_COMMAND: "your --drain-command failed",
}
_REMEDIES = {
    Hindrance.ROOM: "Add a node, or lower the requests.",
    Hindrance.VOLUME: "Keep room on a node that can use the volume.",
    Hindrance.RULE: "Add a node that the pod may use, or relax the rule.",
    Hindrance.ATTACHMENT: "Stop the old pod first, as the Recreate strategy does.",
    Hindrance.UNREADY: "Repair the pod that is not ready first.",
    Hindrance.NOT_RETRIED: "Restart the scheduler if this happens, and report it as a Kubernetes bug.",
    Hindrance.DELETED: "Create that object again, or remove its name from the pod template.",
    Hindrance.BUDGET: "Let the budget allow one disruption, or add a ready replica.",
    Hindrance.DRAIN_COMMAND: "Correct the command, or whatever it stopped at.",
}
_REMEDIES_IN_A_STEP = {
    (RehearsalStep.DRAIN, Hindrance.ATTACHMENT): "Keep the pods that share the volume on one node.",
    (RehearsalStep.ROLLOUT, Hindrance.ROOM): "Add a node, or set maxUnavailable to 1 or more.",
    (RehearsalStep.ROLLOUT, Hindrance.RULE): "Relax the rule, or set maxUnavailable to 1 or more.",
    (RehearsalStep.ZONE_LOSS, Hindrance.ROOM): "Keep enough spare room on the other nodes.",
    (RehearsalStep.ZONE_LOSS, Hindrance.VOLUME): "Keep a replica elsewhere, or use replicated storage.",
}
_IN_A_STEP = {
    RehearsalStep.CONTROL_PLANE: "When the control plane changes",
    RehearsalStep.DRAIN: "When nodes are drained",
    RehearsalStep.ROLLOUT: "In a rollout",
    RehearsalStep.ZONE_LOSS: "If a zone is lost",
}
_HARMS = {
    Harm.RESTARTED: "pods are preempted",
    Harm.DRAIN_BLOCKED: "the drain never finishes",
    Harm.UNMANAGED: "pods without a controller are lost",
    Harm.PENDING: "pods are Pending for a while",
    Harm.STRANDED: "pods stay down",
    Harm.MISPLACED: "pods are placed against their own rules",
}
_HEADLINES = {
    (RehearsalStep.CONTROL_PLANE, Harm.RESTARTED): "Changing the control plane restarts pods",
    (RehearsalStep.DRAIN, Harm.DRAIN_BLOCKED): "The drain never finishes",
    (RehearsalStep.ROLLOUT, Harm.STRANDED): "A rollout never finishes",
}
_BRIEFLY = {
    Hindrance.ROOM: "for lack of room",
    Hindrance.VOLUME: "because of a volume",
    Hindrance.RULE: "because of a placement rule",
    Hindrance.ATTACHMENT: "because a volume is still in use",
    Hindrance.UNREADY: "because a pod is not ready",
    Hindrance.NOT_RETRIED: "because the scheduler does not retry",
    Hindrance.BUDGET: "because of a disruption budget",
    Hindrance.DRAIN_COMMAND: "because your drain command fails",
}
_LABELS = {
    Harm.RESTARTED: "preempted",
    Harm.DRAIN_BLOCKED: "blocks the drain",
    Harm.UNMANAGED: "no controller",
    Harm.PENDING: "Pending for a while",
    Harm.STRANDED: "stays down",
    Harm.MISPLACED: "misplaced",
}


def label_of(finding: RehearsalFinding) -> str:
    """Return a few words for a cell of the table, whose column names the step."""
    if finding.kind == Harm.RESTARTED and finding.step == RehearsalStep.CONTROL_PLANE:
        return "restarted"
    if finding.kind == Harm.STRANDED and finding.step == RehearsalStep.ROLLOUT:
        return "never finishes"
    return _LABELS[finding.kind]


def headline_of(finding: RehearsalFinding) -> str:
    """Return a short sentence that names no workload and no node, so that alike findings can share it."""
    harm = (
        _HEADLINES.get((finding.step, finding.kind)) or f"{_IN_A_STEP[finding.step]}, {_HARMS[finding.kind]}"
    )
    if finding.hindrance and finding.kind in (Harm.STRANDED, Harm.DRAIN_BLOCKED):
        return f"{harm} {_BRIEFLY[finding.hindrance]}."
    return f"{harm}."


def summary_of(finding: RehearsalFinding) -> str:
    """Return one sentence that says what happens to the workload, and why."""
    workload, pods, when = finding.workload, count_of(finding.pods, "pod"), _when(finding)
    nodes = some_of(finding.nodes, _MOST_NAMED)
    because = f", because {_cause(finding)}" if finding.hindrance else ""
    match finding.kind:
        case Harm.RESTARTED if finding.step == RehearsalStep.CONTROL_PLANE:
            change = "rollback" if finding.is_rollback else "upgrade"
            return f"The control plane's {change} restarts {pods} of {workload}."
        case Harm.RESTARTED:
            by = f" by {some_of(finding.preempted_by, _MOST_NAMED)}" if finding.preempted_by else ""
            return f"{when}, {workload} loses {pods} to preemption{by}."
        case Harm.DRAIN_BLOCKED if workload.startswith("-/Node/"):
            return f"The drain of {nodes or workload.removeprefix('-/Node/')} never finishes{because}."
        case Harm.DRAIN_BLOCKED:
            return f"{workload} blocks the drain of {nodes or 'a node'}{because}."
        case Harm.UNMANAGED:
            return f"{when}, {workload} is deleted, and no controller replaces it."
        case Harm.PENDING if finding.step == RehearsalStep.ZONE_LOSS:
            return f"{when}, {workload} has {pods} Pending until the lost Node objects are deleted."
        case Harm.PENDING:
            return f"{when}, {workload} has {pods} Pending for a while{because}."
        case Harm.STRANDED if finding.step == RehearsalStep.ROLLOUT:
            return f"A rollout of {workload} never finishes{because}."
        case Harm.STRANDED:
            return f"{when}, {workload} loses {pods} for good{because}."
        case Harm.MISPLACED:
            place = f"to {nodes}, which the old scheduler refuses"
            return f"{when}, the new scheduler binds {pods} of {workload} {place}."
    assert_never(finding.kind)


def remedy_of(finding: RehearsalFinding, rehearsal: Rehearsal) -> str:
    if finding.surge_mends:
        return "One surge node mends this: tried."
    if finding.kind == Harm.RESTARTED:
        if finding.step == RehearsalStep.CONTROL_PLANE:
            return "Plan for that restart, or choose another release."
        return "Add a node, or raise the workload's priority."
    if finding.kind == Harm.UNMANAGED:
        return "Give the pod a controller, or create it again yourself."
    if finding.kind == Harm.MISPLACED:
        return "Check the new scheduler's build and configuration."
    if finding.kind == Harm.PENDING and finding.step == RehearsalStep.ZONE_LOSS:
        return "Make sure that something deletes the Node objects of lost machines."
    if _is_tied(finding) and finding.step == RehearsalStep.DRAIN:
        if rehearsal.plan.in_place:
            return "Plan for that downtime, or use a volume that other nodes can attach."
        return "The drain replaces that node: move the data first, or try `rehearse --in-place`."
    if finding.hindrance == Hindrance.BUDGET and len(finding.budgets) > 1:
        return "Let only one budget select each pod, and let it allow one disruption."
    if not finding.hindrance:
        return "Read what Kubernetes said about the pod, in rehearsal.html."
    return _REMEDIES_IN_A_STEP.get((finding.step, finding.hindrance), _REMEDIES[finding.hindrance])


def advice_of(finding: RehearsalFinding, rehearsal: Rehearsal) -> str:
    """Return what to do, followed by what the rehearsal's further trials have shown."""
    sentences = [remedy_of(finding, rehearsal)]
    if finding.surge_mends is False:
        sentences.append("One surge node does not mend this: tried.")
    if finding.volumes and not _is_tied(finding):
        sentences.append(f"Only one node can use {_volumes(finding)}.")
    if finding.versions:
        versions = ", ".join(f"{name} {version}" for name, version in finding.versions.items())
        sentences.append(f"It happened with {versions}.")
    if finding.is_new:
        sentences.append(f"This is new in {rehearsal.new}.")
    elif finding.is_new is False and finding.kind != Harm.UNMANAGED:
        sentences.append(f"This happens also on {rehearsal.old}, or depends on a tie between nodes.")
    return " ".join(sentences)


def _when(finding: RehearsalFinding) -> str:
    match finding.step:
        case RehearsalStep.CONTROL_PLANE:
            return f"In the control plane's {'rollback' if finding.is_rollback else 'upgrade'}"
        case RehearsalStep.DRAIN if finding.nodes and finding.kind != Harm.MISPLACED:
            return f"In the drain of {some_of(finding.nodes, _MOST_NAMED)}"
        case RehearsalStep.DRAIN:
            return "In the drain"
        case RehearsalStep.ROLLOUT:
            return "In a rollout"
        case RehearsalStep.ZONE_LOSS:
            return f"If the nodes with {finding.lost} are lost"
    assert_never(finding.step)


def _cause(finding: RehearsalFinding) -> str:
    assert finding.hindrance
    if finding.hindrance == Hindrance.BUDGET and finding.budgets:
        budgets = some_of(finding.budgets, _MOST_NAMED)
        if len(finding.budgets) > 1:
            return f"the PodDisruptionBudgets {budgets} refuse the eviction"
        return f"the PodDisruptionBudget {budgets} refuses the eviction"
    if _is_tied(finding):
        return f"only one node can use {_volumes(finding)}"
    return _BECAUSE[finding.hindrance]


def _is_tied(finding: RehearsalFinding) -> bool:
    """Return whether the cause is a volume that only one node can use."""
    return bool(finding.volumes) and finding.hindrance == Hindrance.VOLUME


def _volumes(finding: RehearsalFinding) -> str:
    return f"its volume{'s' if len(finding.volumes) > 1 else ''} {some_of(finding.volumes, _MOST_NAMED)}"
