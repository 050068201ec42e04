"""Handles the settings in conformance.toml that only `run` has an option for."""

from conformance.base.errors import UsageError
from conformance.plugin.settings_file import SettingsFile
from conformance.providers.options import LOCAL

# These settings would change what is tested or how it is judged, unless they have the value given here.
_DECIDING: dict[str, object] = {
    "provider": LOCAL,
    "profile": ["core"],
    **dict.fromkeys(("fail-on", "strict", "flip-gate", "disturb", "disturb-seconds", "race")),
}


def unused_settings(file: SettingsFile | None, command: str) -> list[str]:
    """Return the settings that the command leaves out. Refuse those that would change its answer."""
    if not file:
        return []
    unused = {key: value for key, value in file.unused.items() if value != _DECIDING.get(key)}
    if deciding := [key for key in unused if key in _DECIDING]:
        raise UsageError(
            f"{file.path} sets {', '.join(deciding)}, which {command} cannot follow. Take that out and give "
            f"it to `run` on the command line, or give {command} a file of its own with --settings."
        )
    return list(unused)
