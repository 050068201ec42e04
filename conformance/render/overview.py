"""The first screen of a qualification, which is for a manager: what was judged, the verdict, what to do."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from conformance.base.text import count_of, some_of
from conformance.render.findings import Item
from conformance.verdict.evidence import Section, Why
from conformance.verdict.findings import Decision, Recommendation, Unchecked, Verdict

MOST_WORDS = 200

_MOST_NAMED = 3
# The page adds a few words of its own: the verdict, two labels, and how many findings did not fit.
_OWN_WORDS = 12


class Headline(NamedTuple):
    """One line for the findings that say the same of different workloads."""

    text: str
    anchor: str
    """The HTML id of the first of those findings."""
    findings: int
    names_workloads: bool = False


def headlines(section: Section, items: Sequence[Item]) -> Iterator[Headline]:
    alike = defaultdict(list)
    for index, item in enumerate(items):
        alike[item.headline or item.summary].append(index)
    for text, indexes in alike.items():
        workloads = list(dict.fromkeys(name for each in indexes for name in items[each].workloads))
        if workloads:
            text += f" Affects {some_of(workloads, _MOST_NAMED)}."
        elif len(indexes) > 1:
            text = f"{text.removesuffix('.')} ({len(indexes)} findings)."
        yield Headline(text, f"{section}-{indexes[0]}", len(indexes), bool(workloads))


class Overview:
    def __init__(self, verdict: Verdict, items: Mapping[Section, Sequence[Item]]) -> None:
        self._verdict, self._evidence, self._items = verdict, verdict.evidence, items
        section = Section.BLOCKERS if items[Section.BLOCKERS] else Section.DOUBTS
        fixed = f"{self.question} {self.subject} {self.explanation} {self.next_step}"
        room = MOST_WORDS - _OWN_WORDS - len(fixed.split())
        self.reasons: list[Headline] = []
        """What blocks, or else what prevents a go verdict, as far as MOST_WORDS allows."""
        for line in headlines(section, items[section]):
            if len(line.text.split()) <= room:
                room -= len(line.text.split())
                self.reasons.append(line)
        if rest := len(items[section]) - sum(each.findings for each in self.reasons):
            self.reasons.append(Headline(f"The page's details have {rest} more.", f"{section}-0", rest))

    @property
    def question(self) -> str:
        evidence, cluster = self._evidence, self._verdict.workloads.cluster
        if evidence.gate:
            return f"Is {evidence.gate} ready{f' for {cluster}' if cluster else ''}?"
        return f"May we upgrade{f' {cluster}' if cluster else ''} from {evidence.old} to {evidence.new}?"

    @property
    def subject(self) -> str:
        """Say when the evidence was gathered, and from which of the user's files."""
        evidence, workloads = self._evidence, len(self._verdict.workloads)
        text = f"Compared {evidence.old} and {evidence.new}. Checked" if evidence.gate else "Checked"
        if evidence.began:
            day = datetime.fromisoformat(evidence.began)
            text += f" on {day.day} {day:%B %Y}"
        if workloads:
            text += f" for {count_of(workloads, 'workload')}"
        if evidence.inputs:
            text += ", with " + ", ".join(f"{kind} {name}" for kind, name in evidence.inputs.items())
        return f"{text}." if workloads or evidence.worded is not None else f"{text}. No workloads were given."

    @property
    def explanation(self) -> str:
        blockers, accepted, warnings = (
            len(self._items[each]) for each in (Section.BLOCKERS, Section.ACCEPTED, Section.WARNINGS)
        )
        if blockers:
            sentences = [f"{count_of(blockers, 'finding')} block{'s' if blockers == 1 else ''}."]
        elif self._verdict.answer == Decision.UNKNOWN:
            sentences = ["Nothing is known to block, but too little was checked."]
        else:
            sentences = ["Nothing blocks."]
        if accepted:
            sentences.append(f"You have accepted {count_of(accepted, 'finding')}.")
        if warnings:
            sentences.append(f"There {'is' if warnings == 1 else 'are'} {count_of(warnings, 'warning')}.")
        if self._verdict.workloads.has_later_manifests:
            sentences.append("These manifests had no dry run, so the new API server may refuse them.")
        later = (self._evidence.hops or [self._evidence])[-1].later_patches
        if later:
            sentences.append(f"The tested patch release is not the newest: the suite knows of {later[-1]}.")
        if self._evidence.only:
            sentences.append("This covers only the cases that --only selected.")
        if self._evidence.cost_only:
            sentences.append("This covers only the workloads that --cost-only selected.")
        if self._evidence.steps:
            sentences.append(f"This covers only these steps: {', '.join(self._evidence.steps)}.")
        return " ".join(sentences)

    @property
    def next_step(self) -> str:
        verdict, evidence = self._verdict, self._evidence
        if verdict.answer == Decision.NO_GO:
            if any(each.refusal for each in (evidence, *evidence.hops)):
                return "Correct your settings, and qualify again."
            if patches := [each.recommended for each in verdict.hops or [verdict] if each.recommended]:
                return _to_patch(patches, len(self._items[Section.BLOCKERS]))
            if evidence.gate:
                return "Leave the gate off, or accept each blocker with the file at the end of the page."
            return "Resolve each blocker, or accept it with the file at the end of the page."
        if verdict.answer == Decision.UNKNOWN:
            doubts = verdict.findings[Section.DOUBTS]
            causes = {each.why.cause for each in doubts if isinstance(each, Unchecked)}
            if causes & {Why.NO_TIME, Why.TOO_FEW_QUESTIONS}:
                return "Qualify again with more --minutes."
            return "Resolve what prevented each check, and qualify again."
        if evidence.only or evidence.cost_only or evidence.steps:
            return "Run the whole qualification before you decide."
        action = "turn the gate on" if evidence.gate else "upgrade"
        text = (
            f"Read the warnings, and then {action}."
            if self._items[Section.WARNINGS]
            else f"You may {action}."
        )
        if not (verdict.workloads.snapshot or evidence.gate or evidence.worded is not None):
            text += " To rehearse that on a copy of your cluster first, give --snapshot."
        return text


def _to_patch(patches: Sequence[Recommendation], blockers: int) -> str:
    """Recommend a patch release for each hop that has a better one."""
    fixed, brought = sum(len(each.fixes) for each in patches), sum(len(each.brings) for each in patches)
    text = f"Qualify {' and '.join(each.release for each in patches)} instead. "
    text += f"By the list of known defects, that removes {count_of(fixed, 'blocker')}"
    text += f" and adds {brought}." if brought else "."
    if blockers - fixed + brought:
        text += " Resolve the others, or accept them with the file at the end of the page."
    return text
