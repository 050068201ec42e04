"""Runs the scheduler of --scheduler-command, which the suite can observe only through the API.

The command runs with no shell, anew for each case. It must stay in the foreground and elect no leader. It may
be a script that first installs CRDs or starts a helper, since its whole process group is killed. The suite
cannot keep it from listening beyond loopback.

Cases take the reason Unschedulable to mean that no node fits. A scheduler that also gives that reason for
other causes, such as a full queue, fails the cases that expect no refusal.
"""

import json
import secrets
from contextlib import ExitStack, suppress
from pathlib import Path

from conformance.api import kinds, manifests, objects
from conformance.api.client import ApiError, Client
from conformance.base.children import Child
from conformance.base.components import SCHEDULER
from conformance.base.errors import CannotRun, SetupError
from conformance.base.gates import format_gates, gate_name, gates_of
from conformance.base.logs import error_lines
from conformance.binaries.commands import CONFIG, KUBECONFIG
from conformance.binaries.programs import Program, clean_environment
from conformance.providers.abilities import Ability, Lacks, because
from conformance.providers.cluster import Launch
from conformance.providers.component import ComponentProcess
from conformance.providers.credentials import LOOPBACK
from conformance.providers.launching import scheduler_configuration
from conformance.providers.options import ClusterOptions
from conformance.providers.spec import ClusterSpec

_NAMESPACE = "default"
_ROOM = {"cpu": "4", "memory": "16Gi", "pods": "110"}
_NODE_STATUS = {"capacity": _ROOM, "allocatable": _ROOM, "conditions": [{"type": "Ready", "status": "True"}]}


def lacks_of(options: ClusterOptions) -> Lacks:
    if not options.scheduler_command:
        return {}
    lacks = {
        **because(
            "that reads kube-scheduler's log or metrics, and --scheduler-command starts another scheduler",
            *(Ability.TRACE_SCHEDULER, Ability.HOLD_FILTER, Ability.ASK_SCHEDULER, Ability.BEAR_LOAD),
        ),
        Ability.SECOND_SCHEDULER: "--scheduler-command starts only one instance",
        Ability.CHANGE_RELEASE: "--scheduler-command names only one build",
        Ability.INJECT_FAULT: "the relay reads only JSON, and the suite cannot make your scheduler send JSON",
    }
    if not options.writes_scheduler_config:
        lacks[Ability.CONFIGURE_SCHEDULER] = f"--scheduler-command has no {CONFIG}"
    return lacks


def check_gates(spec: ClusterSpec, kube_scheduler: Program) -> None:
    """Skip a case that needs another state of a gate than --feature-gates, or else its default, gives."""
    stated = gates_of(SCHEDULER, spec.options.gates)
    for gate, on in gates_of(SCHEDULER, spec.case_gates).items():
        if stated.get(gate, kube_scheduler.gate_defaults.get(gate, on)) != on:
            raise CannotRun(
                f"Needs {format_gates({f'{SCHEDULER}:{gate}': on})}, which the suite cannot set for "
                "--scheduler-command. If your scheduler already has that value, state it in --feature-gates."
            )
    if changed := stated.keys() & set(map(gate_name, spec.default_gates)):
        raise CannotRun(
            f"Needs {min(changed)} at its default, and --feature-gates says that your scheduler sets it."
        )


def spawn(spec: ClusterSpec, launch: Launch, kubeconfig: Path, log: Path) -> Child:
    """Start --scheduler-command, with KUBECONFIG set to this cluster and TMPDIR in the cluster's folder."""
    folder = log.parent / "own"
    folder.mkdir(exist_ok=True)
    config = folder / "scheduler.json"
    config.write_text(json.dumps(scheduler_configuration(spec, launch, kubeconfig)))
    argv = [
        word.replace(KUBECONFIG, str(kubeconfig)).replace(CONFIG, str(config))
        for word in spec.tools.scheduler_command
    ]
    own = {"KUBECONFIG": kubeconfig, "KUBECACHEDIR": folder / "cache", "TMPDIR": folder, "NO_PROXY": LOOPBACK}
    with log.open("ab") as output:
        return Child(argv, output, clean_environment() | {key: str(value) for key, value in own.items()})


def check_binds(client: Client, scheduler: ComponentProcess, spec: ClusterSpec, has_nodes: bool) -> None:
    """Raise SetupError if the scheduler binds no simple pod, so that cases end as errors, not failures."""
    options, name = spec.options, f"probe-{secrets.token_hex(3)}"
    pod = manifests.pod_spec(main={"resources": {"requests": {"cpu": "10m"}}})
    pod |= {"schedulerName": options.configuration.scheduler_name, "tolerations": [{"operator": "Exists"}]}
    probe = {"metadata": {"name": name}, "spec": pod}
    path, timeout_s = kinds.POD.path(_NAMESPACE, name), options.timeouts.start_s

    def is_bound() -> bool:
        # A new cluster refuses pods until it has made their service account.
        with suppress(ApiError):
            return bool(objects.bound_node(client.get(path) or client.create(kinds.POD, probe, _NAMESPACE)))
        return False

    with ExitStack() as made:
        if not has_nodes:
            client.create(kinds.NODE, {"metadata": {"name": name}, "status": _NODE_STATUS})
            made.callback(client.delete, kinds.NODE.path(name=name))
        made.callback(client.delete, path, gracePeriodSeconds=0)
        scheduler.poll(is_bound, timeout_s, interval_s=0.1)
        if not objects.bound_node(client.get(path) or {"spec": {}}):
            what = f"bound no pod in {timeout_s:g} s" if scheduler.is_running else "ended at start"
            raise SetupError(
                f"The scheduler of --scheduler-command {what}. It must stay in the foreground, and take pods "
                f"whose schedulerName is {pod['schedulerName']}, which --scheduler-name sets. Its log says:\n"
                + error_lines(scheduler.log_since_start())
            )
