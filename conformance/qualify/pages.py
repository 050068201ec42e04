"""A qualification as one page: in HTML, in Markdown and in the terminal."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from conformance.base.text import count_of, one_line
from conformance.qualify.model import GO, NO_GO, Item, Qualification
from conformance.render.html import rendered
from conformance.render.markdown import code, escaped, links

_TEMPLATE = Path(__file__).with_name("page") / "qualification.html.j2"
_MOST_FOLDED = 200
FAKED = "The control plane was real. Nodes were fake, and so was storage unless you named a driver."


class Part(NamedTuple):
    title: str
    shown: list[Item]
    folded: list[Item]

    @property
    def folding(self) -> str:
        return f"{len(self.folded)} more" if self.shown else "Show"

    @property
    def heading(self) -> str:
        return f"{self.title} ({len(self.shown) + len(self.folded)})"


def question(found: Qualification) -> str:
    return f"Is {found.gate} ready?" if found.gate else f"May we upgrade from {found.old} to {found.new}?"


def answer(found: Qualification) -> str:
    scope = " This speaks only of the cases that --only has selected." * found.is_selection
    if found.verdict == NO_GO:
        return f"{count_of(len(found.blockers), 'blocker')}. Resolve each, or accept its id in --accepted."
    if found.verdict == GO:
        return f"Nothing got worse{', but for what you have accepted' * bool(found.accepted)}.{scope}"
    return "Nothing is known to block, but too little was checked."


def counts(found: Qualification) -> str:
    new, fixed, remaining = map(len, (found.new_defects, found.fixed_defects, found.remaining_defects))
    return f"Defects: {new} new, {fixed} fixed, {remaining} remaining."


def parts(found: Qualification) -> list[Part]:
    """A new defect stands among the blockers or the accepted ones."""
    checked = _part("Evidence" if found.gate else "What was checked", found.checked, 20)
    listed = [
        _part("What blocks", found.blockers, 8),
        _part("What keeps this from a go", found.doubts, 5),
        *[checked] * bool(found.gate),
        _part("Accepted", found.accepted, 0),
        _part("Cures that are lost", found.lost_cures, 5),
        _part("Changed behaviour", found.changes, 5),
        _part("Feature gates", found.gates, 12),
        _part("Remaining defects, worst first", found.remaining_defects, 3),
        _part("Fixed defects", found.fixed_defects, 3),
        _part("Defects that need a gate or a controller that is off", found.dormant_defects, 0),
        _part("Not checked", found.not_checked, 5),
        *[checked] * (not found.gate),
    ]
    return [each for each in listed if each.shown or each.folded]


def label(item: Item) -> str:
    return str(item.facts.get("severity", ""))


def as_html(found: Qualification) -> str:
    words = {"question": question(found), "answer": answer(found), "counts": counts(found), "faked": FAKED}
    return rendered(_TEMPLATE, found=found, parts=parts(found), label=label, **words)


def as_markdown(found: Qualification) -> str:
    blocks = [f"# {escaped(question(found))} {found.verdict}", escaped(f"{answer(found)} {counts(found)}")]
    blocks.append(escaped(f"Written {found.written}."))
    if found.gate:
        blocks.append(escaped(f"Compared: {found.old}, and {found.new}."))
    for part in parts(found):
        blocks += [f"## {part.heading}", "\n".join(map(_bullet, part.shown))]
        if part.folded:
            rest = [f"- The HTML page has {len(part.folded) - _MOST_FOLDED} more."] * (
                len(part.folded) > _MOST_FOLDED
            )
            bullets = "\n".join([*map(_bullet, part.folded[:_MOST_FOLDED]), *rest])
            blocks += [f"<details><summary>{part.folding}</summary>", bullets, "</details>"]
    return "\n\n".join(filter(None, [*blocks, FAKED])) + "\n"


def as_lines(found: Qualification) -> Iterator[str]:
    for part in parts(found):
        yield f"\n{part.heading}"
        for item in part.shown:
            is_named = item in found.blockers or (item in found.doubts and item.can_be_accepted)
            yield f"  {one_line(item.summary)}" + (f" [{one_line(item.id)}]" if is_named else "")
            if item.detail and (is_named or item in found.doubts or item in found.checked):
                yield f"    {one_line(item.detail)}"
    yield f"\nVerdict: {found.verdict}. {answer(found)} {counts(found)}"


def _part(title: str, items: list[Item], most: int) -> Part:
    first = [index for index, each in enumerate(items) if not each.is_minor][:most]
    rest = [replace(each, command="") for index, each in enumerate(items) if index not in first]
    return Part(title, [items[index] for index in first], rest)


def _bullet(item: Item) -> str:
    severity = [f"({label(item)})"] * bool(label(item))
    words = [f"**{escaped(item.summary)}**" if item.detail else escaped(item.summary), *severity]
    words += [escaped(item.detail), *links([item.upstream]), *[code(item.id)] * ("." in item.id)]
    return f"- {' '.join(filter(None, words))}"
