"""Node back ends: fake nodes, kind's, and those of a shared cluster."""
