"""Running an exported script as its reader would: on a new control plane with Kubernetes' own defaults."""

import os
import re
from contextlib import contextmanager

import yaml

from conformance.base.components import SCHEDULER
from conformance.base.gates import parse_gates
from conformance.base.versions import Version
from conformance.binaries.resolve import kubectl
from conformance.providers.cluster import Launch
from conformance.providers.options import ClusterOptions
from conformance.providers.provider import provider_for
from conformance.providers.spec import ClusterSpec
from tests.support.runs import CONFORMANCE, TESTED, execute, source_of


def exported(bundle, folder):
    run = execute([CONFORMANCE, "export", bundle, "--out", folder], bundle)
    assert run.status == 0, run.output
    return folder


@contextmanager
def stock_cluster(export, release):
    """It gives a function that runs the script."""
    gates = parse_gates(re.findall(r"--feature-gates=([\w=,]+)", (export / "issue.md").read_text())[:1])
    config = export / "scheduler-config.yaml"
    options = ClusterOptions(named_source=source_of(release), is_stock=True, gates=gates)
    provider = provider_for(options, Version.parse(release), print)
    pool = provider.pool("export")
    try:
        cluster = pool.lease(provider.admit(ClusterSpec(options, run_gates=gates)))
        cluster.start(
            SCHEDULER, Launch(scheduler=yaml.safe_load(config.read_text()) if config.exists() else {})
        )
        client, _ = kubectl(Version.parse(TESTED), None, print, "conda")
        variables = {"PATH": f"{client.parent}:{os.environ['PATH']}", "HOME": export.parent}
        variables["KUBECONFIG"] = cluster.admin_kubeconfig()
        yield lambda *argv, **more: execute(
            argv or [export / "reproduce.sh"], export.parent, **variables | more
        )
    finally:
        pool.discard()
