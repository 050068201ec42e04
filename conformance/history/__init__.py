"""Records a scenario's history (object changes and its own actions), and checks the invariants on it."""
