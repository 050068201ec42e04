"""Turns a bundle or a finding into a bug report that needs only kubectl to reproduce."""
