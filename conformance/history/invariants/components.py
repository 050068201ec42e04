"""Invariants about the control plane's processes."""

from conformance.history import format as entries
from conformance.history.format import Entry
from conformance.history.invariants.base import Invariant


class NoComponentCrashed(Invariant):
    """No control-plane process ends unless the scenario stops it."""

    name = "no-component-crashed"
    demand = "to keep running"

    def on_entry(self, entry: Entry) -> None:
        if entry["type"] == entries.COMPONENT and entry["state"] == entries.CRASHED:
            self.found.append(f"Expected {entry['name']} to keep running, but it {entry['detail']}")
