"""Reads the files and selects the cases that `qualify` needs, both for an upgrade and for a feature gate."""

from collections.abc import Sequence
from dataclasses import replace

from conformance.base.errors import SetupError
from conformance.plugin.config import RunConfig
from conformance.plugin.listed import with_needs
from conformance.qualify.accepted import read_accepted
from conformance.qualify.options import QualifyOptions
from conformance.render.reasons import note_on
from conformance.results.defects import Defect
from conformance.results.defects_file import read_with_the_suites
from conformance.runner import driver
from conformance.runner.side import Side
from conformance.verdict.cases import core_pair
from conformance.verdict.evidence import Evidence, ListedDefect, Listing, NotRun, Why
from conformance.workloads.matching import read_cluster_files


class Inputs:
    """The user's input. The constructor reads every file, so a bad one is refused before any case runs."""

    def __init__(self, config: RunConfig, options: QualifyOptions) -> None:
        self.config, self.options = config, options
        entries = read_with_the_suites(config.defects_files)
        self.defects = [each for each in entries if not (each.is_deliberate or each.of_autoscaler)]
        self.listed_ids = tuple(sorted({id for each in self.defects for id in (each.id, each.scenario)}))
        self.accepted = read_accepted(options.accepted, self.listed_ids) if options.accepted else {}
        self.read = read_cluster_files(options.snapshot, options.manifests)
        self.workloads = self.read.workloads
        self.deliberate_changes = [each for each in entries if each.is_deliberate]
        cases, _ = driver.collect((), replace(config, named_profiles=("core",)))
        self.cases = {case.id: case for case in cases}
        only = [f"--only={each}" for each in config.only]
        self.selection = ["--profile=core", *only, f"--repeat={config.repeat}"]

    def listed_defects(self, evidence: Evidence, old: Side, new: Side) -> list[ListedDefect] | NotRun:
        """Return the known defects of the selected cases, given the gates that each control plane reports."""
        try:
            old.provider.read_gates_back()
            new.provider.read_gates_back()
        except SetupError as error:
            return NotRun(Why.ERROR, str(error))
        cases = {name: self.cases[each.id] for side in core_pair(evidence) for name, each in side.items()}
        cases = cases or self.cases
        entries: dict[str, list[Defect]] = {}
        names: dict[str, dict[str, None]] = {}
        for entry in self.defects:
            matching = [name for name, case in cases.items() if case.matches(entry.scenario)]
            example = cases[matching[0]] if matching else None
            entries.setdefault(entry.id, []).append(with_needs(entry, example))
            names.setdefault(entry.id, {}).update(dict.fromkeys(matching))
        return [
            ListedDefect(id, list(names[id]), _listing(own, old), _listing(own, new))
            for id, own in entries.items()
            if names[id]
        ]


def _listing(entries: Sequence[Defect], side: Side) -> Listing | None:
    """Describe a defect by its first known-defects entry that affects this release, if any does."""
    affecting = [each for each in entries if each.affects(side.stands_for)]
    if not affecting:
        return None
    notes = [note_on(each, side.stands_for, side.provider) for each in affecting]
    return Listing(
        notes[0],
        affecting[0].earlier_id,
        affecting[0].triggers,
        is_race=any(each.intermittent for each in affecting),
        can_be_met=any(not note.features_off for note in notes),
        is_of_other_patch=not any(each.affects(side.version) for each in entries),
    )
