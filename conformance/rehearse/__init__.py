"""`conformance rehearse` and `explain`, which work on a copy of the user's cluster, made from a snapshot."""
