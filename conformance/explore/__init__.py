"""Searches for bugs that no scenario describes, by running random cases.

A world is the cluster and the objects of one case. A side is one of two releases or configurations that are
compared. An oracle is a check that recognises a bug. A symptom is what it sees, and a finding is a symptom
that has been reproduced. `conformance.steps` defines steps, traits and questions.
"""
