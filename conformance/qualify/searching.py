"""What `explore` finds between the two sides: in random worlds, and in the user's own."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from conformance.base.options import to_arguments
from conformance.base.text import count_of
from conformance.explore.options import DIFFERS
from conformance.qualify.builds import Build
from conformance.qualify.commands import Commands, NotRun
from conformance.qualify.model import Item, Qualification
from conformance.workloads.gaps import Cause, Gap

_LEAST_QUESTIONS = 300
_SHARE_OF_TIME, _LEAST_S, _MOST_S = 0.3, 20, 600
_SEARCH = "search"


def search(commands: Commands, old: Build, new: Build, found: Qualification) -> None:
    seconds = min(
        max(commands.left_s * _SHARE_OF_TIME, _LEAST_S), _LEAST_S if found.is_selection else _MOST_S
    )
    arguments = _comparing(old, new)
    result = commands.explore(_SEARCH, "Searching for differences", [*arguments, f"--seconds={seconds:.0f}"])
    for each in result["findings"]:
        replay = commands.out / _SEARCH / each["replay"]
        command = shlex.join(["conformance", "explore", f"--replay={replay}", *arguments])
        item = Item(each["id"], each["summary"], " ".join(each["steps"]), "".join(each["upstream"]), command)
        if each["known"]:
            summary = f"Seen in the search, and explained by {each['known_as']}: {each['summary']}"
            found.changes.append(replace(item, summary=summary, detail="", command="", is_minor=True))
            continue
        item = replace(item, summary=f"Nothing explains this: {item.summary}", can_be_accepted=True)
        is_old = each["kind"] != DIFFERS and _shows_on(commands, old, each, replay)
        {True: found.remaining_defects, False: found.blockers, None: found.doubts}[is_old].append(item)
    questions, differences = result["questions"], count_of(len(result["findings"]), "difference")
    if questions:
        summary = f"Both schedulers were asked {questions:,} questions: {differences}."
        found.checked.append(Item(_SEARCH, summary))
    if not result["complete"]:
        raise NotRun(f"It was cut short. See {_SEARCH}.log, or give more --minutes.")
    if questions < _LEAST_QUESTIONS:
        raise NotRun(f"It needs at least {_LEAST_QUESTIONS} questions. Give more --minutes.")
    if result["seen_once"]:
        summary = f"{count_of(len(result['seen_once']), 'symptom')} in the search did not come again."
        found.not_checked.append(Item("seen-once", summary, " ".join(result["seen_once"][:3])))


def ask_about_snapshot(commands: Commands, old: Build, new: Build, file: Path, found: Qualification) -> None:
    arguments = [*_comparing(old, new), f"--snapshot={file}"]
    result = commands.explore("snapshot", "Asking where your workloads may go", arguments)
    if not result["complete"]:
        raise NotRun("It did not finish. See snapshot.log.")
    for each in result["workloads"]:
        name, before, after = each["name"], set(each["before"]), set(each["after"])
        facts = {"before": each["before"], "after": each["after"]}
        if after:
            summary = f"{name} loses {count_of(len(before - after), 'node')} and gains {len(after - before)}."
            found.changes.append(Item(name, summary, facts=facts))
        else:
            summary = f"{name} would fit nowhere. Today it has {count_of(len(before), 'node')}."
            found.blockers.append(Item(name, summary, facts=facts))
    _note_gaps(
        [Gap(Cause(each["cause"]), each["subject"], each["summary"]) for each in result["gaps"]], found
    )
    compared = f"{result['compared']} of your {count_of(result['questions'], 'workload')}"
    summary = f"{compared} could be compared: {len(result['workloads'])} may go elsewhere."
    found.checked.append(Item("snapshot", summary))


def _note_gaps(gaps: Sequence[Gap], found: Qualification) -> None:
    """The gaps of the file itself are among the doubts already, since `qualify` has read it too."""
    for gap in gaps:
        if gap.cause == Cause.DEVICES:
            found.not_checked.append(Item("snapshot", gap.summary, is_minor=True))
        elif gap.cause == Cause.FITS_NOWHERE:
            detail = "So nothing is known about where it may go after the upgrade."
            id = f"snapshot.{gap.cause}:{gap.subject}"
            found.doubts.append(Item(id, gap.summary, detail, can_be_accepted=True))
    if refusals := [each.summary for each in gaps if each.cause == Cause.REFUSED]:
        summary = "Some of the snapshot was refused, so answers may be wrong."
        found.doubts.append(Item("snapshot.refused", summary, " ".join(refusals[:3]), can_be_accepted=True))


def _shows_on(commands: Commands, old: Build, finding: Mapping[str, Any], replay: Path) -> bool | None:
    """None if that is open: a race can stay away by chance."""
    arguments = [*_comparing(old, old), f"--replay={replay}"]
    try:
        result = commands.explore(f"replay-{finding['id']}", f"Replaying a finding on {old.name}", arguments)
    except NotRun:
        return None
    if any(finding["id"].startswith(each["id"]) for each in result["findings"]):
        return True
    return False if finding["shown"] == finding["replays"] else None


def _for_explore(build: Build) -> list[str]:
    """It always fakes the storage."""
    cluster = replace(build.config.cluster, named_storage=None, csi_bin_dir=None, csi_driver=None)
    return to_arguments(replace(build.config, cluster=cluster, case_timeout_s=None), joined=True)


def _comparing(old: Build, new: Build) -> list[str]:
    return [*_for_explore(new), f"--against={old.place}"]
