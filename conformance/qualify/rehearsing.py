"""Runs `rehearse` on the user's snapshot, as a step of a qualification."""

from dataclasses import replace
from pathlib import Path

from conformance.base.options import to_arguments
from conformance.output.folder import REHEARSAL
from conformance.plugin.config import RunConfig
from conformance.qualify.searching import with_few_refusals
from conformance.rehearse.folder import read_rehearsal
from conformance.results.rehearsal import Rehearsal
from conformance.runner.commands import Commands
from conformance.runner.side import Side
from conformance.verdict.evidence import NotRun, Why


def rehearse(commands: Commands, old: Side, new: Side, snapshot: Path) -> Rehearsal | NotRun:
    if new.config.cluster.scheduler_command:
        return NotRun(Why.OWN_SCHEDULER)
    # `rehearse` takes its releases from --from and --to, and it fakes storage.
    cluster = replace(
        new.config.cluster,
        versions=(None,),
        bin_dir=None,
        named_storage=None,
        csi_bin_dir=None,
        csi_driver=None,
    )
    settings = to_arguments(RunConfig(cluster=cluster, settings_file=new.config.settings_file), joined=True)
    arguments = ["rehearse", f"--snapshot={snapshot}", f"--from={old.place}", f"--to={new.place}", *settings]
    file = commands.call("rehearsal", "Rehearsing on a copy of your cluster", arguments, REHEARSAL.index)
    if isinstance(file, NotRun):
        return file
    rehearsal = read_rehearsal(file.parent)
    if rehearsal.unfinished and commands.left_s <= 0:
        rehearsal = replace(rehearsal, error="The time ran out. Give more --minutes.")
    return replace(rehearsal, gaps=with_few_refusals(rehearsal.gaps), drains=[])
