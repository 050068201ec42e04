"""Puts the findings of an upgrade over several minors into one list, and says which hop each belongs to."""

from collections.abc import Callable
from dataclasses import replace

from conformance.base.versions import Version
from conformance.render.findings import Item
from conformance.verdict.evidence import Section
from conformance.verdict.findings import Verdict

Items = dict[Section, list[Item]]


def name_of(hop: Verdict) -> str:
    """Name a hop by its minors, as in "1.33 to 1.34"."""
    return " to ".join(str(Version.parse(each.id).whole_minor()) for each in hop.evidence.releases)


def hops_as_json(verdict: Verdict) -> list[dict[str, str]]:
    return [
        {"id": name_of(hop), "from": hop.evidence.old, "to": hop.evidence.new, "verdict": hop.answer.value}
        for hop in verdict.hops
    ]


def items_by_hop(verdict: Verdict, items_of: Callable[[Verdict], Items]) -> Items:
    """Return the items of every hop. One that several hops have stands once, and names them unless all do."""
    if not verdict.hops:
        return items_of(verdict)
    hops = [(name_of(hop), items_of(hop)) for hop in verdict.hops]
    joined: Items = {}
    for section in Section:
        joined[section], seen = [], []
        for item in (item for _, items in hops for item in items[section]):
            if item not in seen:
                seen.append(item)
                names = [name for name, items in hops if item in items[section]]
                label = f"{', '.join(names)}: " if len(names) < len(hops) else ""
                facts = {**item.facts, "hops": names}
                headline = item.headline and label + item.headline
                joined[section].append(
                    replace(item, summary=label + item.summary, headline=headline, facts=facts)
                )
    return joined
