"""`conformance qualify`, from its options to its exit code."""

from collections.abc import Sequence
from dataclasses import replace

from conformance.base.errors import SetupError, UsageError
from conformance.base.options import Values, from_values
from conformance.binaries.cache import Say
from conformance.output.folder import remove_parts
from conformance.plugin.config import RunConfig
from conformance.qualify.accepted import acceptance_of
from conformance.qualify.commands import Commands
from conformance.qualify.folder import HTML, QUALIFICATION_PARTS, write_qualification
from conformance.qualify.inquiry import Inquiry
from conformance.qualify.model import Item, Qualification
from conformance.qualify.options import MINUTES, MINUTES_FOR_A_GATE, QualifyOptions
from conformance.qualify.pages import FAKED, as_lines
from conformance.qualify.readiness import ReadinessCheck
from conformance.qualify.upgrade import UpgradeCheck
from conformance.results.model import ExitCode

_OF_A_GATE = ("kube_version", "bin_dir", "upgrade_from")
_UNFINISHED = Item("unfinished", "The qualification ended early, or is still going.")


def check_usage(values: Values) -> None:
    """Of the command line alone, since a file of settings is for other commands too."""
    own = from_values(QualifyOptions, values)
    if not own.gate and not (own.old and own.new):
        raise UsageError("Name both releases, as in --from 1.33 --to 1.34, or a gate in --gate.")
    others = ("from", "to", "baseline") if own.gate else _OF_A_GATE
    for flag in (f"--{key.replace('_', '-')}" for key in others if values[key]):
        raise UsageError(
            f"{flag} does not go with {'--gate' if own.gate else '--from and --to'}. Leave it out."
        )


def qualify(values: Values, unused_settings: Sequence[str], say: Say) -> ExitCode:
    own = from_values(QualifyOptions, values)
    config = RunConfig.from_options(values if own.gate else {**values, **dict.fromkeys(_OF_A_GATE)})
    if len(config.cluster.versions) > 1:
        raise UsageError("qualify takes one --kube-version. Run it once for each.")
    inquiry = Inquiry(config, own, say)
    check = (
        UpgradeCheck(inquiry, own.old, own.new)
        if own.old and own.new
        else ReadinessCheck(inquiry, str(own.gate))
    )
    found = replace(check.blank(), is_selection=bool(config.only))
    if unused_settings:
        summary = f"Your settings of {', '.join(unused_settings)}, which only `run` uses."
        found.not_checked.append(Item("settings", summary))
    remove_parts(config.out, QUALIFICATION_PARTS)
    write_qualification(config.out, replace(found, doubts=[_UNFINISHED]))
    minutes = own.minutes or (MINUTES_FOR_A_GATE if own.gate else MINUTES)
    commands = Commands(config.out, 60 * minutes, values["workers"], say)
    try:
        check.run(commands, found)
    except (KeyboardInterrupt, SetupError) as error:
        found.doubts.insert(0, replace(_UNFINISHED, detail=str(error) or "It was interrupted."))
    found.seconds = commands.spent_s
    _accept(found, inquiry, say)
    write_qualification(config.out, found)
    for line in (*as_lines(found), FAKED, f"Page: {config.out / HTML}"):
        say(line)
    return found.exit_code


def _accept(found: Qualification, inquiry: Inquiry, say: Say) -> None:
    """A failure that could not be told from a race can be accepted too, but not a lack of checks."""
    open_items = [*found.blockers, *(each for each in found.doubts if each.can_be_accepted)]
    for item in open_items:
        if accepted := acceptance_of(item, inquiry.reasons):
            (found.blockers if item in found.blockers else found.doubts).remove(item)
            found.accepted.append(accepted)
    for pattern, reason in inquiry.reasons.items():
        if not any(acceptance_of(each, {pattern: reason}) for each in open_items):
            say(f"Warning: {pattern} is accepted, but nothing of that id blocks.")
