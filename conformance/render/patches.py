"""Says which patch release to use instead of the tested one."""

from collections.abc import Iterator

from conformance.base.text import count_of
from conformance.verdict.findings import Verdict


def patch_advice(verdict: Verdict) -> Iterator[str]:
    later, patch = verdict.evidence.later_patches, verdict.recommended
    if patch:
        brings = f" and adds {len(patch.brings)}" if patch.brings else ""
        yield f"Qualify {patch.release} instead: it fixes {count_of(len(patch.fixes), 'blocker')}{brings}."
    if later and not (patch and patch.release == later[-1]):
        yield f"The tested patch release is not the newest: the suite knows of {later[-1]}."
