"""Try programs in a child process, so that a crash or a hang is only a result."""

import gc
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


REFUSED = Failure("refused at a stated limit", "")


def is_stated_limit(error):
    """The one refusal that these programs can earn."""
    return isinstance(error, s2sad.UnsupportedError) and "a view or a copy" in error.reason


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


def _outcome(source, path, backend):
    try:
        check(source, path, backend)
    except Exception as error:
        if is_stated_limit(error):
            return REFUSED
        return Failure(signature(error), traceback.format_exc(limit=-12)[-6000:])
    return None


def _child(sources, folder, backend, timeout, pipe):
    gc.disable()  # collecting is slow, and the process is short-lived
    for number, source in enumerate(sources):
        signal.alarm(timeout)  # ends the process even inside compiled code
        pipe.send(_outcome(source, Path(folder, f"program_{number}.py"), backend))


def _until_the_child_dies(sources, backend, timeout):
    fork = multiprocessing.get_context("fork")
    reader, writer = fork.Pipe(duplex=False)
    with tempfile.TemporaryDirectory(prefix="s2sad-programs-") as folder, reader:
        process = fork.Process(target=_child, args=(sources, folder, backend, timeout, writer))
        process.start()
        writer.close()
        try:
            for _ in sources:
                yield reader.recv()
        except EOFError:
            process.join()
            if process.exitcode == -signal.SIGALRM:
                yield Failure(f"no answer in {timeout} s", "")
            else:
                yield Failure(f"the process died with code {process.exitcode}", "")
        finally:
            process.join()


def attempts(sources, backend, timeout):
    """For each program a `Failure`, `REFUSED` or None."""
    outcomes = []
    while len(outcomes) < len(sources):
        outcomes += _until_the_child_dies(sources[len(outcomes) :], backend, timeout)
    return outcomes
