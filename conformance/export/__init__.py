"""Turns a failed case, or a finding of `explore`, into a bug report that needs only kubectl to reproduce."""
