"""The options that only `qualify` and `bisect` have, and the settings that they refuse."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from conformance.base.errors import UsageError
from conformance.base.gates import gate_components
from conformance.base.options import Option, Values, count_up_to, from_values, number_between, path_of
from conformance.plugin.settings_file import SettingsFile
from conformance.providers.options import LOCAL, Place, version_or_folder
from conformance.verdict.evidence import FailOn, QualifyStep

MINUTES, MINUTES_TO_REHEARSE, MINUTES_FOR_A_GATE = 23, 3, 33
TIMES_ON_KIND, TIMES_UNDER_STOCK = 4, 1.5
OF_A_GATE_ALONE = ("kube_version", "bin_dir", "upgrade_from")
_STEPS_OF_A_GATE = (QualifyStep.PREFLIGHT, QualifyStep.SCENARIOS, QualifyStep.UPGRADE, QualifyStep.COST)
# A settings file may give these only the value shown. Another would change what is tested or the verdict.
_DECIDING: dict[str, object] = {
    "provider": LOCAL,
    "profile": ["core"],
    **dict.fromkeys(("fail-on", "strict", "flip-gate", "disturb", "disturb-seconds", "race")),
}


def _gate(text: str) -> str:
    if "=" in text or "," in text:
        raise ValueError("is not one gate's name. Write one like SchedulerAsyncPreemption.")
    gate_components(text.strip())
    return text.strip()


@dataclass(frozen=True)
class QualifyOptions:
    # fmt: off
    old: Annotated[Place | None, Option(
        "--from",
        "What you run today: a release, a vendor's version such as v1.34.2-eks-b3126f4, or a folder of "
        "programs. The default is the version that --snapshot records. A vendor's version runs as the "
        "nearest upstream release, unless your mirror has that build.",
        "VERSION|DIR", version_or_folder)] = None
    new: Annotated[Place | None, Option(
        "--to",
        "What you want to run, written as for --from. An upgrade over several minors is judged one minor "
        "at a time, and whatever blocks one of them blocks the whole.",
        "VERSION|DIR", version_or_folder)] = None
    gate: Annotated[str | None, Option(
        "--gate",
        "Qualify this feature gate on --kube-version or --bin-dir, instead of an upgrade. The steps are "
        "then preflight, scenarios, upgrade and cost. It does not go with --from, --to or --baseline.",
        "NAME", _gate)] = None
    steps: Annotated[tuple[QualifyStep, ...], Option(
        "--step",
        "Run only this step, and give a verdict on it alone. A step that you name is refused if it cannot "
        "apply, and makes the verdict unknown if it does not finish. The default is all that apply.",
        parse=lambda names: tuple(each for each in QualifyStep if each in names),
        choices=[each.value for each in QualifyStep], repeatable=True)] = ()
    minutes: Annotated[float | None, Option(
        "--minutes",
        f"The time limit, which starts once the programs are downloaded. The default is {MINUTES} for each "
        f"minor, {MINUTES_TO_REHEARSE} more with --snapshot, and {MINUTES_FOR_A_GATE} with --gate; it is "
        f"{TIMES_ON_KIND} times that on kind, and {TIMES_UNDER_STOCK} times with --stock or your own "
        "settings. If you give it, the search and disturb steps use the time that is left.",
        "N", number_between(0.01, 10_000, "m"))] = None
    snapshot: Annotated[Path | None, Option(
        "--snapshot",
        "Your cluster, from `conformance snapshot` or `kubectl get`. It is rehearsed, and its workloads "
        "decide which defects block. It may be a pipe, except for the rehearsal step, which reads it "
        "again.",
        "FILE", path_of)] = None
    manifests: Annotated[Path | None, Option(
        "--manifests",
        "A file or a folder of your rendered manifests. The new API server validates them, and their "
        "workloads decide which defects block. They lack what webhooks and operators add, so give "
        "--snapshot too.",
        "PATH", path_of)] = None
    cost_workloads: Annotated[tuple[Path, ...], Option(
        "--cost-workloads", "A file of your own workloads, which the cost step adds to the suite's.",
        "FILE", lambda texts: tuple(map(path_of, texts)), repeatable=True)] = ()
    cost_only: Annotated[tuple[str, ...], Option(
        "--cost-only", "Measure the cost of only these workloads. `*` and `?` are wildcards.",
        "GLOB", tuple, repeatable=True)] = ()
    accepted: Annotated[Path | None, Option(
        "--accepted",
        "A file of the blocking findings that you accept, each with its id and a reason. "
        "qualification.html has one to paste. A pattern that would accept nearly anything is refused.",
        "FILE", path_of)] = None
    fail_on: Annotated[FailOn | None, Option(
        "--fail-on",
        "With `new-defect`, every new defect blocks, whatever your workloads, as you need if you qualify a "
        "release for others. The default is `blocker`.",
        parse=FailOn, choices=[each.value for each in FailOn])] = None
    baseline: Annotated[Path | None, Option(
        "--baseline",
        "An earlier run or qualification, for a machine that keeps no cache. Its results for --from are "
        "reused if it had the same programs and options. If it fits no case or does not exist, the command "
        "says so and goes on.",
        "DIR", path_of)] = None
    rejudge: Annotated[Path | None, Option(
        "--rejudge",
        "Judge a stored qualification again, with no cluster. --accepted, --manifests and --fail-on "
        "replace the stored ones, and the only other option is --out. No API server validates the new "
        "manifests.",
        "DIR", path_of)] = None
    # fmt: on


def checked_options(command_line: Values) -> QualifyOptions:
    """Refuse command-line options that conflict. The settings file is not checked, as `run` uses it too."""
    options = from_values(QualifyOptions, command_line)
    if options.rejudge:
        mode = "--rejudge, which runs nothing"
        others = sorted(command_line.keys() - {"rejudge", "accepted", "manifests", "fail_on", "out"})
    elif options.gate:
        mode, others = "--gate", ["from", "to", "baseline"]
    elif options.new and (options.old or options.snapshot):
        mode, others = "--from and --to", list(OF_A_GATE_ALONE)
    else:
        raise UsageError("Name both releases, as in --from 1.33 --to 1.34, or a gate in --gate.")
    if given := [key for key in others if command_line[key]]:
        flag = "-n" if given[0] == "workers" else f"--{given[0].replace('_', '-')}"
        raise UsageError(f"{flag} does not go with {mode}. Leave it out.")
    if options.gate:
        refuse_steps(options, "does not go with --gate", *{*QualifyStep} - {*_STEPS_OF_A_GATE})
    if (
        (options.cost_workloads or options.cost_only)
        and options.steps
        and QualifyStep.COST not in options.steps
    ):
        raise UsageError("--cost-workloads and --cost-only are for the cost step. Add --step cost.")
    if not options.snapshot:
        refuse_steps(options, "needs your cluster in --snapshot", QualifyStep.REHEARSAL)
    return options


def refuse_steps(options: QualifyOptions, reason: str, *steps: QualifyStep) -> None:
    """Raise a UsageError if --step names one of these steps, which cannot apply."""
    for step in options.steps:
        if step in steps:
            raise UsageError(f"--step {step} {reason}. Change that, or leave the step out.")


@dataclass(frozen=True)
class BisectOptions:
    # fmt: off
    good: Annotated[Place | None, Option(
        "--good", "A release, or a folder of programs, on which the case passes.",
        "VERSION|DIR", version_or_folder)] = None
    bad: Annotated[Place | None, Option(
        "--bad", "A later release or folder, on which it fails.", "VERSION|DIR", version_or_folder)] = None
    between: Annotated[tuple[Place, ...], Option(
        "--between",
        "A build to try, oldest first. Between releases, the default is the first release of each minor "
        "and then the patches of the last. Between folders, it is the folders beside them, in the natural "
        "order of their names.",
        "VERSION|DIR", lambda texts: tuple(map(version_or_folder, texts)), repeatable=True)] = ()
    repeat: Annotated[int, Option(
        "--repeat", "Run the case N times on each build, to catch a race. The default is 1.",
        "N", count_up_to(1000))] = 1
    # fmt: on


def unused_settings(file: SettingsFile | None, command: str) -> list[str]:
    """Return the keys of the settings file that the command ignores. Refuse any that affect its result."""
    if not file:
        return []
    unused = {key: value for key, value in file.unused.items() if value != _DECIDING.get(key)}
    if deciding := [key for key in unused if key in _DECIDING]:
        raise UsageError(
            f"{file.path} sets {', '.join(deciding)}, which {command} does not support. Move that to the "
            f"command line of `run`, or give {command} a file of its own with --settings."
        )
    return list(unused)
