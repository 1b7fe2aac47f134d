"""Deliver a command's text to a file, a pipe or a terminal."""

from __future__ import annotations

import io
import os
import sys
from pathlib import Path

from s2sad.cli.usage import UsageError
from s2sad.transforms.display import for_stdout


def save(text: str, file: str) -> None:
    try:
        Path(file).write_text(text, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {file}: {error.strerror}") from error


def show(text: str, *, is_code: bool) -> None:
    text = for_stdout(text) if is_code else text
    if is_code and isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        # Redirected source must be UTF-8, as Python will read it, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except BrokenPipeError:
        # `head` has seen enough. Without this, Python complains again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
