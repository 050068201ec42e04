"""Repeats suspects (cases that failed on only one of two releases) on both, to tell races from changes."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from conformance.base.text import count_of
from conformance.compare.failures import signature
from conformance.compare.races import ROUNDS, Confirmation, Repeats, Suspect, Tally
from conformance.results.model import CaseResult, Report
from conformance.runner.commands import Commands
from conformance.runner.side import Side

_AT_ONCE = 4


def repeat_suspects(
    commands: Commands, old: Side, new: Side, suspects: Sequence[Suspect]
) -> dict[str, Repeats]:
    """Repeat as many suspects as the deadline allows, and return the counts of their outcomes by name."""
    found: dict[str, Repeats] = {}
    for batch in _batches(suspects):
        for count in ROUNDS:
            on_new = _repeat(commands, new, [each.new_id for each in batch], count)
            on_old = on_new and _repeat(commands, old, [each.old_id for each in batch], count)
            if not (on_new and on_old):
                return found
            for each in batch:
                suspected, other = on_new[each.new_id], on_old[each.old_id]
                if each.is_on_old:
                    suspected, other = other, suspected
                first = Repeats(Tally(signatures=frozenset([signature(each.result)])))
                so_far = found.get(each.name, first)
                found[each.name] = Repeats(
                    so_far.suspected + Tally.of(suspected, each.failure),
                    so_far.other + Tally.of(other, each.failure),
                )
            batch = [each for each in batch if found[each.name].confirmation == Confirmation.OPEN]
            if not batch:
                break
    return found


def _repeat(commands: Commands, side: Side, ids: Sequence[str], count: int) -> dict[str, CaseResult]:
    arguments = [*side.arguments, f"--repeat={count}", *(f"--only={id}" for id in ids)]
    doing = f"Repeating {count_of(len(ids))} {count} times on {side.name}"
    report = commands.run(commands.numbered("repeat"), doing, arguments)
    return {case.id: case for case in report.scenarios} if isinstance(report, Report) else {}


def _batches(suspects: Sequence[Suspect]) -> Iterator[list[Suspect]]:
    """Split the suspects into batches. One of each kind of failure comes first, in case time runs out."""
    kinds: dict[str, list[Suspect]] = {}
    for each in suspects:
        kinds.setdefault(signature(each.result), []).append(each)
    ordered = [each for turn in zip_longest(*kinds.values()) for each in turn if each]
    return (ordered[at : at + _AT_ONCE] for at in range(0, len(ordered), _AT_ONCE))
