"""Node back ends: fake nodes, the nodes of a kind cluster, and the nodes of a shared cluster."""
