"""The known defects of a run: the suite's own and the user's."""

from collections.abc import Sequence
from dataclasses import replace

from conformance.base.data import KNOWN_DEFECTS
from conformance.base.errors import UsageError
from conformance.base.ids import split_point
from conformance.plugin.case import Case
from conformance.plugin.config import RunConfig
from conformance.plugin.defect_needs import with_needs
from conformance.plugin.selection import suggestion
from conformance.results.defects import Defect
from conformance.results.defects_file import read_defects


class ListedDefects:
    def __init__(self, run_config: RunConfig) -> None:
        self._users = read_defects(*run_config.defects_files)
        self._all = read_defects(*run_config.defects_files, KNOWN_DEFECTS)

    def of(self, case: Case) -> list[Defect]:
        """On any release."""
        listed = [with_needs(defect, case) for defect in self._all if case.matches(defect.scenario)]
        # A pattern covers many points, and a pass at one of them is no sign of a fix.
        return [replace(each, intermittent=True) for each in listed] if case.point else listed

    def remarks(self, cases: Sequence[Case], is_whole_suite: bool) -> list[str]:
        """What to say of the user's entries that match no case, which may be meant for other scenario files.

        In one of the suite's own areas, with all of it loaded, such an entry can only be a mistake.
        """
        areas = {case.id.partition(".")[0] for case in cases}
        remarks = []
        for defect in self._users:
            pattern, _ = split_point(defect.scenario)
            if not any(case.matches(pattern) for case in cases):
                hint = suggestion(pattern, cases)
                remarks.append(f"{defect.place}: {defect.scenario} matches no scenario of this run.{hint}")
                if is_whole_suite and defect.scenario.partition(".")[0] in areas:
                    raise UsageError(remarks[-1])
        return remarks
