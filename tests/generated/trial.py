"""Try one program, and say what became of it."""

import contextlib
import io
import re
import tempfile
import time
import traceback
import typing
from pathlib import Path

import pytest

import s2sad
from tests.support.modules import imported

from . import refusals
from .compare import Mismatch, compare
from .forced_threads import force_threads
from .interpreted import interpret_kernels

BACKENDS = "numpy", "interpreted", "numba", "cuda"  # "interpreted" is Numba source, uncompiled


class Outcome(typing.NamedTuple):
    finding: str = ""  # the same for findings that probably share a cause
    detail: str = ""
    refusal: str = ""  # of the whole program
    refused_points: tuple = ()
    seconds: float = 0.0


def check(source, backend):
    """Raises unless the program is right. Gives the refusals at its exact points."""
    with (
        tempfile.TemporaryDirectory(prefix="s2sad-program-") as folder,
        imported(source, Path(folder, "program.py")) as program,
        pytest.MonkeyPatch.context() as patch,
        contextlib.redirect_stdout(io.StringIO()),
    ):
        prepare = interpret_kernels if backend == "interpreted" else force_threads
        prepare(patch.setattr, every_loop=program.THREADS == "every loop")
        try:
            on = "numba" if backend == "interpreted" else backend
            return compare(program, on, refusals.is_for_a_point)
        except s2sad.UnsupportedError as error:
            if not refusals.says(error, refusals.RERUN):
                raise
    plain = source.replace("from s2sad import checkpointed", "checkpointed = lambda r, _: r")
    return check(plain, backend)


def gist(error):
    """The first line of the message, without places, names or numbers."""
    line = re.sub(r"^\S+\.py:\d+: ", "", str(error).strip().partition("\n")[0])
    return re.sub(r"`[^`]*`|(?<!\w)'[^']*'|%?\w*\d\w*", "_", line)[:120]


def signature(error):
    """The error's type, where in s2sad it arose, and its gist."""
    if isinstance(error, Mismatch):
        return gist(error)
    package = Path(s2sad.__file__).parent
    frames = traceback.extract_tb((error.__cause__ or error).__traceback__)
    ours = [frame for frame in frames if Path(frame.filename).is_relative_to(package)]
    place = f" in {Path(ours[-1].filename).name}:{ours[-1].name}" if ours else ""
    return f"{type(error).__name__}{place}: {gist(error)}"


def attempt(source, backend):
    start = time.process_time()
    try:
        outcome = Outcome(refused_points=tuple(map(gist, check(source, backend))))
    except Exception as error:
        if refusals.is_stated_limit(error, source, backend):
            outcome = Outcome(refusal=gist(error))
        else:
            outcome = Outcome(signature(error), traceback.format_exc(limit=-12)[-6000:])
    return outcome._replace(seconds=time.process_time() - start)
