"""A Kubernetes under test, and whether and how a case can run on it."""

from collections.abc import Callable

from conformance.base.versions import Version
from conformance.binaries.cache import Say
from conformance.plugin.options import EXISTING, KIND, LOCAL
from conformance.plugin.settings import Settings
from conformance.plugin.targets.base import Target
from conformance.plugin.targets.existing import ExistingTarget
from conformance.plugin.targets.kind import KindTarget
from conformance.plugin.targets.local import LocalTarget

__all__ = ["Target", "target_of"]

_TARGETS: dict[str, Callable[[Settings, Version | None, Say], Target]] = {
    LOCAL: LocalTarget,
    KIND: KindTarget,
    EXISTING: ExistingTarget,
}


def target_of(settings: Settings, wanted: Version | None, say: Say) -> Target:
    return _TARGETS[settings.provider](settings, wanted, say)
