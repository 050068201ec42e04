"""Renders the result of `qualify` as qualification.json, .html and .md, and for the terminal."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from conformance.base.text import count_of, one_line
from conformance.render import coverage
from conformance.render.findings import Item, item_of
from conformance.render.html import rendered
from conformance.render.markdown import code, escaped, links
from conformance.render.patches import patch_advice
from conformance.results.rehearsal import Rehearsal
from conformance.verdict.evidence import Section
from conformance.verdict.findings import Decision, Verdict

SCHEMA = 1

_MOST_FOLDED = 200
_FAKED = "The control plane was real. Nodes were fake, and so was storage unless you named a driver."
# Each section's title, and how many items it shows unfolded. New defects are under BLOCKERS or ACCEPTED.
_PARTS = {
    Section.BLOCKERS: ("What blocks", 8),
    Section.DOUBTS: ("What prevents a go verdict", 5),
    Section.WARNINGS: ("Warnings", 5),
    Section.ACCEPTED: ("Accepted", 0),
    Section.LOST_CURES: ("Workarounds that the new side removes", 5),
    Section.CHANGES: ("Changed behaviour", 5),
    Section.GATES: ("Feature gates", 12),
    Section.REMAINING_DEFECTS: ("Remaining defects, worst first", 3),
    Section.FIXED_DEFECTS: ("Fixed defects", 3),
    Section.DORMANT_DEFECTS: ("Defects that need a gate or a controller that is off", 0),
    Section.NOT_CHECKED: ("Not checked", 5),
    Section.CHECKED: ("What was checked", 20),
}


class Part(NamedTuple):
    heading: str
    shown: list[Item]
    folded: list[Item]
    shows_details: bool

    @property
    def folding(self) -> str:
        return f"{len(self.folded)} more" if self.shown else "Show"


class Page:
    def __init__(self, verdict: Verdict, written: str) -> None:
        self.verdict, self.evidence, self.written = verdict, verdict.evidence, written
        self.items = {
            section: [item_of(each, section, verdict) for each in findings]
            for section, findings in verdict.findings.items()
        }
        self.items[Section.CHECKED] += coverage.checked(verdict)
        self.items[Section.NOT_CHECKED] += coverage.limits(self.evidence)

    @property
    def question(self) -> str:
        if self.evidence.gate:
            return f"Is {self.evidence.gate} ready?"
        return f"May we upgrade from {self.evidence.old} to {self.evidence.new}?"

    @property
    def explanation(self) -> str:
        if self.verdict.answer == Decision.NO_GO:
            blockers = count_of(len(self.items[Section.BLOCKERS]), "blocker")
            text = f"{blockers}. Resolve each, or list its id in an --accepted file."
        elif self.verdict.answer == Decision.UNKNOWN:
            text = "Nothing is known to block, but too little was checked."
        elif self.items[Section.ACCEPTED]:
            text = "Nothing got worse, apart from what you have accepted."
        else:
            text = "Nothing got worse."
        if self.verdict.answer == Decision.GO and self.evidence.only:
            text += " This covers only the cases that --only selected."
        if self.evidence.steps:
            text += f" This covers only these steps: {', '.join(self.evidence.steps)}."
        text = " ".join([text, *patch_advice(self.verdict)])
        sections = (Section.NEW_DEFECTS, Section.FIXED_DEFECTS, Section.REMAINING_DEFECTS)
        new, fixed, remaining = (len(self.items[each]) for each in sections)
        return f"{text} Defects: {new} new, {fixed} fixed, {remaining} remaining."

    @property
    def origin(self) -> str:
        """Return the sentences that say when the verdict was written, and from which evidence."""
        text = f"Written {self.written}."
        if self.evidence.rejudged_from:
            text += f" Nothing was run: the evidence is from {self.evidence.rejudged_from}."
        if self.evidence.gate:
            text += f" Compared: {self.evidence.old}, and {self.evidence.new}."
        return text

    @property
    def links_to_rehearsal(self) -> bool:
        """Whether rehearsal/rehearsal.html is beside the page. --rejudge does not copy it."""
        return isinstance(self.evidence.rehearsal, Rehearsal) and not self.evidence.rejudged_from

    def parts(self) -> Iterator[Part]:
        sections = list(_PARTS)
        if self.evidence.gate:
            # A production readiness review asks what was checked, so that section moves up.
            sections.insert(2, sections.pop())
        for section in filter(self.items.get, sections):
            (title, most), items = _PARTS[section], self.items[section]
            first = [index for index, each in enumerate(items) if not each.is_minor][:most]
            rest = [replace(each, command="") for index, each in enumerate(items) if index not in first]
            shows_details = section in (
                Section.BLOCKERS,
                Section.DOUBTS,
                Section.CHECKED,
                Section.NOT_CHECKED,
            )
            yield Part(f"{title} ({len(items)})", [items[index] for index in first], rest, shows_details)

    def as_json(self) -> dict[str, Any]:
        lists = {section.value: list(map(_as_json, items)) for section, items in self.items.items()}
        doubts = [{**each, "decides": True} for each in lists.pop(Section.DOUBTS)]
        return {
            "schema": SCHEMA,
            "verdict": self.verdict.answer.value,
            "from": self.evidence.old,
            "to": self.evidence.new,
            "gate": self.evidence.gate,
            "recommended": self.verdict.recommended and self.verdict.recommended.release,
            "seconds": round(self.evidence.seconds),
            "written": self.written,
            **lists,
            "not_checked": [*doubts, *lists[Section.NOT_CHECKED]],
        }

    def as_html(self) -> str:
        return rendered("qualification.html.j2", page=self, faked=_FAKED)

    def as_markdown(self) -> str:
        blocks = [f"# {escaped(self.question)} {self.verdict.answer}", escaped(self.explanation)]
        blocks.append(escaped(self.origin))
        for part in self.parts():
            blocks += [f"## {part.heading}", "\n".join(map(_bullet, part.shown))]
            if part.folded:
                bullets = list(map(_bullet, part.folded[:_MOST_FOLDED]))
                if len(part.folded) > _MOST_FOLDED:
                    bullets.append(f"- The HTML page has {len(part.folded) - _MOST_FOLDED} more.")
                blocks += [f"<details><summary>{part.folding}</summary>", "\n".join(bullets), "</details>"]
        return "\n\n".join(filter(None, [*blocks, _FAKED])) + "\n"

    def as_lines(self) -> Iterator[str]:
        for pattern in self.verdict.unused_patterns:
            yield one_line(f"Warning: {pattern} is accepted, but no blocking finding has that id.")
        for part in self.parts():
            yield f"\n{part.heading}"
            for item in part.shown:
                yield "  " + one_line(f"{item.summary} [{item.id}]" if item.can_be_accepted else item.summary)
                if item.detail and part.shows_details:
                    yield f"    {one_line(item.detail)}"
        yield f"\nVerdict: {self.verdict.answer}. {self.explanation}"
        yield _FAKED


def _as_json(item: Item) -> dict[str, Any]:
    optional = {"detail": item.detail, "upstream": item.upstream, "command": item.command}
    given = {name: value for name, value in optional.items() if value}
    return {"id": str(item.id), "summary": item.summary, **given, **item.facts}


def _bullet(item: Item) -> str:
    words = [f"**{escaped(item.summary)}**" if item.detail else escaped(item.summary)]
    if severity := item.facts.get("severity"):
        words.append(f"({escaped(str(severity))})")
    words += [escaped(item.detail), *links([item.upstream])]
    if "." in item.id or item.can_be_accepted:
        words.append(code(item.id))
    return f"- {' '.join(filter(None, words))}"
