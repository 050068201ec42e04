"""Splits an upgrade over several minors into hops of one minor, which is all that Kubernetes supports.

Each hop is judged as if the user already used the features of its old release. The core profile runs once on
each release, since the new side of one hop is the old side of the next. To go through another patch than the
newest, the user qualifies the hops one by one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from conformance.base.errors import UsageError
from conformance.base.versions import Version, minors_between
from conformance.binaries.cache import Say
from conformance.binaries.choosing import stand_in_for
from conformance.binaries.source import NotOffered
from conformance.plugin.config import RunConfig
from conformance.providers.options import Place
from conformance.qualify.inputs import Inputs
from conformance.qualify.upgrade import UpgradeCheck
from conformance.runner.commands import Commands
from conformance.runner.side import Side, without_settings
from conformance.verdict.evidence import HOP, Evidence, QualifyStep

_AFTER_PREFLIGHT = [step for step in QualifyStep if step != QualifyStep.PREFLIGHT]


def route(inputs: Inputs, say: Say) -> list[Side]:
    """Fetch --from, the newest patch of each minor on the way, and --to. They have no user settings yet."""
    config, options = inputs.config, inputs.options
    assert options.new
    if options.old:
        old = _side(config, options.old, "--from", say)
    else:
        asked = _version_in(options.snapshot, inputs.read.version, say)
        release = release_for_snapshot(asked, config.cluster.named_source, say)
        old = _side(config, release, "--from", say).named_as(asked)
    new = _side(config, options.new, "--to", say)
    between = minors_between(old.version, new.version)
    try:
        return [old, *(_side(config, minor, "--to", say) for minor in between), new]
    except UsageError as error:
        minors = ", ".join(map(str, between))
        raise UsageError(f"The way from {old.name} to {new.name} leads through {minors}. {error}") from None


def _side(config: RunConfig, place: Place, option: str, say: Say) -> Side:
    return Side.of(without_settings(config, place, option, say), say).named_as(place)


def release_for_snapshot(version: Version, source: str | None, say: Say) -> Version:
    """Return that release, or else its nearest patch. The user has not asked for a build, so none starts."""
    try:
        return stand_in_for(version, source, say, may_build=False)
    except NotOffered as error:
        raise UsageError(f"{error} To build {version} with Go, name it in --from.") from None


def _version_in(snapshot: Path | None, text: str, say: Say) -> Version:
    if not text:
        raise UsageError(
            f"{snapshot} does not record its cluster's version, as a file of `conformance snapshot` does. "
            "Name that version in --from."
        )
    try:
        version = Version.parse(text)
    except UsageError:
        raise UsageError(
            f"The version in {snapshot}, {text!r}, cannot be read. Name one in --from."
        ) from None
    say(f"--from is {version}, the version in {snapshot}.")
    return version


class HopsCheck:
    """Checks each hop as an upgrade of its own, in the folders hop-1, hop-2 and so on."""

    def __init__(self, inputs: Inputs, sides: Sequence[Side], say: Say) -> None:
        self._checks: list[UpgradeCheck] = []
        for old, new in pairwise(sides):
            baseline = None if self._checks else inputs.options.baseline
            self._checks.append(UpgradeCheck(inputs, old, new, baseline, say))
            # A release that refuses the user's settings cannot be the old side of another hop.
            if self._checks[-1].blank.refusal:
                break
        hops = [check.blank for check in self._checks]
        self.blank = Evidence(sides[0].name, sides[-1].name, steps=inputs.options.steps, hops=hops)

    def steps(self, commands: Commands, evidence: Evidence) -> Iterator[Evidence]:
        """Run every hop's preflight first. Then give each hop an equal share of the time that is left."""
        hops = list(evidence.hops)
        for steps in ([QualifyStep.PREFLIGHT], _AFTER_PREFLIGHT):
            for index, check in enumerate(self._checks):
                if index == len(hops):
                    break
                hop, share = hops[index], 1.0
                if steps == _AFTER_PREFLIGHT:
                    share /= 1 + sum(not later.refusal for later in hops[index + 1 :])
                    hop = replace(hop, before=hops[index - 1].after) if index else hop
                if any(map(hop.asks_for, steps)):
                    commands.say(f"Hop {index + 1} of {len(hops)}: {hop.old} to {hop.new}")
                for so_far in check.steps(commands.part(f"{HOP}{index + 1}", share), hop, steps):
                    hops[index] = so_far
                    if so_far.refusal:
                        del hops[index + 1 :]
                    yield replace(evidence, hops=list(hops))
