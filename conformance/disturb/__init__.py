"""Implements `run --disturb`, which reruns each case that passes, with one injected fault each time.

A point is a fault together with the API write or watch event (the site) at which it is injected.
"""
