# The release that runs when --kube-version is not given.
default: "1.34.3"
# The suite has not been run on anything older.
oldest: "1.29"
# etcd is the channel's newest release before this one: later ones have not been run.
etcd_before: "3.7"
# Before the release that introduced a gate, a scenario that wants it off runs without it.
gates_since:
  NominatedNodeNameForExpectation: "1.34"
  ClearingNominatedNodeNameAfterBinding: "1.34"
