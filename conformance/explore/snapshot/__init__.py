"""Loads a snapshot of the user's cluster, and asks the scheduler about its workloads."""
