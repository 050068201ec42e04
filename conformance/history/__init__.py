"""The record of a scenario, and the invariants that are judged from it."""
