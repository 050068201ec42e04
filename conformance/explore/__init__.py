"""Searches for bugs that no scenario describes, by running random cases.

A world is the cluster and the objects of one case. A side is one of two releases or configurations that are
compared. An oracle is a check that recognises a bug. A symptom is what it sees, and a finding is a symptom
that has been reproduced. `conformance.steps` defines steps, traits and questions.

The oracles are:
- `differs`: the other side gives another answer in the same world.
- `stale`: a scheduler that has run through the steps gives another answer than a restarted one.
- `unsettled`: the volume controllers come to rest with work undone, or a restart of them changes the storage.
- `stranded`: a pod stays Unschedulable although it fits, since the scheduler has failed to retry it.

Every case also looks for a broken invariant and for a crash. A search can miss a defect that its steps can
express: none has reached capacity.scoring-survives-missing-capacity.
"""
