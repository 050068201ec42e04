"""The results that `qualify` gathers (the evidence), and the pure function that turns them into a verdict.

The old and the new side are the two releases that are compared, or one release with a gate off and on.
A blocker is a finding that makes the verdict `no-go`. A doubt is one that makes it `unknown`.
"""
