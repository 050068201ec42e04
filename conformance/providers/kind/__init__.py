"""Clusters of containers, with real kubelets."""
