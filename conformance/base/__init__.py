"""What every layer shares: errors, versions, gates, child processes and the data files."""
