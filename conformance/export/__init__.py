"""Turns a failed case, or a finding of `explore`, into a bug report that needs only kubectl to reproduce.

It refuses what kubectl alone cannot show: a failure that is not about where a pod goes, a broken invariant,
an injected fault, a restart partway through, an extender (and so `differs` and `stale` findings), and pods
with random names. It needs a history with the suite's writes, which real nodes, a real CSI driver and the
scale profile do not give. The export has none of the user's own settings, and a race may not show again.
"""
