"""Makes the page that describes the API of scenarios, from its signatures and docstrings."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator, Sequence
from enum import Enum
from typing import Any

from conformance import Checker, _public, kinds
from conformance.api.metrics import Samples
from conformance.api.profiles import Profile
from conformance.backends.scope import Scope
from conformance.base import gates
from conformance.drainer import drainer
from conformance.history.invariants import builtin
from conformance.history.recorder import Recorder
from conformance.profiles import rollout
from conformance.profiles.scale import meter, rows
from conformance.providers import inspection
from conformance.providers.local import debugger
from conformance.relay.points import FaultName
from conformance.steps import model, traits
from conformance.world import (
    builder,
    context,
    disturbance,
    machines,
    pod,
    questions,
    scheduler,
    workload,
    world,
)
from tools.pages.writing import table

_INTRODUCTION = """# The API of scenarios

`make docs` writes this page from the code. Do not edit it.
[Writing scenarios](../writing-scenarios.md) is the guide.

Import only from `conformance`. You get the classes that it does not export from methods and attributes.
In signatures, `Object` is a manifest or a part of one, as a dict, and `NodeOrName` is a `Node` or its name.
"""
_DETECTORS = """The detectors watch every component that the suite starts, and what they find fails the case.
It is not in the history, so `conformance check` does not repeat it.
"""
_NOT_EXPORTED = (
    *(builder.HeldPod, builder.AttachedPod, pod.FailedAttempt, workload.Workload, workload.Replicated),
    *(scheduler.Scheduler, scheduler.Writes, machines.Kubeadm, meter.Meter, context.CaseReport),
    *(Recorder, Profile, Samples, kinds.Kind),
)
_CLASSES: dict[str, Any] = {each.__name__: each for each in _NOT_EXPORTED}
_NAMES = {name: getattr(_public, name) for name in _public.__all__} | _CLASSES
_CONSTANTS = {"Answer": questions, "Question": questions, "CLEAR": gates, "NOMINATE": gates, "GIB": rows}
_SECTIONS = {
    "Declaring a scenario": "scenario Ability Release",
    "The world": "World Applied HeldPod AttachedPod",
    "Rules and containers of pods": "spread affinity anti_affinity prefers container sidecar",
    "Pods, nodes and workloads": "Handle Pod FailedAttempt Node CsiNode Namespace Workload Replicated "
    "Deployment StatefulSet ReplicaSet DaemonSet Job Budget Gang",
    "Storage and devices": "Storage ScriptedStorage AttachableStorage ScriptedAttachableStorage CloudStorage "
    "Provisioner Claim Volume Attachment Capacity Devices DeviceClaim DeviceSlice",
    "The control plane": "Component Scheduler Writes HeldFilter InjectedFault Kubelets Kubeadm Questions "
    "Question Answer",
    "Restarts and autoscalers": "Traffic ShortGang Autoscaler",
    "Scale experiments": "Experiment Row Meter compare_on_and_off",
    "Rollouts and their checkers": "Rollout StorageApi Drainer Checker Limits",
    "Steps and traits": "StepRunner",
}
_OVERVIEWS = {"The world": world, "Rollouts and their checkers": rollout, "Steps and traits": traits}
# `World` has some methods of these two as its own.
_BORROWED = {"World": (context.Context, Scope)}
_ONLY = {
    "Context": "given step expectation unless_disturbed",
    "Scope": "name require",
    "Recorder": "latest all so_far subscribe catch_up wait now record include",
    "NamespacedClient": "create get patch delete",
    "CaseReport": "chart faked versions",
    "Version": "major minor patch parse at_least at_most whole_minor",
    "Kind": "name api_version plural namespaced",
    "NodeGroup": "adopted ready node",
    "RunningProgram": "status output stop",
}
_INTERNAL = {
    *("kind", "existing", "is_missing", "read", "times", "ask_profiles", "ask_stored"),
    *("tally", "planned", "results", "last_answers", "judges_suite", "needs_every_kind"),
}
_CONSTRUCTED = ("Traffic", "ShortGang", "Autoscaler", "Experiment", "Rollout", "StepRunner")

Members = dict[str, tuple[str, str]]
"""Maps each public name to its signature and its docstring."""


def page() -> str:
    sections = {title: [_overview(_OVERVIEWS[title])] if title in _OVERVIEWS else [] for title in _SECTIONS}
    for title, names in _SECTIONS.items():
        sections[title] += map(_entry, names.split())
    sections["Rollouts and their checkers"] += ["### The reference drainer\n", f"{inspect.getdoc(drainer)}\n"]
    sections["Steps and traits"] += _traits()
    invariants = [_item(each.name, inspect.getdoc(each) or "") for each in builtin.INVARIANTS]
    sections["Invariants"] = [_overview(builtin), "".join(invariants), _entry("Invariant")]
    detectors = [
        _item(getattr(module, name), text)
        for module in (inspection, debugger)
        for name, (_, text) in _members(_tree(module).body).items()
        if name.isupper()
    ]
    sections["Detectors"] = [_DETECTORS, "".join(detectors)]
    faults = [_item(FaultName[name], text) for name, (_, text) in _members_of(FaultName).items()]
    sections["Faults"] = ["These are the faults of `--disturb`:\n", "".join(faults), _overview(disturbance)]
    rest = set(_NAMES) - {"Invariant", *" ".join(_SECTIONS.values()).split()}
    sections["Other names"] = [_entry(name) for name in sorted(rest)]
    contents = "".join(
        f"- [{title}](#{title.lower().replace(',', '').replace(' ', '-')})\n" for title in sections
    )
    parts = (part for title, own in sections.items() for part in (f"## {title}\n", *own) if part)
    return "\n".join([_INTRODUCTION, contents, *parts])


def _entry(name: str) -> str:
    value = _NAMES[name]
    parts = [f"### {name}\n"]
    if value is kinds:
        known = ", ".join(f"`{key}`" for key, each in vars(kinds).items() if isinstance(each, kinds.Kind))
        parts.append(f"This module has the class `Kind`, and these kinds of object: {known}.\n")
    elif name in _CONSTANTS or inspect.isfunction(value):
        signature, text = _members(_tree(_CONSTANTS.get(name, value)).body)[name]
        parts += [
            f"`{name} = {value!r}`\n" if isinstance(value, str) else f"`{signature}`\n",
            text and f"{text}\n",
        ]
    else:
        unlisted = list(_unlisted_bases(value))
        listed = [base.__name__ for each in (*unlisted, value) for base in each.__bases__ if _is_listed(base)]
        bases = [f"[{each}](#{each.lower()})" for each in listed]
        notes = [
            "It is not exported." if name in _CLASSES else "",
            f"It also has the members of {' and '.join(bases)}." if bases else "",
        ]
        parts += [
            f"{text}\n" for text in (ast.get_docstring(_tree(value).body[0]), " ".join(notes).strip()) if text
        ]
        members: Members = {}
        for each in (*unlisted, value, *_BORROWED.get(name, ())):
            members |= _members_of(each)
        parts.append("".join(_item(*member) for member in members.values()))
    return "\n".join(filter(None, parts))


def _is_listed(cls: type) -> bool:
    return _NAMES.get(cls.__name__) is cls


def _unlisted_bases(cls: type) -> Iterator[type]:
    for base in cls.__bases__:
        if base.__module__.startswith("conformance.world") and not _is_listed(base):
            yield from (*_unlisted_bases(base), base)


def _tree(source: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(source)))


def _members_of(cls: type) -> Members:
    name, body = cls.__name__, _tree(cls).body[0].body
    found: Members = {}
    for node in body:
        if isinstance(node, ast.FunctionDef) and node.name == "__init__":
            if name in _CONSTRUCTED:
                found[name] = _signature(node).replace("__init__", name), ast.get_docstring(node) or ""
            found |= _members(node.body, ast.Attribute)
    found |= _members(body)
    if name in _ONLY:
        return {key: found[key] for key in _ONLY[name].split()}
    if issubclass(cls, Enum) and cls is not Checker:
        return {key: (key, text) for key, (_, text) in found.items()}
    return {key: member for key, member in found.items() if key not in _INTERNAL}


def _members(body: Sequence[ast.stmt], target: type[ast.expr] = ast.Name) -> Members:
    """Return the functions and variables of a body, or with `ast.Attribute` those that it sets on `self`."""
    found: Members = {}
    for node, following in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.FunctionDef):
            found[node.name] = _signature(node), ast.get_docstring(node) or ""
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            text, code = "", re.sub(r"ClassVar\[(.*?)\](?= =|$)", r"\1", ast.unparse(node))
            match following:
                case ast.Expr(ast.Constant(str(written))):
                    text = inspect.cleandoc(written)
            left = node.targets[0] if isinstance(node, ast.Assign) else node.target
            for each in left.elts if isinstance(left, ast.Tuple) else [left]:
                if isinstance(each, target):
                    name = ast.unparse(each).removeprefix("self.")
                    found[name] = code if each is left and target is ast.Name else name, text
    return {name: member for name, member in found.items() if not name.startswith("_")}


def _signature(function: ast.FunctionDef) -> str:
    """Return a signature in which `x: int | None = None` is shortened to `x: int = None`."""
    decorators = list(map(ast.unparse, function.decorator_list))
    returns = ast.unparse(function.returns).strip("'") if function.returns else "None"
    if "property" in decorators:
        return f"{function.name}: {returns}"
    arguments = re.sub(r"^(self|cls)(, |$)", "", ast.unparse(function.args)).replace(" | None=", "=")
    call = f"{function.name}({arguments.replace('=', ' = ')})"
    if "contextmanager" in decorators:
        return f"with {call}"
    return call if returns == "None" else f"{call} -> {returns}"


def _item(signature: str, text: str) -> str:
    if not text:
        return f"- `{signature}`\n"
    return f"- `{signature}`: {textwrap.indent(text, '  ').lstrip()}\n"


def _overview(module: object) -> str:
    """Return a module's docstring without its first line."""
    return (inspect.getdoc(module) or "").partition("\n\n")[2] + "\n"


def _traits() -> Iterator[str]:
    yield "".join(
        f"- `{verb}` takes a pod's traits, except {', '.join(names)}.\n"
        for verb, names in model.NOT_ASKED.items()
    )
    for kind, own in traits.TRAITS.items():
        yield f"### Traits of `{kind if kind in traits.SINGLE else f'{kind}-N'}`\n"
        if kind in traits.SINCE:
            yield f"Needs {traits.SINCE[kind]}.\n"
        yield table(["Trait", "Meaning", "Default", "Values", "Set by"], (_trait(kind, key) for key in own))


def _trait(kind: str, key: str) -> list[str]:
    trait = traits.TRAITS[kind][key]
    meaning = [trait.phrase.format("X")]
    if trait.of:
        meaning.append(f"modifies {', '.join(trait.of)}")
    if trait.since:
        meaning.append(f"needs {trait.since}")
    values = f"`{trait.names}-N`" if trait.names else ", ".join(f"`{each}`" for each in trait.values)
    values = (
        ("a list of " if trait.is_list else "") + values + (f", or 1 to {trait.most}" if trait.most else "")
    )
    update = "update (once)" if (kind, key) in traits.ONE_WAY else "update"
    verbs = [verb for verb, can in (("create", trait.at_creation), (update, trait.changes)) if can]
    default = "required" if key in traits.REQUIRED.get(kind, ()) else f"`{trait.default}`"
    return [f"`{key}`", "; ".join(meaning), default, values, ", ".join(verbs)]
