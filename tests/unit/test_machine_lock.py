import fcntl

from conformance.output.folder import locked
from conformance.output.reports import begin_run
from conformance.plugin.machine_lock import machine_lock
from conformance.results.model import Report


def test_a_case_waits_for_one_that_runs_alone_but_not_for_the_folder(tmp_path, monkeypatch):
    flock, refused = fcntl.flock, []

    def without_waiting(descriptor, how):
        try:
            flock(descriptor, how | fcntl.LOCK_NB)
        except BlockingIOError:
            refused.append(how)

    monkeypatch.setattr(fcntl, "flock", without_waiting)
    with locked(tmp_path):
        begin_run(tmp_path, Report(), False)
        with machine_lock(tmp_path, exclusive=True), machine_lock(tmp_path, exclusive=False):
            assert refused == [fcntl.LOCK_SH]
