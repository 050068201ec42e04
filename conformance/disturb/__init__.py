"""Implements `run --disturb`, which reruns each case that passes, with one injected fault each time.

A point is a fault together with the API write or watch event (the site) at which it is injected.

The scheduler and the controller manager reach the API server through a relay on loopback, which injects the
fault. Each case first runs with no fault, while the relay notes the sites. A case that fails then, or that
has a listed race, gets no faults. Every later run has just one fault, so a finding needs no shrinking, and
its id (CASE@POINT) reruns it. conformance.world.disturbance decides whether a failure after a fault counts.
"""
