"""The Cluster Autoscaler under test."""
