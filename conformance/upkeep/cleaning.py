"""`clean`: removing leftovers, and telling what was done and what was left."""

from conformance.base.errors import SetupError
from conformance.base.text import count_of
from conformance.binaries.cache import Say
from conformance.upkeep import leftovers
from conformance.upkeep.leftovers import NamedCluster


def clean_up(is_dry: bool, ends_kept: bool, named: NamedCluster | None, run_id: str | None, say: Say) -> None:
    kept = leftovers.kept_clusters()
    found = [*(kept if ends_kept else ()), *leftovers.of_killed_runs(named, say)]
    found += [leftovers.objects_of(run_id, named)] if run_id and named else []
    errors = []
    for each in found:
        try:
            if not is_dry:
                each.remove()
        except SetupError as error:
            errors.append(f"Could not remove {each.what}. {error}")
        else:
            say(f"{'Would remove' if is_dry else 'Removed'} {each.what}.")
    if not found:
        say("Nothing to remove.")
    if kept and not ends_kept:
        say(f"Left running: {count_of(len(kept), 'cluster')} of --keep-on-failure. --kept ends them.")
    if errors:
        raise SetupError("\n".join(errors))
    for remark in leftovers.of_unknown_runs(named):
        say(remark)
