"""The user's own settings of a control plane: reading them, and what they mean for a case."""
