"""The options of a run, which the command line and plain pytest share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pytest

from conformance.base.data import CLUSTERS
from conformance.base.errors import UsageError, did_you_mean
from conformance.binaries.resolve import DEFAULT_SOURCE, SOURCES
from conformance.binaries.source import NEWEST
from conformance.report.model import Outcome
from conformance.world.scenario import PROFILES

WAIT_S = 20

LOCAL, KIND, EXISTING = "local", "kind", "existing"
SCRIPTED, HOSTPATH = "scripted", "hostpath"
BUILD = "build"
EPHEMERAL = "ephemeral"
PYTEST_KIND = "pytest-kind"
_KIND_PROFILES = tuple(sorted(file.stem for file in (CLUSTERS / "kind-profiles").glob("*.yaml")))
DEFAULT_KIND_PROFILE = "three-zones"
ONE_WORKER = "A cluster runs one scenario at a time, and --provider existing has one cluster. Leave out -n."
_OWN = (LOCAL, KIND)


@dataclass(frozen=True)
class Option:
    flag: str
    help: str
    metavar: str = ""
    choices: Sequence[str] = ()
    repeatable: bool = False
    providers: Sequence[str] = (LOCAL, KIND, EXISTING)
    """Those that take it."""

    @property
    def is_switch(self) -> bool:
        return not (self.metavar or self.choices)

    @property
    def key(self) -> str:
        return self.flag.removeprefix("--").replace("-", "_")


SELECTION = (
    Option("--profile", "Which scenarios; default core.", choices=(*PROFILES, "all"), repeatable=True),
    Option("--only", "By scenario id, across profiles; only * and ? are special.", "GLOB", repeatable=True),
    Option("--shard", "Only this part of the selection; `conformance merge` joins the parts.", "I/N"),
)
SCALE = tuple(
    replace(option, help=f"scale: {option.help}", providers=[LOCAL])
    for option in (
        Option("--scale-nodes", "so many nodes of 100Gi, in place of the usual rows.", "N"),
        Option("--scale-pods", "so many pods, in place of the usual rows.", "N"),
        Option("--scale-volume-size", "volumes of this size, in place of the usual rows.", "SIZE"),
        Option("--scale-claims", "what makes the claims; default separate.", choices=("separate", EPHEMERAL)),
        Option("--capacity-delay", "how long a pool's change waits to be published; default 0.", "SECONDS"),
        Option("--capacity-qps", "the most capacity updates a second; default 10.", "N"),
    )
)
OPTIONS = (
    Option("--provider", f"What makes the cluster; default {LOCAL}.", choices=(LOCAL, KIND, EXISTING)),
    Option(
        "--kube-version",
        f"Such as 1.34 or 1.34.3; several make a matrix. Default the source's newest up to {NEWEST}.",
        "VERSION",
        repeatable=True,
    ),
    Option(
        "--source",
        f"Where programs come from; default {DEFAULT_SOURCE}.",
        choices=tuple(SOURCES),
        providers=_OWN,
    ),
    Option(
        "--bin-dir",
        "Your own kube-apiserver, kube-scheduler, kube-controller-manager and maybe etcd.",
        "DIR",
        providers=_OWN,
    ),
    Option(
        "--upgrade-from", "Where upgrades start; default the minor before.", "VERSION|DIR", providers=_OWN
    ),
    Option("--storage", f"Default {HOSTPATH} on kind, else {SCRIPTED}.", choices=(SCRIPTED, HOSTPATH)),
    Option(
        "--csi-bin-dir",
        "Your own hostpathplugin, csi-provisioner and, for kind, csi-node-driver-registrar.",
        "DIR",
        providers=_OWN,
    ),
    Option(
        "--node-image",
        f"kind: in place of the published one; `{BUILD}` makes one from --source.",
        "IMAGE",
        providers=[KIND],
    ),
    Option(
        "--kind-profile",
        f"kind: the nodes; default {DEFAULT_KIND_PROFILE}.",
        choices=_KIND_PROFILES,
        providers=[KIND],
    ),
    Option("--registry", "A mirror of the published images.", "HOST[/PATH]", providers=(KIND, EXISTING)),
    Option(
        "--kubeconfig", "existing: the file. It is required, and only read.", "FILE", providers=[EXISTING]
    ),
    Option("--context", "existing: the context in that file. It is required.", "NAME", providers=[EXISTING]),
    Option(
        "--node-selector", "existing: use only nodes with these labels.", "KEY=VALUE", providers=[EXISTING]
    ),
    Option(
        "--storage-class",
        "existing: use this where no control over storage is needed.",
        "NAME",
        providers=[EXISTING],
    ),
    Option(
        "--disruptive",
        "existing: allow changing nodes, and stopping or crashing components.",
        providers=[EXISTING],
    ),
    Option("--feature-gates", "For scenarios that do not set that gate.", "A=true,B=false", repeatable=True),
    Option(
        "--flip-gate",
        "Run each case with this gate off and on, and flip it on a live cluster.",
        "NAME",
        providers=_OWN,
    ),
    *SELECTION,
    Option("--repeat", "Run each case so many times; mixed outcomes make it flaky.", "N"),
    *SCALE,
    Option(
        "--drain-command",
        "rollout: your own drainer, run with no shell; default the reference.",
        "'CMD {node}'",
        providers=[LOCAL],
    ),
    Option(
        "--autoscaler",
        "autoscaling: your Cluster Autoscaler, built with its kwok provider.",
        "FILE",
        providers=[LOCAL],
    ),
    Option("--timeout-scale", f"Multiply every time limit, such as the {WAIT_S} s of a wait.", "X"),
    Option(
        "--keep-on-failure",
        "Leave the cluster of each worker's first failure running, and print a kubectl command.",
        providers=_OWN,
    ),
    Option("--known-defects", "A file of your own, added to the suite's.", "FILE", repeatable=True),
    Option("--out", "Where results go; default results/<timestamp>.", "DIR"),
    Option(
        "--fail-on",
        "Exit 1 on this outcome too.",
        choices=(Outcome.KNOWN_DEFECT.value, Outcome.SKIPPED.value),
        repeatable=True,
    ),
)

# Prefixed, so that another plugin's option of a like name cannot be mistaken for ours.
_DEST = "conformance_{}"


def add_options(parser: pytest.Parser, plugins: pytest.PytestPluginManager) -> None:
    # pytest-kind has a --kubeconfig too, and whichever plugin came second would crash pytest. So that one is
    # loaded first, and its option is shared.
    plugins.load_setuptools_entrypoints("pytest11", PYTEST_KIND)
    group = parser.getgroup("conformance")
    for option in OPTIONS:
        if option.key == "kubeconfig" and plugins.has_plugin(PYTEST_KIND):
            continue
        value = {
            "action": "append" if option.repeatable else "store",
            "metavar": option.metavar or "|".join(option.choices),
        }
        how = {"action": "store_true"} if option.is_switch else value
        group.addoption(option.flag, dest=_DEST.format(option.key), help=option.help, **how)


def checked(option: Option, value: str | bool | Sequence[str] | None) -> list[str]:
    if isinstance(value, bool):
        return [option.flag] * value
    # `$(cat file)` keeps a byte-order mark and a carriage return.
    values = [each.strip("\ufeff\r\n") for each in ([value] if isinstance(value, str) else value or ())]
    if option.choices:
        values = [each.strip().lower() for each in values]
    for each in values:
        if option.choices and each not in option.choices:
            raise UsageError(
                f"{option.flag} {each} is not known.{did_you_mean(each, option.choices)} "
                f"The choices are: {', '.join(option.choices)}."
            )
        # An unset shell variable must not quietly mean the default or the current folder.
        if not each.strip() and option.key != "feature_gates":
            raise UsageError(
                f"{option.flag} was given an empty value. Give a {option.metavar}, or leave it out."
            )
    return values
