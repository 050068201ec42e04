"""Reads a component's flags. The suite uses those that change behaviour, and replaces addresses and paths.

The suite never contacts an address from the user's settings, and opens no path that they name.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from conformance.base.components import KUBE_COMPONENTS, SCHEDULER
from conformance.base.data import cluster_data
from conformance.base.errors import UsageError, did_you_mean
from conformance.base.gates import gate_name, parse_gates
from conformance.configuration.settings import Settings

# This matches a URL, a path, an IP address, a host with a port, or an environment variable.
_MACHINE_SPECIFIC = re.compile(r"://|^[/~]|\d+\.\d+\.\d+\.\d+|:\d+(,|$)|\$")
_EXAMPLE = "kube-controller-manager:--pvclaimbinder-sync-period=5s"


def is_machine_specific(value: str) -> bool:
    return bool(_MACHINE_SPECIFIC.search(value))


def parse_component_flags(texts: Sequence[str]) -> tuple[Settings, ...]:
    """Parse the values of --component-flag."""
    return tuple(map(_component_flag, texts))


def flags_in(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield each flag with its value, which follows an = or is the next word. A bare flag is `true`."""
    for word, following in zip(words, [*words[1:], "-"], strict=False):
        if re.match(r"--?\w", word):
            name, has_value, value = word.lstrip("-").partition("=")
            if not has_value:
                value = "true" if following.startswith("-") else following
            yield name, value


def settings_of(component: str, flags: Iterable[tuple[str, str]]) -> Settings:
    return sum((_setting(component, name.replace("_", "-"), value) for name, value in flags), Settings())


def _component_flag(text: str) -> Settings:
    component, _, flag = (part.strip() for part in text.partition(":"))
    # The errors never quote the flag's value, since it may be a secret.
    if not (written := re.fullmatch(r"--?(\w[\w.-]*)(?:[= ](.*))?", flag, re.DOTALL)):
        raise UsageError(f"--component-flag takes COMPONENT:--flag=value, as in {_EXAMPLE}.")
    if component not in KUBE_COMPONENTS:
        raise UsageError(
            f"--component-flag takes flags for {', '.join(KUBE_COMPONENTS)}."
            + did_you_mean(component, KUBE_COMPONENTS)
        )
    name, value = written[1], "true" if written[2] is None else written[2].strip()
    if re.search(r"\s--\w", value):
        raise UsageError(
            f"--component-flag {component}:--{name} has more flags after it. Give one at a time."
        )
    if (component, name) == (SCHEDULER, "config"):
        raise UsageError("Name the scheduler's configuration file in --scheduler-config.")
    settings = settings_of(component, [(name, value)])
    if settings.replaced:
        # The value may be secret, so workers and rerun commands get a dummy that is ignored likewise.
        value = "$replaced" if "$" in value else "/replaced"
    return replace(settings, origin=f"{component}:--{name}={value}")


def _setting(component: str, name: str, value: str) -> Settings:
    data, title = cluster_data("settings"), f"{component} --{name}"
    if name == "feature-gates" and "$" not in value:
        gates = parse_gates([value.replace("kube:", "")])
        return Settings(gates={f"{component}:{gate_name(gate)}": on for gate, on in gates.items()})
    words = {word for line in data["replaced_words"] for word in line}
    is_listed = name in data["replaced_flags"] or not words.isdisjoint(name.split("-"))
    is_replaced = is_listed and name not in data["taken_flags"]
    withheld = {(component, name): None if is_machine_specific(value) else value}
    if is_replaced or is_machine_specific(value):
        is_unknown = not is_replaced and "$" in value
        what = "a value that the pod's environment gives" if is_unknown else data["left_out_flags"].get(name)
        return Settings(
            replaced=(title,),
            left_out=(f"{what}, from {title}",) if what else (),
            names_scheduler_file=(component, name) == (SCHEDULER, "config"),
            withheld=withheld,
        )
    if component == SCHEDULER and name in data["client_flags"]:
        connection = {data["client_flags"][name]: _typed(title, value)}
        return Settings(scheduler={"clientConnection": connection}, withheld=withheld)
    return Settings(flags={(component, name): value})


def _typed(title: str, value: str) -> object:
    if title.endswith("type"):
        return value
    try:
        return int(value) if title.endswith("burst") else float(value)
    except ValueError:
        raise UsageError(f"{title} is {value}, which is not a number. Write one like 100.") from None
