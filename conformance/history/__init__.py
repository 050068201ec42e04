"""Records what happens in a scenario, and judges the invariants from that record."""
