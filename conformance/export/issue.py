"""Writes the text of a bug report, under the headings of Kubernetes' own form."""

import re
from collections.abc import Iterator

import yaml

from conformance.base.components import SCHEDULER
from conformance.base.gates import format_gates
from conformance.export.record import Record
from conformance.export.sign import Sign
from conformance.render.markdown import block, code, escaped
from conformance.results.model import CaseResult

SCHEDULER_CONFIG = "scheduler-config.yaml"


def scheduler_configuration(record: Record) -> str | None:
    own = record.components.get(SCHEDULER, {}).get("settings", {}).get("configuration")
    head = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    return yaml.safe_dump(head | own, sort_keys=False) if own else None


def issue_text(title: str, expected: str, case: CaseResult, sign: Sign, record: Record) -> str:
    steps = (
        each for each in record.actions if not each.startswith((f"start {SCHEDULER}", f"stop {SCHEDULER}"))
    )
    steps = (re.sub("^lease ", "create ", each) for each in steps)
    versions = (f"- {name} {escaped(each['version'])}" for name, each in record.components.items())
    parts = [
        f"# {escaped(title)}",
        "### What happened?",
        block("\n".join(map(str, case.failures))),
        "### What did you expect to happen?",
        escaped(expected),
        "### How can we reproduce it?",
        "Use a throwaway control plane whose own nodes, if it has any, are cordoned. "
        "No kubelet or CSI driver is needed.",
        *_settings(record),
        block("KUBECONFIG=/path/to/its/kubeconfig ./reproduce.sh"),
        f"The script applies the files in `manifests/` in order. "
        "They have only the objects and fields that scheduling and storage read. "
        f"It exits 1 if {escaped(str(sign))}, which is the bug, and 0 if not. The steps are:",
        "\n".join(f"{number}. {escaped(each)}" for number, each in enumerate(steps, 1)),
        "### Kubernetes version",
        "\n".join(versions),
    ]
    return "\n\n".join(parts) + "\n"


def _settings(record: Record) -> Iterator[str]:
    for name, component in record.components.items():
        settings = component.get("settings", {})
        flags = [f"--feature-gates={format_gates(settings['gates'])}"] if "gates" in settings else []
        flags += settings.get("flags", ())
        if "configuration" in settings:
            flags.append(f"--config={SCHEDULER_CONFIG}")
        if flags:
            yield f"Start {name} with {code(' '.join(flags))}."
