"""The user's own cluster, which others use too."""
