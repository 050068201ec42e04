"""Redacts the files that a case stores, so that they hold only the fields that scheduling and storage read.

An object keeps only the fields in clusters/stored-fields.yaml. The values of its other fields are "withheld".
An API error, an event or a log may quote such a value, so withheld values are also masked in all text.
A rule is a nested map that says which fields of an object to keep.

Masking has these limits:
- A value that is also part of a kept field, such as a name, a label or an image, stays visible.
- A value of three to five characters is masked only between quotes, and a shorter one not at all.
- A value is not recognised once a program has encoded it, as in the hexadecimal dumps that components log
  from -v=8 on, or if it was never part of an object.
- Plain `pytest -s` shows what a scenario prints as it is.
"""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import orjson

from conformance.api import kinds
from conformance.api.fields import Rule, kept, widened
from conformance.api.kinds import Object
from conformance.api.manifests import merged
from conformance.base.data import cluster_data
from conformance.history import format as entries
from conformance.history.format import Entry

MASK = "[withheld]"

_TEXT_FIELDS = ("message", "note", "text", "detail", "error")
# The values of these fields are not masked, since logs need words such as spec.nodeName and HTTP.
_NOT_VALUES = ("valueFrom", "scheme")
_TOUCHED = "conformance.test/withheld-change"
_AUDITED = {each.plural: each.name for each in (kinds.POD, kinds.CLAIM, kinds.VOLUME)}
# A shorter value would match parts of times and ids, so it is masked only between quotes, and not as a key.
_SHORTEST_BARE = 6
_NO_SECRET = re.compile(r".?.?|true|false", re.IGNORECASE)
# This matches what is left of a value that pytest or the suite has shortened with "...".
_FRAGMENT = re.compile(r"""(?<![^\s'"])[^\s'"]{4,}?(?=\.\.\.)|(?<=\.\.\.)[^\s'"]{4,}""")
# The API server's errors quote the whole object for an invalid patch, and a diff for a forbidden pod update.
_DUMP = re.compile(
    r'(patch: Invalid value:) "(?:[^"\\\n]|\\.)*"|(pod updates may not change fields.*)(?:\n[-+@ \xa0].*)+'
)


def is_listed(kind: str, item: Object) -> bool:
    """Return whether stored-fields.yaml lists the kind. A missing apiVersion counts as the core group."""
    data = cluster_data("stored-fields")
    return kind in data["kinds"] and _group(item) in data["groups"]


def rule_of(kind: str, item: Object, further: Mapping[str, Rule]) -> Rule:
    """Return the rule for which fields of an object to store. `further` adds those of users' invariants."""
    data = cluster_data("stored-fields")
    rule: dict[str, Rule] = {"apiVersion": True, "kind": True, "metadata": data["metadata"]}
    if is_listed(kind, item):
        rule |= data["kinds"][kind]
    elif kind in data["kinds_without_values"] and _group(item) in data["groups"]:
        rule["*"] = None
    if kind == kinds.EVENT.name:
        about = item.get("involvedObject") or item.get("regarding") or {}
        # An event about a container has the output of its probes and hooks.
        if about.get("fieldPath") or not is_listed(about.get("kind", ""), about):
            rule |= {"message": False, "note": False}
    return widened(rule, further.get(kind))


def object_in(entry: Entry, further: Mapping[str, Rule]) -> tuple[str, str, Rule] | None:
    """Return the key, kind and rule of the object in a history entry, or None if the entry has none."""
    if entry["type"] == entries.CHANGE:
        return "object", entry["kind"], rule_of(entry["kind"], entry["object"], further)
    if entry["type"] != entries.WRITE or not entry["body"]:
        return None
    typed = entry["body"] if "kind" in entry["body"] else entry["answer"]
    # The answer to a binding is a Status.
    if entry["path"].endswith("/binding"):
        typed = {"kind": "Binding"}
    return "body", typed["kind"], rule_of(typed["kind"], typed, further)


def _group(item: Object) -> str:
    return str(item.get("apiVersion", "")).rpartition("/")[0]


class Redaction:
    def __init__(self) -> None:
        self._further: dict[str, Rule] = {}
        self._withheld: set[str] = set()
        self._public: set[str] = set()
        self._masked: set[str] | None = None

    @property
    def masked(self) -> set[str]:
        """The withheld values to mask, in every quoted form. A value that a kept field shows is left out."""
        if self._masked is None:
            public = "\n".join(self._public)
            values = {part for each in self._withheld.copy() for part in _parts(each)}
            secret = (each for each in values if each not in public and not _NO_SECRET.fullmatch(each))
            self._masked = {spelling for each in secret for spelling in _spellings(each)}
        return self._masked

    def keep_too(self, kind: kinds.Kind, fields: Rule) -> None:
        """Store further fields of this kind, which an invariant of the user's has asked for."""
        self._further[kind.name] = widened(self._further.get(kind.name), fields)

    def note_sent(self, kind: kinds.Kind, body: Object) -> None:
        """Note the values to mask in a request, since the history omits rejected requests and Secret data."""
        withheld: list[object] = []
        kept(body, rule_of(kind.name, {**body, "apiVersion": kind.api_version}, self._further), withheld)
        values = set(_strings(withheld))
        if kind == kinds.SECRET:
            values |= {other for each in values for other in _in_and_out_of_base64(each)}
        if values:
            self._withheld |= values
            self._masked = None

    def note_history(self, history: Iterable[Entry]) -> None:
        for entry in history:
            if found := object_in(entry, self._further):
                key, _, rule = found
                withheld: list[object] = []
                self._public.update(_strings(kept(entry[key], rule, withheld), _TEXT_FIELDS))
                self._withheld.update(_strings(withheld))
            elif entry["type"] == entries.COMPONENT:
                self._public.add(entry["name"])
        self._masked = None

    def text(self, text: str) -> str:
        return masked(text, self.masked)

    def data(self, value: Any, is_text: bool = True) -> Any:
        """Mask the strings in lists and maps. Without `is_text`, mask only the fields that hold messages."""
        if isinstance(value, dict):
            return {key: self.data(each, is_text or key in _TEXT_FIELDS) for key, each in value.items()}
        if isinstance(value, list | tuple):
            items = [self.data(each, is_text) for each in value]
            return items if isinstance(value, list) else tuple(items)
        return self.text(value) if is_text and isinstance(value, str) else value

    def item(self, kind: str, item: Object) -> Object:
        stored: Object = self.data(kept(item, rule_of(kind, item, self._further), []), is_text=False)
        return stored

    def entry(self, entry: Entry) -> Entry:
        if entry["type"] == entries.HEADER:
            return {**entry, "further_fields": self._further}
        if found := object_in(entry, self._further):
            key, kind, rule = found
            withheld: list[object] = []
            entry = {**entry, key: kept(entry[key], rule, withheld)}
            if withheld and entry["type"] == entries.WRITE:
                entry["body"] = merged(entry["body"], _stand_in(entry, kind))
        stored: Entry = self.data(entry, is_text=False)
        return stored

    def audit_log(self, log: str) -> str:
        """Redact the request bodies in an audit log. An update of a claim or volume has the whole object."""
        lines = []
        for line in log.split("\n"):
            try:
                record = orjson.loads(line)
            except orjson.JSONDecodeError:
                # The line is still being written, or a full disk has cut it short.
                continue
            if body := record.get("requestObject"):
                kind = body.get("kind") or _AUDITED.get(record["objectRef"]["resource"], "")
                record["requestObject"] = self.item(kind, body)
            lines.append(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE).decode())
        return "".join(lines)


def masked(text: str, spellings: Iterable[str]) -> str:
    text = _DUMP.sub(rf"\1\2 {MASK}", text)
    if "..." in text:
        spellings = list(spellings)
        text = _FRAGMENT.sub(lambda cut: MASK if any(cut[0] in each for each in spellings) else cut[0], text)
    found = sorted((each for each in spellings if each in text), key=len, reverse=True)
    return re.sub("|".join(map(_pattern, found)), MASK, text) if found else text


def _pattern(value: str) -> str:
    if len(value) < _SHORTEST_BARE:
        return rf"""(?<=["']){re.escape(value)}(?=\\*["'](?!:))"""
    # A word such as "volume" is not masked inside another.
    return rf"(?<![a-zA-Z]){value}(?![a-zA-Z])" if value.isalpha() and value.islower() else re.escape(value)


def _stand_in(write: Entry, kind: str) -> Object:
    """Return placeholders for withheld fields, so that a replayed create or patch still has an effect."""
    if write["method"] == "PATCH":
        return {"metadata": {"annotations": {_TOUCHED: str(write["t"])}}}
    return dict(cluster_data("stored-fields")["stand_ins"].get(kind, {}))


def _strings(value: object, skipped: tuple[str, ...] = _NOT_VALUES) -> Iterator[str]:
    if isinstance(value, Mapping):
        value = [each for key, each in value.items() if key not in skipped]
    if isinstance(value, list | tuple):
        for each in value:
            yield from _strings(each, skipped)
    elif isinstance(value, str) or (isinstance(value, int) and len(str(value)) >= _SHORTEST_BARE):
        yield str(value)


def _parts(value: str) -> Iterator[str]:
    """Yield a value, its lines and what follows each =, since a program may quote any of these alone."""
    yield value
    for line in value.splitlines():
        yield from (line.strip(), line.partition("=")[2].strip())


def _spellings(value: str) -> set[str]:
    """Return the value, and the forms that it takes when Python, JSON or Go quotes it once or twice."""
    quoted = {repr(value)[1:-1], json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]}
    quoted |= {re.sub("[<>&]", lambda sign: f"\\u{ord(sign[0]):04x}", each) for each in quoted}
    return {value, *quoted, *(json.dumps(each, ensure_ascii=False)[1:-1] for each in quoted)}


def _in_and_out_of_base64(value: str) -> Iterator[str]:
    yield base64.b64encode(value.encode(errors="replace")).decode()
    with suppress(ValueError):
        yield base64.b64decode(value, validate=True).decode()
