"""Renders the result of `rehearse` as rehearsal.json and .html, and for the terminal."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, NamedTuple

from conformance.base.text import count_of, one_line, some_of
from conformance.render import rehearsal_findings
from conformance.render.drain_picture import DrainPicture
from conformance.render.html import rendered
from conformance.render.rehearsal_findings import advice_of, remedy_of, summary_of
from conformance.results.model import ExitCode
from conformance.results.rehearsal import Harm, Rehearsal, RehearsalStep

SCHEMA = 1

_MOST_FINDINGS, _MOST_GAPS = 18, 6
_ALWAYS_FAKED = ("nodes", "kubelets", "attacher", "provisioner")
_STEPS = {
    RehearsalStep.CONTROL_PLANE: "Control plane",
    RehearsalStep.DRAIN: "Drain",
    RehearsalStep.ROLLOUT: "Rollout",
    RehearsalStep.ZONE_LOSS: "Zone loss",
}


class Omission(NamedTuple):
    """One item of `not_checked`."""

    id: str
    summary: str
    decides: bool


class RehearsalPage:
    def __init__(self, rehearsal: Rehearsal, written: str) -> None:
        self.rehearsal, self.written = rehearsal, written
        # A pod that is only Pending for a while matters least, and there may be hundreds of them.
        self.findings = sorted(
            rehearsal.findings,
            key=lambda each: (not each.blocks, each.kind == Harm.PENDING, list(_STEPS).index(each.step)),
        )
        self.blocking = sum(each.blocks for each in self.findings)
        self.not_checked = sorted(self._omissions(), key=lambda each: not each.decides)

    @property
    def exit_code(self) -> ExitCode:
        if self.blocking:
            return ExitCode.FAILED
        return ExitCode.SETUP if any(each.decides for each in self.not_checked) else ExitCode.OK

    @property
    def answer(self) -> str:
        if self.blocking:
            return count_of(self.blocking, "blocking finding")
        if self.exit_code == ExitCode.OK:
            return "Nothing blocks"
        return "Unknown: too little was checked"

    @property
    def subject(self) -> str:
        each = self.rehearsal
        releases = f"from {each.old} to {each.new}" if each.old else f"on {each.new}"
        size = f"{count_of(each.nodes, 'node')}, {count_of(each.pods, 'pod')}"
        return f"Rehearsal of {each.snapshot} ({size}) {releases}"

    @property
    def tally(self) -> str:
        warnings = count_of(len(self.findings) - self.blocking, "warning")
        finished = ", ".join(each.step for each in self.rehearsal.finished) or "none"
        return f"{warnings}. Steps that finished: {finished}."

    @property
    def plan(self) -> str:
        plan = self.rehearsal.plan
        drainer = "Your --drain-command" if plan.command else "The rehearsal"
        surge = count_of(plan.surge, "surge node") if plan.surge else "no surge node"
        fate = "uncordoned" if plan.in_place else "replaced"
        unavailable = f"at most {count_of(plan.max_unavailable, 'node')} unavailable"
        return f"{drainer} drained with {surge} and {unavailable}. Each drained node was {fate}."

    @property
    def faked(self) -> str:
        text = "The control plane was real. The nodes, kubelets, volume attacher and provisioner were fake."
        if names := self.rehearsal.faked:
            text += f" So was the controller of {some_of(names)}: each deleted pod came back as it was."
        return text

    def as_json(self) -> dict[str, Any]:
        """Return the content of rehearsal.json.

        - `schema`, `written`: 1, and when the file was written.
        - `not_checked`: Each item has an `id`, a `summary` and `decides`. If that is true, the exit code is
          not 0.
        - `always_faked`: The parts that are fake in every rehearsal.
        """
        fields = asdict(self.rehearsal)
        findings = [
            {
                "id": each.id,
                "summary": summary_of(each),
                "advice": advice_of(each, self.rehearsal),
                "blocks": each.blocks,
                **asdict(each),
            }
            for each in self.rehearsal.findings
        ]
        return {
            "schema": SCHEMA,
            "written": self.written,
            **fields,
            "findings": findings,
            "not_checked": [each._asdict() for each in self.not_checked],
            "always_faked": _ALWAYS_FAKED,
        }

    def as_html(self) -> str:
        rows = defaultdict(list)
        for number, finding in enumerate(self.findings):
            rows[finding.workload].append((number, finding))
        return rendered(
            "rehearsal.html.j2",
            page=self,
            rehearsal=self.rehearsal,
            tone={ExitCode.OK: "success", ExitCode.FAILED: "failure"}.get(self.exit_code, "partial"),
            picture=DrainPicture(self.rehearsal.drains) if self.rehearsal.drains else None,
            rows=rows,
            steps={step: title for step, title in _STEPS.items() if step in self.rehearsal.asked},
            words=rehearsal_findings,
        )

    def as_lines(self) -> Iterator[str]:
        by_harm = defaultdict(list)
        for each in self.findings:
            by_harm[each.step, each.kind, each.workload, each.hindrance].append(each)
        groups = list(by_harm.values())
        for each, *others in groups[:_MOST_FINDINGS]:
            new = f" This is new in {self.rehearsal.new}." if each.is_new else ""
            losses = some_of([other.lost.partition("=")[2] for other in others])
            also = f" The same holds for {losses}." if losses else ""
            words = f"{summary_of(each)}{also} {remedy_of(each, self.rehearsal)}{new}"
            yield one_line(f"{'Blocks' if each.blocks else 'Warning'}: {words}")
        if rest := [each for group in groups[_MOST_FINDINGS:] for each in group]:
            yield f"The page has {len(rest)} more, of which {sum(each.blocks for each in rest)} block."
        yield from (one_line(f"Not checked: {each.summary}") for each in self.not_checked[:_MOST_GAPS])
        if more := len(self.not_checked[_MOST_GAPS:]):
            yield f"Not checked: the page has {more} more."
        yield one_line(self.faked)
        yield one_line(f"{self.subject}. {self.answer}. {self.tally}")

    def _omissions(self) -> Iterator[Omission]:
        if error := self.rehearsal.error:
            yield Omission("rehearsal.error", f"The rehearsal ended early. {error}", True)
        for step in self.rehearsal.unfinished:
            yield Omission(f"rehearsal.unfinished:{step}", f"The {step} step has not finished.", True)
        yield from (Omission(each.id, each.summary, each.decides) for each in self.rehearsal.gaps)
