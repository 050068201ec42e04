"""Works out what a node rollout did and whether that was safe, as pure functions of its history."""
