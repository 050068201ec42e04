"""Reads the files and selects the cases that `qualify` needs, both for an upgrade and for a feature gate."""

from collections.abc import Sequence
from dataclasses import replace

from conformance.base.data import cluster_data
from conformance.base.errors import SetupError, UsageError
from conformance.base.gates import gate_name
from conformance.base.ids import is_match
from conformance.base.versions import Version
from conformance.cost.users_pods import workloads_like
from conformance.cost.workloads import CostWorkload, read_workloads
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
from conformance.verdict.evidence import (
    NOT_REACHED,
    Evidence,
    ListedDefect,
    Listing,
    NotRun,
    QualifyStep,
    Why,
)
from conformance.workloads.commonest import CommonPod
from conformance.workloads.matching import read_cluster_files
from conformance.workloads.reading import refusing_malformed
from conformance.workloads.triggers import paths_of, triggers_in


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
        self.cost_workloads = _cost_workloads(options, self.read.commonest)
        cases, _ = driver.collect((), replace(config, named_profiles=("core",)))
        self.cases = {case.id: case for case in cases}
        only = [f"--only={each}" for each in config.only]
        self.selection = ["--profile=core", *only, f"--repeat={config.repeat}"]

    @property
    def blank_cost(self) -> NotRun | None:
        """What the evidence says of the cost step before it has run. With --only, it has to be asked for."""
        options = self.options
        if options.steps:
            return NOT_REACHED if QualifyStep.COST in options.steps else None
        is_asked_for = options.cost_only or options.cost_workloads or not self.config.only
        return NOT_REACHED if is_asked_for else NotRun(Why.NOT_SELECTED)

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
        patches = list(map(Version.parse, self.later_patches(new)))
        return [
            _listed(id, list(names[id]), own, old, new, patches) for id, own in entries.items() if names[id]
        ]

    def later_patches(self, side: Side) -> tuple[str, ...]:
        """Return the later patch releases of the side's minor at which a listed defect begins or ends."""
        bounds = {
            bound for each in self.defects for span in each.affected for bound in (span.first, span.fixed)
        }
        own = {each.numbers for each in bounds if each and side.stands_for.whole_minor().covers(each)}
        return tuple(".".join(map(str, each)) for each in sorted(own) if each > side.stands_for.numbers)


def _cost_workloads(options: QualifyOptions, commonest: Sequence[CommonPod]) -> list[CostWorkload]:
    workloads = read_workloads(options.cost_workloads)
    if options.snapshot:
        with refusing_malformed(options.snapshot):
            workloads += workloads_like(commonest)
    names = [each.name for each in workloads]
    for pattern in options.cost_only:
        if not any(is_match(name, pattern) for name in names):
            raise UsageError(f"--cost-only {pattern} matches no workload. Choose from {', '.join(names)}.")
    patterns = options.cost_only or ["*"]
    return [each for each in workloads if any(is_match(each.name, pattern) for pattern in patterns)]


def _listed(
    id: str, cases: list[str], entries: Sequence[Defect], old: Side, new: Side, patches: Sequence[Version]
) -> ListedDefect:
    # A later patch release is taken to have the gates and controllers of the tested one.
    on_patches = {
        str(patch): _listing(entries, patch, new, old)
        for patch in patches
        if any(each.affects(patch) != each.affects(new.stands_for) for each in entries)
    }
    on_old, on_new = (_listing(entries, side.stands_for, side, old) for side in (old, new))
    return ListedDefect(id, cases, on_old, on_new, on_patches)


def _listing(entries: Sequence[Defect], release: Version, side: Side, old: Side) -> Listing | None:
    """Describe a defect by the worst of its entries that affect this release, if any does."""
    affecting = [each for each in entries if each.affects(release)]
    if not affecting:
        return None
    notes = [note_on(each, release, side.provider) for each in affecting]
    # Any one entry is enough to meet the defect, so only what all of them need can rule it out.
    triggers = [name for name in affecting[0].triggers if all(name in each.triggers for each in affecting)]
    of_every_pod = triggers_in(side.config.cluster.configuration.settings.scheduler, paths_of("defaults"))
    return Listing(
        min(notes, key=lambda note: (bool(note.features_off), note.rank)),
        affecting[0].earlier_id,
        tuple(name for name in triggers if name not in of_every_pod),
        is_race=any(each.intermittent for each in affecting),
        can_be_met=any(not note.features_off for note in notes),
        is_of_other_patch=not any(each.affects(side.version) for each in entries),
        needs_new_feature=all(any(map(old.provider.is_off, _gates_of_fields(each))) for each in affecting),
        lacks_settings=not _settings_lacked(side).isdisjoint(triggers),
    )


def _gates_of_fields(defect: Defect) -> list[str]:
    """Return the defect's gates that add a field or an API. The other gates act on existing workloads too."""
    of_triggers = {each.get("gate") for each in cluster_data("defect-terms")["triggers"].values()}
    return [
        each for each in defect.gates if gate_name(each) in {*of_triggers, *cluster_data("uses")["gates"]}
    ]


def _settings_lacked(side: Side) -> set[str]:
    """Return the triggers that the scheduler's configuration is known not to have."""
    cluster, paths = side.config.cluster, paths_of("settings")
    if cluster.scheduler_command or cluster.configuration.settings.names_scheduler_file:
        return set()
    return paths.keys() - set(triggers_in(cluster.configuration.settings.scheduler, paths))
