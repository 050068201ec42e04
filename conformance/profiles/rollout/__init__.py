"""Node rollouts, and the drainers under test."""
