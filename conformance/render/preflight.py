"""Puts the findings of the preflight into words."""

from conformance.base.text import count_of, some_of
from conformance.verdict.evidence import Evidence, KubeletGroup, PreflightResult
from conformance.verdict.findings import ManifestFinding, Objection, PreflightFinding
from conformance.verdict.preflight import MOST_MINORS_BEHIND

_OBJECTIONS = {
    Objection.REMOVED_API: (
        "{new} does not serve {kind}, which your manifests use for {count}.",
        "Move them to an API version that it serves: {objects}.",
    ),
    Objection.REFUSED: ("{new} refuses {objects}, which {old} accepts.", "The API server says: {message}."),
    Objection.REFUSED_BY_BOTH: (
        "{objects} was not checked, since neither side accepts it.",
        "The new API server says: {message}.",
    ),
    Objection.PATCH: (
        "{objects} was not checked, since it is a kustomize patch.",
        "To check the patched object, give the output of `kustomize build`.",
    ),
    Objection.SERVED_BY_NEITHER: (
        "{count} of {kind} could not be checked, since neither side serves that API.",
        "It was removed earlier, is misspelt, or needs settings that --cluster-config can give: {objects}.",
    ),
    Objection.NO_DEFINITION: (
        "{count} of the custom kind {kind} could not be checked.",
        "Add its CustomResourceDefinition to --manifests: {objects}.",
    ),
    Objection.UNUSABLE_DEFINITION: (
        "{count} of the custom kind {kind} could not be checked.",
        "Its CustomResourceDefinition was refused, or does not serve that version: {objects}.",
    ),
    Objection.NEW_WARNING: ("The new API server warns about {count}: {message}.", "It concerns {objects}."),
    Objection.WARNING: ("Both API servers warn about {count}: {message}.", "It concerns {objects}."),
}
HEADLINES = {
    Objection.REFUSED: "The new API server refuses manifests that the old one accepts.",
    Objection.REFUSED_BY_BOTH: "Both API servers refuse some manifests, which can hide a new refusal.",
    Objection.NEW_WARNING: "The API server has new warnings about your manifests.",
    Objection.WARNING: "Both API servers warn about your manifests.",
}


def preflight_words(finding: PreflightFinding, evidence: Evidence) -> tuple[str, str]:
    """Return the finding's summary and its detail."""
    if isinstance(finding, KubeletGroup):
        return _of_kubelets(finding, evidence.new)
    if not isinstance(finding, ManifestFinding):
        return f"{evidence.new} refuses your settings.", finding.message
    first = finding.objects[0]
    words = {
        "old": evidence.old,
        "new": evidence.new,
        "kind": f"{first.api_version} {first.kind}".strip(),
        "count": count_of(len(finding.objects), "object"),
        "objects": some_of([f"{each.name} in {each.file}" for each in finding.objects]),
        "message": finding.message.rstrip("."),
    }
    summary, detail = _OBJECTIONS[finding.objection]
    return summary.format(**words), detail.format(**words)


def preflight_facts(finding: PreflightFinding) -> dict[str, object]:
    """Return the finding's further keys in qualification.json."""
    if isinstance(finding, ManifestFinding):
        return {"objects": [{"name": each.name, "file": each.file} for each in finding.objects]}
    return {"nodes": finding.nodes} if isinstance(finding, KubeletGroup) else {}


def preflight_summary(evidence: Evidence, result: PreflightResult) -> str:
    """Say what the preflight has checked."""
    sentences = [] if evidence.refusal else ["The control plane starts on both sides."]
    if result.objects:
        accepted = result.objects - sum(not each.after.is_accepted for each in result.replies)
        own = f"{accepted} of the {count_of(result.objects, 'object')} in your manifests"
        settings = ", without your settings" if evidence.refusal else ""
        sentences.append(f"In a dry run{settings}, the new API server accepted {own}.")
    if nodes := sum(len(each.nodes) for each in evidence.kubelets if each.minors_behind is not None):
        sentences.append(f"The kubelet's version skew was checked on {count_of(nodes, 'node')}.")
    return " ".join(sentences)


def _of_kubelets(kubelets: KubeletGroup, new: str) -> tuple[str, str]:
    count, nodes, behind = (
        count_of(len(kubelets.nodes), "node"),
        some_of(kubelets.nodes),
        kubelets.minors_behind,
    )
    if behind is None:
        seen = f"{kubelets.version}, which is no version" if kubelets.version else "no version"
        return f"The kubelet's skew was not checked on {count}.", f"The snapshot has {seen} for {nodes}."
    subject = f"The kubelet {kubelets.version} on {count} would be"
    if behind < 0:
        return f"{subject} newer than {new}.", f"A kubelet must not be newer than the API server: {nodes}."
    detail = f"Kubernetes supports at most {MOST_MINORS_BEHIND}. Upgrade these nodes first: {nodes}."
    return f"{subject} {behind} minor releases behind {new}.", detail
