"""Defines every time limit of the suite. Polling intervals and the timers of fakes are defined elsewhere."""

from dataclasses import astuple, dataclass, replace


@dataclass(frozen=True)
class Timeouts:
    """The time limits that --timeout-scale multiplies, in seconds."""

    wait_s: float = 20
    """The limit of one wait in a scenario."""
    real_nodes_s: float = 20
    """This is added to `wait_s` where real kubelets start containers and backoffs may be longer."""
    start_s: float = 90
    """The limit for a component to start, or for a case's objects to be deleted."""
    kind_create_s: float = 540
    quiet_s: float = 1
    """A cluster counts as quiet once no object has changed for this long."""
    past_backoff_s: float = 5
    """A pod has stalled once the cluster has been quiet for the scheduler's longest backoff plus this."""
    fast_quiet_s: float = 0.15
    fast_wait_s: float = 5
    """The two `fast_` limits replace `quiet_s` and `wait_s` while `explore` searches and minimizes."""
    stale_capacity_s: float = 10
    """The limit for the scheduler to act on a published CSIStorageCapacity."""
    case_s: float = 900
    long_case_s: float = 4 * 3600
    """The defaults of --case-timeout: for a core case, and for one that is `slow` or in another profile."""

    def scaled(self, factor: float) -> "Timeouts":
        return Timeouts(*(factor * seconds for seconds in astuple(self)))

    def following(self, timers_s: float) -> "Timeouts":
        """Return longer limits, for a cluster whose own timers can add `timers_s` to any wait."""
        waits = {"wait_s": self.wait_s + timers_s, "fast_wait_s": self.fast_wait_s + timers_s}
        return replace(self, **waits, case_s=self.case_s * (1 + timers_s / self.wait_s))


# Multiples of `wait_s`: the time for a drainer to move a pod, and the time for an autoscaler's scans.
DRAIN_WAITS, SCAN_WAITS = 3, 2

# Added to every wait after an outage: informers that have lost the API server back off for up to this long.
RECONNECT_S = 60

# Limits for getting an answer.
API_REQUEST_S = 30
PORT_FORWARD_S = 10
PROGRAM_PROBE_S = 20
AUTOSCALER_PROBE_S = 60
DOCKER_PROBE_S = 10
DOWNLOAD_SILENCE_S = 60
LIST_RELEASES_S = 300
# For listing a source's etcd or kind releases. It is shorter, since another source may have them.
LIST_ELSEWHERE_S = 60
DOCTOR_LIST_RELEASES_S = 30
# For asking the other sources for a release. It is short, since a firewall may drop requests to any of them.
OTHER_LIST_RELEASES_S = 15

# Limits for a job to end.
CONDA_INSTALL_S = 1800
GO_STEP_S = 3 * 3600
DOCKER_COMMAND_S = 1800
DEBIAN_BOOTSTRAP_S = 3600
KILL_S = 10
# As for a static pod: a component that has not ended this long after SIGTERM is killed.
GRACE_S = 30
CLEAN_S = 90

# After these times, an outage and a cluster that --keep-on-failure has kept end by themselves.
OUTAGE_S = 600
KEPT_HOURS = 8
