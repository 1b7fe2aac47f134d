"""Try one program in a process of its own, so that a crash or a hang is only a result."""

import multiprocessing
import re
import signal
import tempfile
import traceback
import typing
from pathlib import Path

import s2sad
from tests.support.modules import imported

from .compare import Mismatch, compare


class Failure(typing.NamedTuple):
    signature: str  # the same for failures that probably share a cause
    detail: str


def check(source, path, backend):
    try:
        with imported(source, path) as program:
            compare(program.f, program.points, program.ARGNUMS, program.FURTHER, backend)
    except s2sad.UnsupportedError as error:
        if not error.reason.startswith("a checkpointed loop runs twice"):
            raise
        plain = source.replace("from s2sad import checkpointed", "checkpointed = lambda r, _: r")
        check(plain, path.with_stem(f"plain_{path.stem}"), backend)


def signature(error):
    """The error's type, where in s2sad it arose, and its first line without names or numbers."""
    line = str(error).strip().partition("\n")[0]
    if isinstance(error, Mismatch):
        return line
    line = re.sub(r"^\S+\.py:\d+: ", "", line)
    line = re.sub(r"`[^`]*`|'[^']*'|%?\w*\d\w*", "_", line)
    package = Path(s2sad.__file__).parent
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if Path(frame.filename).is_relative_to(package)]
    place = f" in {Path(ours[-1].filename).name}:{ours[-1].name}" if ours else ""
    return f"{type(error).__name__}{place}: {line[:100]}"


def _child(source, path, backend, timeout, pipe):
    signal.alarm(timeout)  # ends the process even inside compiled code
    try:
        check(source, path, backend)
    except Exception as error:
        pipe.send(Failure(signature(error), traceback.format_exc(limit=-12)[-6000:]))
    else:
        pipe.send(None)


def attempt(source, backend, timeout):
    """A `Failure`, or None."""
    fork = multiprocessing.get_context("fork")
    reader, writer = fork.Pipe(duplex=False)
    with tempfile.TemporaryDirectory(prefix="s2sad-program-") as folder, reader:
        args = source, Path(folder, "program.py"), backend, timeout, writer
        process = fork.Process(target=_child, args=args)
        process.start()
        writer.close()
        try:
            return reader.recv()
        except EOFError:
            process.join()
            if process.exitcode == -signal.SIGALRM:
                return Failure(f"no answer in {timeout} s", "")
            return Failure(f"the process died with code {process.exitcode}", "")
        finally:
            process.join()
