"""The ways in which a command fails with a message and no traceback."""

from __future__ import annotations

import traceback


class UsageError(Exception):
    """The command cannot be carried out as it was written; the exit status is 2."""


class CommandFailed(Exception):
    """A check failed, or the user's function did; the exit status is 1."""


def describe(error: BaseException, file: str | None) -> str:
    """`error` in one line, with the last place in the user's `file` that it passed through."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
    place = f"{file}:{frames[-1].lineno}: " if frames else ""
    return f"{place}{type(error).__name__}: {error}"
