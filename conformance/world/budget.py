"""A disruption budget, as a scenario sees it."""

from conformance.api import kinds
from conformance.api.kinds import Object
from conformance.world.handle import Handle


class Budget(Handle):
    kind = kinds.BUDGET

    def wait_allows(self, disruptions: int, *, of: int | None = None) -> None:
        """Wait until its controller allows so many, having counted `of` healthy pods if that is given."""

        def holds(budget: Object) -> bool:
            status = budget["status"]
            return bool(
                status.get("observedGeneration") == budget["metadata"]["generation"]
                and status["disruptionsAllowed"] == disruptions
                and of in (None, status["currentHealthy"])
            )

        self._wait(f"to allow {disruptions} disruption{'s' * (disruptions != 1)}", holds)
