"""`qualify --rejudge DIR`: recomputes a stored verdict with other --accepted, --manifests or --fail-on."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from conformance.base.errors import UsageError
from conformance.output.folder import QUALIFICATION, remove_parts, taken
from conformance.qualify.accepted import read_accepted
from conformance.qualify.folder import QUALIFICATION_PARTS, conclude, read_qualification
from conformance.qualify.options import QualifyOptions
from conformance.results.defects_file import read_with_the_suites
from conformance.results.model import ExitCode
from conformance.workloads.matching import read_workloads


def rejudge(options: QualifyOptions, out: Path, say: Callable[[str], None]) -> ExitCode:
    folder = options.rejudge
    assert folder
    # Read the folder first: if it is also --out, `taken` hides its verdict files.
    stored = read_qualification(folder)
    with taken(out, QUALIFICATION):
        if (options.manifests or options.fail_on) and stored.evidence.worded is not None:
            raise UsageError(
                f"{folder} has no stored evidence, so only --accepted can change its verdict. "
                "Leave --manifests and --fail-on out, or qualify again."
            )
        if options.manifests:
            workloads = stored.workloads.with_manifests_of(read_workloads(None, options.manifests))
            stored = replace(stored, workloads=workloads)
        if options.accepted:
            listed = stored.evidence.listed_ids or [each.id for each in read_with_the_suites(())]
            stored = replace(stored, accepted=read_accepted(options.accepted, listed))
        evidence = replace(stored.evidence, rejudged_from=stored.evidence.rejudged_from or str(folder))
        evidence = replace(evidence, fail_on=options.fail_on or evidence.fail_on)
        if out.resolve() not in (folder.resolve(), Path(evidence.rejudged_from).resolve()):
            remove_parts(out, QUALIFICATION_PARTS)
        return conclude(out, replace(stored, evidence=evidence), say)
