"""Judges the preflight: the user's settings, manifests and kubelets on the new release.

A refusal blocks if the old side accepts the object. If both sides refuse it, the verdict is `unknown`,
because the first error can hide a new one. A kustomize patch is no whole object, so its refusal is only
noted.
"""

from collections import defaultdict
from collections.abc import Iterator

from conformance.base.data import cluster_data
from conformance.verdict.evidence import Evidence, KubeletGroup, ManifestReplies, PreflightResult, Section
from conformance.verdict.findings import ManifestFinding, Objection, PreflightFinding, RefusedSettings

MOST_MINORS_BEHIND = 3
"""How much older than the API server a kubelet may be, by Kubernetes' version skew policy."""

_SECTIONS = {
    Objection.REMOVED_API: Section.BLOCKERS,
    Objection.REFUSED: Section.BLOCKERS,
    Objection.REFUSED_BY_BOTH: Section.DOUBTS,
    Objection.SERVED_BY_NEITHER: Section.DOUBTS,
    Objection.UNUSABLE_DEFINITION: Section.DOUBTS,
    Objection.NO_DEFINITION: Section.NOT_CHECKED,
    Objection.PATCH: Section.NOT_CHECKED,
}
_OF_ONE_OBJECT = (Objection.REFUSED, Objection.REFUSED_BY_BOTH, Objection.PATCH)


def judge_preflight(evidence: Evidence) -> Iterator[tuple[Section, PreflightFinding]]:
    if evidence.refusal:
        yield Section.BLOCKERS, RefusedSettings(evidence.refusal)
    if isinstance(evidence.preflight, PreflightResult):
        yield from _of_manifests(evidence.preflight.replies)
    for each in evidence.kubelets:
        if section := _section_of_kubelets(each):
            yield section, each


def _section_of_kubelets(kubelets: KubeletGroup) -> Section | None:
    if kubelets.minors_behind is None:
        return Section.DOUBTS if kubelets.version else Section.NOT_CHECKED
    return None if 0 <= kubelets.minors_behind <= MOST_MINORS_BEHIND else Section.BLOCKERS


def _of_manifests(replies: list[ManifestReplies]) -> Iterator[tuple[Section, ManifestFinding]]:
    objected: dict[tuple[Objection, str], list[ManifestReplies]] = defaultdict(list)
    warned: dict[str, list[ManifestReplies]] = defaultdict(list)
    for each in replies:
        if objection := _objection(each):
            subject = each.name if objection in _OF_ONE_OBJECT else f"{each.api_version}/{each.kind}"
            objected[objection, subject].append(each)
        for warning in each.after.warnings:
            warned[warning].append(each)
    for (objection, subject), own in objected.items():
        finding = ManifestFinding(f"manifests.{objection}:{subject}", objection, own[0].after.refusal, own)
        yield _SECTIONS[objection], finding
    findings = []
    for warning, own in warned.items():
        is_new = any(warning not in each.before.warnings for each in own)
        objection = Objection.NEW_WARNING if is_new else Objection.WARNING
        findings.append(ManifestFinding(f"manifests.{objection}:{own[0].name}", objection, warning, own))
    findings.sort(key=lambda each: each.objection == Objection.WARNING)
    yield from ((Section.WARNINGS, each) for each in findings)


def _objection(replies: ManifestReplies) -> Objection | None:
    before, after = replies.before, replies.after
    if after.is_accepted:
        return None
    if after.is_served:
        if before.is_accepted:
            return Objection.REFUSED
        return Objection.PATCH if replies.is_patch else Objection.REFUSED_BY_BOTH
    # This comes first, since a custom kind is not served either if only its definition is refused.
    if replies.has_definition:
        return Objection.UNUSABLE_DEFINITION
    if before.is_served:
        return Objection.REMOVED_API
    # The group of a custom kind must have a dot. Some of Kubernetes' own groups are off by default.
    group = replies.api_version.rpartition("/")[0]
    is_built_in = "." not in group or group in cluster_data("snapshot")["partly_read_groups"]
    if is_built_in or before.has_group or after.has_group:
        return Objection.SERVED_BY_NEITHER
    return Objection.NO_DEFINITION
