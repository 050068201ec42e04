"""Shows the progress of a run in the terminal, and its verdict at the end."""

import os
from datetime import timedelta
from pathlib import Path
from textwrap import indent

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
from rich.text import Text

from conformance.base.text import count_of, printable
from conformance.base.timeouts import KEPT_HOURS
from conformance.render import advice
from conformance.render.reasons import explanation
from conformance.render.tables import Table, case_name, tables
from conformance.results.model import RED, CaseResult, ExitCode, Outcome, Report

_STYLES = {
    **dict.fromkeys(("success", Outcome.PASSED, Outcome.FIXED), "green"),
    **dict.fromkeys(("partial", Outcome.SKIPPED, Outcome.KNOWN_DEFECT), "yellow"),
    **dict.fromkeys(("failure", *RED), "bold red"),
}
_LOG_EVERY_S = 30
_MOST_DEFECTS = 5


class Terminal:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._bar = Progress(
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
            console=console,
            refresh_per_second=2,
            # Scheduling slows down as volumes pile up, so only the last seconds predict the rest.
            speed_estimate_period=20,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._done = self._total = 0
        self._in_matrix = False
        self._task = TaskID(0)
        self._running: dict[str, TaskID] = {}

    def say(self, *parts: str | tuple[str, str]) -> None:
        styled = ((part, "") if isinstance(part, str) else part for part in parts)
        line = Text.assemble(*((printable(text), style) for text, style in styled))
        self._console.print(line, soft_wrap=True)

    def begin(self, report: Report) -> None:
        self._total, self._in_matrix = len(report.scenarios), len(report.versions) > 1
        what = count_of(self._total)
        if self._done:
            what, self._done = f"up to {what} with a fault", 0
            self._bar.remove_task(self._task)
        self.say(f"Running {what} on Kubernetes {report.release_name}")
        self._task = self._bar.add_task("", total=self._total)
        if self._console.is_terminal:
            self._bar.start()

    def progress(self, case_id: str, done: int, total: int) -> None:
        now = self._bar.get_time()
        if case_id not in self._running:
            self._running[case_id] = self._bar.add_task("", completed=done, said_at=now)
        self._bar.update(self._running[case_id], completed=done, total=total)
        task = next(each for each in self._bar.tasks if each.id == self._running[case_id])
        left = "unknown time" if task.time_remaining is None else timedelta(seconds=task.time_remaining)
        pace = f"{task.speed or 0:.1f} pods/s, {left} left"
        self._bar.update(task.id, description=f"{pace}: {case_id}")
        if not self._console.is_terminal and now - task.fields["said_at"] >= _LOG_EVERY_S:
            self._bar.update(task.id, said_at=now)
            self.say(f"{case_id}: {done}/{total} bound, {pace}")

    def step(self, case_id: str, text: str) -> None:
        self.say((f"  {case_id}: {text}", "dim"))

    def advance(self, case: CaseResult) -> None:
        if case.id in self._running:
            self._bar.remove_task(self._running.pop(case.id))
        self._done += 1
        self._bar.advance(self._task)
        if case.had_no_time:
            return
        self.say(
            (f"[{self._done:{len(str(self._total))}}/{self._total}] ", "dim"),
            (f"{case.outcome:12}", _STYLES[case.outcome]),
            f" {self._name(case)} ",
            (case.headline if case.outcome == Outcome.SKIPPED else f"{case.duration_s:.1f} s", "dim"),
        )

    def close(self) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def verdict(self, report: Report, folder: Path, seconds: float | None) -> None:
        self._in_matrix = len(report.versions) > 1
        shown = Path(os.path.relpath(folder)) if folder.is_relative_to(Path.cwd()) else folder
        self._defects(report)
        if fixed := [case for case in report.scenarios if case.outcome == Outcome.FIXED]:
            self.say("\n", (Outcome.FIXED, _STYLES[Outcome.FIXED]), f" in {count_of(len(fixed))}:")
            for case in fixed:
                self.say(f"  {self._name(case)}: ", (case.headline, "dim"))
        for table in tables(report):
            self._table(table)
        # Failures come last, nearest to the verdict.
        for case, *others in advice.by_reason(report, *reversed(RED)):
            # The verdict counts the cases that never ran, so they need no entry of their own.
            if case.runs or not case.is_unfinished:
                more = f" and {count_of(len(others))} more, for the same reason" if others else ""
                self.say("\n", (case.outcome, _STYLES[case.outcome]), " ", (self._name(case), "bold"), more)
                self.say(indent(explanation(case, shown), "  "))
        if kept := [case for case in report.scenarios if case.kubectl]:
            for case in kept:
                self.say(f"\nThe cluster of {self._name(case)} is still running:\n  {case.kubectl}")
            self.say(f"Kept clusters end after {KEPT_HOURS} hours, or with: conformance clean --kept")
        result, took = report.result, "" if seconds is None else f" in {seconds:.0f} s"
        style = _STYLES["success" if advice.is_as_expected(report) else result]
        self.say("\nVerdict: ", (result, style), f". {report.tally}{took}.")
        if report.exit_code == ExitCode.OK and result != "success":
            self.say((advice.good_news(report), style))
        for line in (*advice.caveats(report), *advice.faked(report)):
            self.say(line)
        self.say(f"Report: {shown / 'report.html'}")

    def _table(self, table: Table) -> None:
        self.say("\n", (table.title, "bold"), f": {table.note}")
        if table.lines:
            lines = [table.head, *table.lines]
            first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
            for name, *cells in lines:
                self.say("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]))

    def _defects(self, report: Report) -> None:
        if not (defects := advice.by_defect(report)):
            return
        worst = f"; the worst {_MOST_DEFECTS} of {len(defects)} defects" if defects[_MOST_DEFECTS:] else ""
        count = count_of(report.counts[Outcome.KNOWN_DEFECT])
        self.say("\n", (Outcome.KNOWN_DEFECT, _STYLES[Outcome.KNOWN_DEFECT]), f" in {count}{worst}:")
        for defect, (case, *_) in defects[:_MOST_DEFECTS]:
            off = defect.features_off
            mark = f"needs {off[0]}, which is off" if off else defect.severity
            self.say(f"  {self._name(case)} ({mark}): ", (case.headline, "dim"))

    def _name(self, case: CaseResult) -> str:
        return case_name(case.id, case.version, self._in_matrix)
