"""Skips a case that uses a part of Kubernetes which the user's settings have turned off."""

from functools import partial

from conformance.api import kinds
from conformance.api.kinds import Kind, Object
from conformance.backends.scope import Scope
from conformance.base.errors import CannotRun
from conformance.configuration.restrictions import is_use

# Controllers and fakes write these kinds too, so checking the scenario's requests is not enough.
_WATCHED = (kinds.POD, kinds.CLAIM, kinds.VOLUME, kinds.NODE, kinds.CSI_NODE)


class Uses:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._restrictions = [each for each in scope.cluster.spec.restrictions if each.uses]
        self._sought = {use for each in self._restrictions for uses in each.uses for use in uses}
        self._seen: set[str] = set()

    def start(self) -> None:
        for kind in _WATCHED:
            if any(use.split()[0] == kind.name for use in self._sought):
                self._scope.recorder.subscribe(kind, partial(self._notice, kind))
                self._scope.recorder.include(kind)

    def check(self, kind: Kind, manifest: Object) -> None:
        """Raise CannotRun if an object that is about to be created needs such a part."""
        self._notice(kind, manifest)
        if self._scope.skip_reason:
            raise CannotRun(self._scope.skip_reason)

    def _notice(self, kind: Kind, item: Object) -> None:
        self._seen.update([use for use in self._sought if is_use(use, kind, item)])
        for each in self._restrictions:
            if not all(self._seen.intersection(uses) for uses in each.uses):
                continue
            if self._scope.cluster.spec.is_compared:
                self._scope.excused.update(each.breaks)
            else:
                self._scope.skip(f"Needs {each.part}, but {each.why}.", each.breaks)
