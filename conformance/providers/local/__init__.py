"""The `local` provider: a real control plane as child processes on loopback."""
