"""The `local` provider runs a real control plane as child processes on loopback."""
