"""Describes a scenario as a list of steps, so that `explore` can generate, shrink and replay it.

A step creates, updates or deletes one object, whose fields it calls traits. A question is a step that asks
where the scheduler would place a test pod. This code uses only what `conformance.world` exports.
"""
