"""The manifests of a control plane's static pods."""

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path, PurePosixPath

from conformance.api.kinds import Object
from conformance.base.components import KUBE_COMPONENTS
from conformance.base.errors import UsageError
from conformance.configuration.documents import maps_in, part
from conformance.configuration.flags import flags_in, settings_of
from conformance.configuration.settings import Settings

_IN_A_SCRIPT = re.compile(rf"(^|[\s/])({'|'.join(KUBE_COMPONENTS)})\s")
_SHELL_OPERATOR = re.compile(r"\d*[<>|&;]")
_VARIABLE = re.compile(r"\$[({]?[\w@*]+[)}]?")


def pod_settings(pod: Object, file: Path) -> Iterator[tuple[str, Settings]]:
    """Those of each component that it runs."""
    for container in maps_in(part(pod, "spec", dict, file), "containers", file):
        words = [str(word) for key in ("command", "args") for word in part(container, key, list, file)]
        words = [each for word in words for each in _split(word, file)]
        programs = [PurePosixPath(word).name if not word.startswith("-") else "" for word in words]
        # With no command, the image's own starts the program.
        named = [*programs, *([] if container.get("command") else [container.get("name")])]
        if component := next((each for each in named if each in KUBE_COMPONENTS), None):
            after = words[programs.index(component) + 1 :] if component in programs else words
            own = list(takewhile(lambda word: not _SHELL_OPERATOR.match(word), after))
            unknown = tuple(
                f"whatever {each} adds to {component}'s flags" for each in own if _VARIABLE.fullmatch(each)
            )
            variables = [
                f"{component} variable {each.get('name')}" for each in maps_in(container, "env", file)
            ]
            yield (
                component,
                settings_of(component, flags_in([each for each in own if not _VARIABLE.fullmatch(each)]))
                + Settings(replaced=tuple(variables), left_out=unknown),
            )


def _split(word: str, file: Path) -> Sequence[str]:
    """Some installers start the program from a line of shell."""
    try:
        return shlex.split(word.replace("\\\n", " "), comments=True) if _IN_A_SCRIPT.search(word) else [word]
    except ValueError as error:
        raise UsageError(
            f"{file}: A container's command cannot be read: {error}. Check its quotes."
        ) from None
