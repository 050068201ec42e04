"""Reading a known-defects file.

It works on YAML's nodes, not on loaded values: they know their lines, and an unquoted 1.30 stays 1.30.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import yaml

from conformance.base.components import KUBE_COMPONENTS
from conformance.base.data import DELIBERATE_CHANGES, KNOWN_DEFECTS, cluster_data
from conformance.base.errors import UsageError, did_you_mean
from conformance.base.gates import Gates, gate_components, parse_gates
from conformance.base.versions import Version
from conformance.base.yaml_files import read_nodes
from conformance.results.defects import UNREPORTED, Defect, ReleaseRange

SCHEMA = 1

_MOST_MIB = 1
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_PROGRAMS = {"kubernetes": False, "cluster-autoscaler": True}
_SPAN = " Write `from`, and `fixed` for the first good release."
_NULLS = ("", "~", "null")
_COMMON_START = "Expected to be, but it was"
_START = f"Begin the file with `schema: {SCHEMA}`, then list the entries under `defects:`."


class _Invalid(Exception):
    def __init__(self, node: yaml.Node, cause: str) -> None:
        super().__init__(cause)
        self.line = node.start_mark.line + 1


def read_defects(*files: Path) -> list[Defect]:
    """Return the defects of these files, without their deliberate changes."""
    return [each for each in read_entries(*files) if not each.is_deliberate]


def read_with_the_suites(files: Sequence[Path]) -> list[Defect]:
    """The defects and deliberate changes of these files, and then the suite's own."""
    return read_entries(*files, KNOWN_DEFECTS, DELIBERATE_CHANGES)


def read_entries(*files: Path) -> list[Defect]:
    """Return the defects and deliberate changes of these files, each with its id."""
    entries = _with_ids([entry for file in files for entry in _read_file(file)])
    _check_ids(entries)
    return entries


def _with_ids(entries: Sequence[Defect]) -> list[Defect]:
    """Give each entry without an `id` that of the entries with the same summary, or else a default one.

    The default is the entry's scenario, with a digest of its summary if another defect has that scenario too.
    """
    summaries = defaultdict(set)
    ids: dict[tuple[str, str], str] = {}
    for entry in entries:
        summaries[_kind(entry), entry.scenario].add(entry.summary or entry.scenario)
        if entry.id:
            ids.setdefault((_kind(entry), entry.summary or entry.scenario), entry.id)
    identified = []
    for entry in entries:
        summary, default = entry.summary or entry.scenario, entry.scenario
        if len(summaries[_kind(entry), entry.scenario]) > 1:
            default += ":" + hashlib.sha256(summary.encode()).hexdigest()[:6]
        id = entry.id or ids.setdefault((_kind(entry), summary), default)
        identified.append(replace(entry, id=id, earlier_id=default))
    return identified


def _check_ids(entries: Sequence[Defect]) -> None:
    """Refuse two defects with one id, since accepting one of them would accept both."""
    last = {(_kind(entry), entry.id): entry for entry in entries if entry.summary}
    for entry in entries:
        other = last.get((_kind(entry), entry.id), entry)
        if entry.summary and entry.summary != other.summary:
            raise UsageError(
                f"{entry.place}: The id {entry.id} also names the defect at {other.place}, which has another "
                "summary. Choose another id, or leave out `summary` if both entries describe one defect."
            )


def _kind(entry: Defect) -> str:
    """Return the list that an entry belongs to. Each list has its own ids."""
    if entry.is_deliberate:
        return "changes"
    return "autoscaler defects" if entry.of_autoscaler else "Kubernetes defects"


def _read_file(path: Path) -> list[Defect]:
    root = _parsed(path)
    try:
        if not isinstance(root, yaml.MappingNode):
            raise _Invalid(root, f"This is not a known-defects file. {_START}")
        has_changes = any(key.value == "changes" for key, _ in root.value)
        lists = ("changes", "defects") if has_changes else ("defects", "changes")
        fields = _fields(root, "The file", required=("schema", lists[0]), optional=lists[1:])
        if (schema := _text(fields["schema"])) != str(SCHEMA):
            raise _Invalid(
                fields["schema"], f"This release reads schema {SCHEMA}, not {schema}. Upgrade the suite."
            )
        readers = {"defects": _defect, "changes": _change}
        return [
            read(node, path)
            for key, read in readers.items()
            if key in fields
            for node in _several(fields[key])
        ]
    except _Invalid as error:
        raise UsageError(f"{path}:{error.line}: {error}") from None


def _parsed(path: Path) -> yaml.Node:
    try:
        root = read_nodes(path, _MOST_MIB)
    except FileNotFoundError:
        siblings = map(str, path.parent.glob("*.y*ml"))
        raise UsageError(
            f"There is no known-defects file {path}.{did_you_mean(str(path), siblings)}"
        ) from None
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}. Name a YAML file.") from None
    if root is None:
        raise UsageError(f"{path} is empty. {_START}")
    return root


def _defect(node: yaml.Node, path: Path) -> Defect:
    required = ("scenario", "affected", "upstream", "fails")
    optional = ("id", "intermittent", "summary", "program", "found_as", "traits")
    advice = ("effect", "trigger", "gates", "component", "cure", "workaround")
    fields = _fields(node, "A defect", required, (*optional, *advice))
    _check_filled(fields, required)
    return Defect(
        id=_text(fields["id"]) if "id" in fields else "",
        scenario=_text(fields["scenario"]),
        affected=tuple(map(_span, _several(fields["affected"]))),
        upstream=_upstream(fields["upstream"]),
        fails=tuple(map(_assertion, _several(fields["fails"]))),
        intermittent="intermittent" in fields and _truth(fields["intermittent"]),
        summary=_text(fields["summary"]) if "summary" in fields else "",
        place=f"{path}:{node.start_mark.line + 1}",
        of_autoscaler="program" in fields and _is_autoscaler(fields["program"]),
        found_as=_texts(fields, "found_as"),
        traits=_texts(fields, "traits"),
        effect=_term(fields["effect"], "effect") if "effect" in fields else "",
        triggers=tuple(_term(each, "trigger") for each in _listed(fields, "trigger")),
        gates=tuple(map(_gate, _listed(fields, "gates"))),
        component=_component(fields["component"]) if "component" in fields else "",
        cure=_cure(fields["cure"]) if "cure" in fields else {},
        workaround=_text(fields["workaround"]) if "workaround" in fields else "",
    )


def _term(node: yaml.Node, key: str) -> str:
    known = cluster_data("defect-terms")[f"{key}s"]
    if (term := _text(node).lower()) not in known:
        raise _Invalid(node, f"There is no {key} {_text(node)!r}.{did_you_mean(term, known)}")
    return term


def _gate(node: yaml.Node) -> str:
    try:
        gate_components(_text(node))
    except UsageError as error:
        raise _Invalid(node, str(error)) from None
    return _text(node)


def _component(node: yaml.Node) -> str:
    if (name := _text(node).lower()) not in KUBE_COMPONENTS:
        raise _Invalid(node, f"`component` is {_text(node)!r}. Write one of {', '.join(KUBE_COMPONENTS)}.")
    return name


def _cure(node: yaml.Node) -> Gates:
    try:
        if isinstance(node, yaml.MappingNode):
            return parse_gates(f"{_text(gate)}={_text(on)}" for gate, on in node.value)
        return parse_gates(map(_text, _several(node)))
    except UsageError as error:
        raise _Invalid(node, str(error)) from None


def _change(node: yaml.Node, path: Path) -> Defect:
    required = ("scenario", "summary", "since", "upstream", "found_as")
    fields = _fields(node, "A change", required, optional=("gate", "traits"))
    _check_filled(fields, list(fields))
    if not fields.keys() & {"gate", "traits"}:
        raise _Invalid(
            node, "This change has no cause, and would excuse any difference. Give `gate` or `traits`."
        )
    return Defect(
        scenario=_text(fields["scenario"]),
        affected=(ReleaseRange(_version(fields["since"]), None),),
        upstream=_upstream(fields["upstream"]),
        fails=(),
        intermittent=False,
        summary=_text(fields["summary"]),
        place=f"{path}:{node.start_mark.line + 1}",
        found_as=_texts(fields, "found_as"),
        traits=_texts(fields, "traits"),
        gate=_text(fields["gate"]) if "gate" in fields else "",
        is_deliberate=True,
    )


def _check_filled(fields: dict[str, yaml.Node], keys: Sequence[str]) -> None:
    for key in keys:
        if not _several(fields[key]):
            raise _Invalid(fields[key], f"`{key}` is empty. Give it a value.")


def _texts(fields: dict[str, yaml.Node], key: str) -> tuple[str, ...]:
    return tuple(map(_text, _listed(fields, key)))


def _listed(fields: dict[str, yaml.Node], key: str) -> list[yaml.Node]:
    return _several(fields[key]) if key in fields else []


def _is_autoscaler(node: yaml.Node) -> bool:
    if (program := _text(node).lower()) not in _PROGRAMS:
        raise _Invalid(node, f"`program` is {_text(node)!r}. Write {' or '.join(_PROGRAMS)}.")
    return _PROGRAMS[program]


def _span(node: yaml.Node) -> ReleaseRange:
    if isinstance(node, yaml.ScalarNode):
        if _text(node) == "all":
            return ReleaseRange(None, None)
        only = _version(node)
        if only.suffix:
            # The least that ranks above it.
            return ReleaseRange(only, Version.parse(f"{only}.A"))
        *stem, last = only.numbers
        return ReleaseRange(only, Version.parse(".".join(map(str, [*stem, last + 1]))))
    fields = _fields(node, "A span of releases", required=(), optional=("from", "fixed"))
    if not fields:
        raise _Invalid(node, "This span has no bound. Give `from` or `fixed`, or write all.")
    first, fixed = (_version(fields[key]) if key in fields else None for key in ("from", "fixed"))
    if first and fixed and _as_release(first).rank >= _as_release(fixed).rank:
        raise _Invalid(
            node, f"No release is from {first} and before {fixed}. `fixed` is the first good release."
        )
    return ReleaseRange(first, fixed)


def _as_release(version: Version) -> Version:
    return Version(version.major, version.minor, version.patch or 0, version.suffix)


def _version(node: yaml.Node) -> Version:
    try:
        return Version.parse(_text(node))
    except UsageError as error:
        raise _Invalid(node, f"{error} A span is written {{from: 1.32.0, fixed: 1.34.2}}.") from None


def _upstream(node: yaml.Node) -> str:
    text = _text(node)
    if text.lower() == UNREPORTED:
        return UNREPORTED
    if not re.fullmatch(r"https?://\S+", text):
        raise _Invalid(node, f"`upstream` is {text!r}. Give a link, or write {UNREPORTED}.")
    return text


def _assertion(node: yaml.Node) -> str:
    text = _text(node)
    if all(word in _COMMON_START for word in re.findall(r"\w+", text)):
        raise _Invalid(node, f"{text!r} would excuse any failure. Copy the start of the failure's message.")
    return text


def _truth(node: yaml.Node) -> bool:
    if (truth := _TRUTHS.get(_text(node).lower())) is None:
        raise _Invalid(node, f"{_text(node)!r} is neither true nor false. Write one of them.")
    return truth


def _fields(
    node: yaml.Node, what: str, required: Sequence[str], optional: Sequence[str] = ()
) -> dict[str, yaml.Node]:
    known = (*required, *optional)
    if not isinstance(node, yaml.MappingNode):
        raise _Invalid(node, f"{what} is written as `key: value` lines, with the keys {', '.join(known)}.")
    fields: dict[str, yaml.Node] = {}
    for key, value in node.value:
        name = _text(key)
        if name not in known:
            hint = _SPAN if "fixed" in known else did_you_mean(name, known)
            raise _Invalid(key, f"{what} has no key {name!r}.{hint}")
        if name in fields:
            raise _Invalid(key, f"`{name}` is given twice. Keep one, or begin a new entry with a dash.")
        fields[name] = value
    if missing := [name for name in required if name not in fields]:
        hint = _START if "schema" in missing else f"It needs {', '.join(required)}."
        raise _Invalid(node, f"{what} lacks `{missing[0]}`. {hint}")
    return fields


def _several(node: yaml.Node) -> list[yaml.Node]:
    """One value may stand for a list of one."""
    if isinstance(node, yaml.SequenceNode):
        return list(node.value)
    return [] if isinstance(node, yaml.ScalarNode) and _text(node) in _NULLS else [node]


def _text(node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise _Invalid(node, "Plain text belongs here, not a list or a map. Put it in quotes.")
    return " ".join(node.value.split())
