"""The verdict on each case, reached in a process of its own."""

import copy
import multiprocessing
import tempfile
import time
import traceback
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path

import s2sad
from survey import Case
from survey.oracle import Oracle, weighted_loss

FORK = multiprocessing.get_context("fork")


@dataclass
class Verdict:
    status: str
    reason: str = ""
    place: str = ""  # the innermost file and line
    detail: str = ""
    seconds: float = 0.0


def judge(case: Case, backend: str | None, folder: Path) -> Verdict:
    """With no backend, only whether finite differences can judge the case."""
    warnings.simplefilter("ignore")
    try:
        loss = weighted_loss(case, folder)
        oracle = Oracle(loss, case.point)
    except Exception as error:
        return failure("bad case", error)
    if backend is None:
        return Verdict("stable")

    argnums, point = tuple(range(len(case.point))), copy.deepcopy(case.point)
    start = time.perf_counter()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", s2sad.FallbackWarning)
        try:
            result = s2sad.value_and_grad(loss, argnums, backend=backend)(*point)
        except (s2sad.UnsupportedError, s2sad.LimitError) as error:
            verdict = failure("refused", error)
            verdict.detail = str(error)
        except Exception as error:
            verdict = failure("crashed", error)
        else:
            fallbacks = [str(w.message) for w in caught if w.category is s2sad.FallbackWarning]
            if mistake := oracle.disagreement(*result):
                verdict = Verdict("wrong", mistake)
            elif fallbacks:
                verdict = Verdict("uncompiled", first_line(fallbacks[0]), detail=fallbacks[0])
            else:
                verdict = Verdict("uncompiled" if backend == "numpy" else "compiled")
    verdict.seconds = time.perf_counter() - start
    return verdict


def first_line(text: str) -> str:
    return text.strip().partition("\n")[0]


def spell_place(file: str, line: int) -> str:
    """With its folder, since so many files are `__init__.py`."""
    return f"{Path(*Path(file).parts[-2:])}:{line}"


def failure(status: str, error: Exception) -> Verdict:
    if isinstance(error, s2sad.S2sadError):
        reason = error.reason
        place = spell_place(error.location.file, error.location.line) if error.location else ""
    else:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        reason = f"{type(error).__name__}: {error}"
        place = spell_place(frame.filename, frame.lineno)
    return Verdict(status, first_line(reason), place, "".join(traceback.format_exception(error)))


def judge_all(
    cases: dict[str, Case], backend: str | None, jobs: int, timeout: float, scratch: str
) -> Iterator[tuple[str, Verdict]]:
    """Verdicts as they are reached. A case that hangs or kills its process harms no other."""

    def child(case: Case, sender: Connection) -> None:
        sender.send(judge(case, backend, Path(tempfile.mkdtemp(dir=scratch))))

    waiting, running = list(cases), {}
    while waiting or running:
        while waiting and len(running) < jobs:
            name = waiting.pop(0)
            receiver, sender = FORK.Pipe(duplex=False)
            process = FORK.Process(target=child, args=(cases[name], sender), daemon=True)
            process.start()
            sender.close()
            running[receiver] = name, process, time.monotonic()
        ready = wait(list(running), timeout=0.2)
        for receiver, (name, process, start) in list(running.items()):
            seconds = time.monotonic() - start
            if receiver in ready:
                try:
                    verdict = receiver.recv()
                except EOFError:
                    process.join()
                    reason = f"the process ended with status {process.exitcode}"
                    verdict = Verdict("crashed", reason, seconds=seconds)
            elif seconds > timeout:
                verdict = Verdict("timed out", f"no result in {timeout:g} s", seconds=seconds)
            else:
                continue
            process.kill()
            process.join()
            del running[receiver]
            yield name, verdict
