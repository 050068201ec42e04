"""The `kind` provider runs scenarios on nodes that are containers with real kubelets."""
