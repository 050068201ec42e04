"""Finds the line of the user's code in a traceback."""

import sysconfig
from collections.abc import Sequence
from pathlib import Path
from traceback import FrameSummary

SUITE = Path(__file__).parents[1]
_NOT_THE_USERS = (SUITE, *map(Path, map(sysconfig.get_path, ("stdlib", "purelib"))))


def users_frames(frames: Sequence[FrameSummary], file: Path) -> list[FrameSummary]:
    """Return the frames in this file or, if there are none, those in the user's other files."""
    paths = [(frame, Path(frame.filename)) for frame in frames if frame.filename.endswith(".py")]
    own = [frame for frame, path in paths if path == file]
    return own or [frame for frame, path in paths if not any(map(path.is_relative_to, _NOT_THE_USERS))]


def place_in(frames: Sequence[FrameSummary], file: Path) -> str:
    """Return an "at FILE:LINE" line for the innermost frame of the user's code, to add to a message."""
    innermost = (users_frames(frames, file) or frames)[-1:]
    return "".join(f"\n  at {frame.filename}:{frame.lineno}: {frame.line}" for frame in innermost)
