"""Renders the result of `qualify` as qualification.json, .html and .md, and for the terminal."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import quote

from conformance.base.components import KUBE_COMPONENTS
from conformance.base.text import one_line
from conformance.render import coverage
from conformance.render.costs import CostChart, cost_charts, costs_as_json
from conformance.render.findings import Item, item_of
from conformance.render.hops import Items, hops_as_json, items_by_hop, name_of
from conformance.render.html import rendered
from conformance.render.markdown import block, code, escaped, links
from conformance.render.overview import Headline, Overview, headlines
from conformance.results.cost import CostResult
from conformance.results.rehearsal import Rehearsal
from conformance.verdict.evidence import HOP, Evidence, Section
from conformance.verdict.findings import Verdict

SCHEMA = 1

_MOST_WARNINGS, _MOST_IN_TERMINAL, _MOST_IN_MARKDOWN = 12, 8, 200
_FAKED = "The control plane was real. Nodes were fake, and so was storage unless you named a driver."
_FAKED_ON_KIND = (
    "The scenarios and the upgrade ran on kind, on real kubelets wherever a case allows it. The other steps "
    "ran on a local control plane, with fake nodes and storage."
)
_TO_ACCEPT = (
    "Save this as accepted.yaml. Remove what you do not accept, and give your reasons. Then run "
    "conformance qualify --rejudge DIR --accepted accepted.yaml, where DIR is this page's folder."
)
# New defects have no part of their own, since each is a blocker, accepted or a warning.
_TITLES = {
    Section.BLOCKERS: "What blocks",
    Section.DOUBTS: "What prevents a go verdict",
    Section.WARNINGS: "Every warning",
    Section.ACCEPTED: "Accepted",
    Section.LOST_CURES: "Workarounds that the new side removes",
    Section.CHANGES: "Changed behaviour",
    Section.GATES: "Feature gates of scheduling, storage and your settings",
    Section.REMAINING_DEFECTS: "Defects that both sides have, worst first",
    Section.FIXED_DEFECTS: "Fixed defects",
    Section.DORMANT_DEFECTS: "Defects that need a gate or a controller that is off",
    Section.CHECKED: "What was checked",
    Section.NOT_CHECKED: "Not checked",
}


class Part(NamedTuple):
    """One folded list of the page."""

    section: Section
    heading: str
    items: list[Item]


class Page:
    def __init__(self, verdict: Verdict, written: str, runs: str = ".") -> None:
        """`runs` is the path from the page to the folders of the runs, which --rejudge does not copy."""
        self._runs = runs
        self.verdict, self.evidence, self.written = verdict, verdict.evidence, written
        self.items = items_by_hop(verdict, _items_of)
        self.overview = Overview(verdict, self.items)

    @property
    def warnings(self) -> list[Headline]:
        lines = list(headlines(Section.WARNINGS, self.items[Section.WARNINGS]))
        lines.sort(key=lambda each: not each.names_workloads)
        if not (rest := lines[_MOST_WARNINGS:]):
            return lines
        more = sum(each.findings for each in rest)
        return [
            *lines[:_MOST_WARNINGS],
            Headline(f"The page's details have {more} more.", rest[0].anchor, more),
        ]

    @property
    def footer(self) -> str:
        text = (
            f"{self._faked} The checks took {self.evidence.seconds / 60:.1f} minutes. Written {self.written}."
        )
        if folder := self.evidence.rejudged_from:
            return f"{text} Nothing was run again: the evidence and each run's report are in {folder}."
        return f"{text} Each run's own report is in a folder beside this page."

    def rehearsals(self) -> Iterator[tuple[str, str]]:
        """Yield the text and the address of a link to each rehearsal's page."""
        hops = {f"{HOP}{number}/": each for number, each in enumerate(self.evidence.hops, 1)}
        for folder, each in (hops or {"": self.evidence}).items():
            if isinstance(each.rehearsal, Rehearsal):
                address = quote(f"{self._runs}/{folder}rehearsal/rehearsal.html", errors="surrogateescape")
                yield f"The rehearsal from {each.old} to {each.new}", address

    def cost_charts(self) -> Iterator[tuple[Evidence, list[CostChart]]]:
        for each in self.evidence.hops or [self.evidence]:
            if isinstance(each.cost, CostResult) and each.cost.series:
                yield each, list(cost_charts(each.cost))

    @property
    def accepted_file(self) -> str:
        """Return an --accepted file with all that may be accepted, and all that is. It is "" if none may."""
        open_items = (*self.items[Section.BLOCKERS], *self.items[Section.DOUBTS])
        if not (wanted := {each.id: each for each in open_items if each.can_be_accepted}):
            return ""
        lines = ["schema: 1", "accepted:"]
        for id, reason in self.verdict.reasons.items():
            lines += [f"  - id: {_quoted(id)}", f"    reason: {_quoted(reason)}"]
        for id, item in wanted.items():
            lines += [f"  # {one_line(item.summary)}", f"  - id: {_quoted(id)}"]
            lines.append('    reason: "No reason was given."')
        return "\n".join(lines)

    def parts(self) -> Iterator[Part]:
        for section, title in _TITLES.items():
            # Only a stored qualification without evidence has lost workarounds that are not warnings too.
            if section == Section.LOST_CURES and self.evidence.worded is None:
                continue
            if items := [each for each in self.items[section] if not each.is_only_in_json]:
                yield Part(section, f"{title} ({len(items)})", items)

    def as_json(self) -> dict[str, Any]:
        """Return the content of qualification.json.

        This is the answer of `conformance qualify`. The files qualification-evidence.json and cost/cost.json
        beside it are not for scripts. `--rejudge` reads the first, which has the results of the cases, the
        defects as they were listed, and the names, files and triggers of the user's workloads. It has none of
        their fields, unless the API server quoted one in a refusal.

        - `schema`, `seconds`, `written`: 1, the time that the checks took, and when the file was written.
        - `verdict`: `go`, `no-go` or `unknown`. It is `unknown` until the command ends.
        - `from`, `to`, `gate`: The two sides in words, and the gate in --gate or null.
        - `recommended`: The later patch release of the new minor that has the fewest blockers, or null if
          none has fewer than the tested one. It is chosen from the known-defects files, and was not run.
        - `hops`: For an upgrade over several minors, the `id`, `from`, `to` and `verdict` of each hop.
        - `cluster`: The kubeconfig context that the snapshot records, or null.
        - `inputs`: The names of the `snapshot`, `manifests`, `cluster-config` and `scheduler-config` files.
        - `next_step`: What to do next, in words.
        - `blockers`, `accepted`: What blocks, and what would block without --accepted.
        - `warnings`: What deserves attention and does not block.
        - `new_defects`, `fixed_defects`, `remaining_defects`: The known defects of only the new side, of only
          the old side, and of both.
        - `dormant_defects`: The known defects that need a gate or a controller that is off.
        - `changes`: Changed behaviour.
        - `lost_cures`: The gate settings that avoid a defect and that the new side refuses.
        - `gates`: Every feature gate that changed, including those that the page leaves out. The removal of a
          gate that was already locked is not noticed.
        - `costs`: Every figure of the cost step, for each pod. It has the `workload`, `component` and
          `metric`, the values `before` and `after`, whether it has `regressed`, and the number of `rounds`.
          Its `ratio` or `difference` has a `value`, and a 95 % interval from `low` to `high`. So has its
          `growth`, which compares the workload's full size with a quarter of it and may be null.
        - `checked`, `not_checked`: What was and was not checked.
        """
        lists = {section.value: list(map(_as_json, items)) for section, items in self.items.items()}
        doubts = [{**each, "decides": True} for each in lists.pop(Section.DOUBTS)]
        return {
            "schema": SCHEMA,
            "verdict": self.verdict.answer.value,
            "from": self.evidence.old,
            "to": self.evidence.new,
            "gate": self.evidence.gate,
            "recommended": self.verdict.recommended and self.verdict.recommended.release,
            "hops": hops_as_json(self.verdict),
            "seconds": round(self.evidence.seconds),
            "written": self.written,
            "cluster": self.verdict.workloads.cluster,
            "inputs": self.evidence.inputs,
            "next_step": self.overview.next_step,
            **lists,
            "costs": self._costs_as_json(),
            "not_checked": [*doubts, *lists[Section.NOT_CHECKED]],
        }

    def _costs_as_json(self) -> list[dict[str, Any]]:
        hops = self.verdict.hops
        of_hops = [{**each, "hops": [name_of(hop)]} for hop in hops for each in costs_as_json(hop.evidence)]
        return of_hops or costs_as_json(self.evidence)

    def as_html(self) -> str:
        values = {"overview": self.overview, "to_accept": _TO_ACCEPT, "components": KUBE_COMPONENTS}
        return rendered("qualification.html.j2", page=self, **values)

    def as_markdown(self) -> str:
        overview = self.overview
        blocks = [f"# {escaped(overview.question)} {self.verdict.answer}", escaped(overview.subject)]
        blocks += [escaped(overview.explanation), _list_of(overview.reasons)]
        blocks.append(f"**Next step:** {escaped(overview.next_step)}")
        if warnings := self.warnings:
            blocks += ["## Warnings", _list_of(warnings)]
        blocks.append("## Details")
        for part in self.parts():
            bullets = list(map(_bullet, part.items[:_MOST_IN_MARKDOWN]))
            if more := len(part.items[_MOST_IN_MARKDOWN:]):
                bullets.append(f"- The HTML page has {more} more.")
            blocks += [f"<details><summary>{part.heading}</summary>", "\n".join(bullets), "</details>"]
        if file := self.accepted_file:
            blocks += ["<details><summary>An accepted file to paste</summary>", _TO_ACCEPT, block(file)]
            blocks.append("</details>")
        return "\n\n".join(filter(None, [*blocks, escaped(self.footer)])) + "\n"

    def as_lines(self) -> Iterator[str]:
        """Yield the lines for the terminal, where the last are the ones that stay in view."""
        for pattern in self.verdict.unused_patterns:
            yield one_line(f"Warning: {pattern} is accepted, but no blocking finding has that id.")
        if warnings := self.warnings:
            yield f"\nWarnings ({len(self.items[Section.WARNINGS])})"
            yield from (f"  {one_line(each.text)}" for each in warnings)
        for section in (Section.DOUBTS, Section.BLOCKERS):
            if items := self.items[section]:
                yield f"\n{_TITLES[section]} ({len(items)})"
            for item in items[:_MOST_IN_TERMINAL]:
                yield "  " + one_line(f"{item.summary} [{item.id}]" if item.can_be_accepted else item.summary)
                if item.detail:
                    yield f"    {one_line(item.detail)}"
            if more := len(items[_MOST_IN_TERMINAL:]):
                yield f"  The page has {more} more."
        yield "\n" + one_line(f"{self.overview.question} {self.overview.subject}")
        yield f"Verdict: {self.verdict.answer}. {one_line(self.overview.explanation)}"
        yield f"Next step: {one_line(self.overview.next_step)}"
        yield self._faked

    @property
    def _faked(self) -> str:
        return _FAKED_ON_KIND if self.evidence.is_on_kind else _FAKED


def _quoted(text: str) -> str:
    """Return the text as a quoted YAML string."""
    return json.dumps(str(text), ensure_ascii=False)


def _items_of(verdict: Verdict) -> Items:
    items = {
        section: [item_of(each, section, verdict) for each in findings]
        for section, findings in verdict.findings.items()
    }
    items[Section.CHECKED] += coverage.checked(verdict)
    items[Section.NOT_CHECKED] += coverage.limits(verdict.evidence)
    return items


def _as_json(item: Item) -> dict[str, Any]:
    """Return one item of a list in qualification.json.

    The items of every list but `hops` and `costs` have an `id` and a `summary`, and may have these keys.

    - `detail`, `upstream`, `command`: More words, a link, and a command that shows the finding again.
    - `hops`: With several hops, the ids of the hops that have this item.
    - `reason`: In `accepted`, the user's reason.
    - `decides`: In `not_checked`, this item keeps the verdict from `go`.
    - `severity`, `effect`, `trigger`, `lasts`, `workaround`, `fixed_in`, `gates`, `gates_off`,
      `controllers_off`: A known defect has these, as in `scenarios[].defect` of report.json.
    - `shown`: Whether a case showed the known defect.
    - `workloads`, `files`: The user's workloads that have all of the defect's triggers, or null if that is
      not known; and the manifest files of each.
    - `spared`: Why a defect is only a warning, or null. `no-workload`: no workload has all of its triggers.
      `no-setting`: it needs an extender or `addedAffinity`, which the tested configuration lacks.
      `new-feature`: no workloads were given, and it needs a field or an API that the old side has off.
      `low-severity`: its severity is low. `not-new`: the old side has it too, with a milder effect.
    - `objects`, `nodes`: A finding of the preflight has the `name` and `file` of each object, or the nodes
      whose kubelets are outside the supported skew.
    - `step`, `kind`, `workload`, `nodes`: A finding of the rehearsal has these, as in rehearsal.json.
    - `before`, `after`: For a workload that may go to other nodes, its nodes on each side.
    - `functions`, `profiles`: A finding about a cost figure has that figure's keys. It may also have the
      functions that grew most, and the paths of both sides' profiles for `go tool pprof`.
    - `change`: In `gates`, one of `default-on`, `default-off`, `locked-on`, `locked-off`, `stable`,
      `deprecated` or `removed`.
    - `defects`: In `lost_cures`, the defects that the setting avoided.
    - `cases`, `fields`: The cases that were left undecided, or the new API fields that the search does not
      vary.
    - `release`, `source`: Which --source supplied a release.
    - `asked`, `ran`: The release that was asked for, and the one that ran in its place.
    """
    optional = {"detail": item.detail, "upstream": item.upstream, "command": item.command}
    given = {name: value for name, value in optional.items() if value}
    return {"id": str(item.id), "summary": item.summary, **given, **item.facts}


def _list_of(lines: list[Headline]) -> str:
    return "\n".join(f"- {escaped(each.text)}" for each in lines)


def _bullet(item: Item) -> str:
    words = [f"**{escaped(item.summary)}**" if item.detail else escaped(item.summary)]
    if severity := item.facts.get("severity"):
        words.append(f"({escaped(str(severity))})")
    words += [escaped(item.detail), *links([item.upstream])]
    if "." in item.id or item.can_be_accepted:
        words.append(code(item.id))
    return f"- {' '.join(filter(None, words))}"
