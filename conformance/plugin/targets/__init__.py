"""A Kubernetes under test, and whether and how a case can run on it."""

from conformance.base.versions import Version
from conformance.binaries.cache import Say
from conformance.plugin.options import EXISTING, KIND
from conformance.plugin.settings import Settings
from conformance.plugin.targets.base import Target

__all__ = ["Target", "target_of"]


def target_of(settings: Settings, wanted: Version | None, say: Say) -> Target:
    """Only the provider in use is imported, and by `--help` and `list` none."""
    if settings.provider == KIND:
        from conformance.plugin.targets.kind import KindTarget

        return KindTarget(settings, wanted, say)
    if settings.provider == EXISTING:
        from conformance.plugin.targets.existing import ExistingTarget

        return ExistingTarget(settings, wanted, say)
    from conformance.plugin.targets.local import LocalTarget

    return LocalTarget(settings, wanted, say)
