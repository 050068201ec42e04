"""`qualify --rejudge DIR`: recomputes a stored verdict with other --accepted, --manifests or --fail-on.

Whichever of those options is left out keeps its stored value. No cluster starts, so other manifests are only
matched against the triggers of known defects. They get no dry run, and the stored refusals still count. The
page says so with the warning `other-manifests`, and the verdict can still be `go`.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from conformance.base.errors import UsageError
from conformance.output.folder import QUALIFICATION, default_folder, point_latest_at, taken
from conformance.qualify.accepted import read_accepted
from conformance.qualify.folder import conclude, read_qualification, remove_earlier_runs
from conformance.qualify.options import QualifyOptions
from conformance.results.defects_file import read_with_the_suites
from conformance.results.model import ExitCode
from conformance.workloads.matching import read_workloads


def rejudge(options: QualifyOptions, named: Path | None, say: Callable[[str], None]) -> ExitCode:
    assert options.rejudge
    # results/latest is about to point to another folder.
    folder, out = options.rejudge.resolve(), named or default_folder()
    # Read the folder first: if it is also --out, `taken` hides its verdict files.
    stored = read_qualification(folder)
    with taken(named, QUALIFICATION):
        if (options.manifests or options.fail_on) and stored.evidence.worded is not None:
            raise UsageError(
                f"{folder} has no stored evidence, so only --accepted can change its verdict. "
                "Leave --manifests and --fail-on out, or qualify again."
            )
        if options.manifests:
            workloads = stored.workloads.with_manifests_of(read_workloads(None, options.manifests))
            inputs = {**stored.evidence.inputs, "manifests": options.manifests.name}
            stored = replace(stored, workloads=workloads, evidence=replace(stored.evidence, inputs=inputs))
        if options.accepted:
            listed = stored.evidence.listed_ids or [each.id for each in read_with_the_suites(())]
            stored = replace(stored, accepted=read_accepted(options.accepted, listed))
        evidence = replace(
            stored.evidence,
            rejudged_from=stored.evidence.rejudged_from or str(folder),
            began=stored.evidence.began or stored.written,
            fail_on=options.fail_on or stored.evidence.fail_on,
        )
        if out.resolve() not in (folder.resolve(), Path(evidence.rejudged_from).resolve()):
            remove_earlier_runs(out)
        code = conclude(out, replace(stored, evidence=evidence), say)
        if not named:
            point_latest_at(out)
        return code
