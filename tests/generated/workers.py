"""Child processes that try programs, so that a crash or a hang is only a finding."""

import contextlib
import gc
import multiprocessing
import multiprocessing.connection
import signal
import time

from .trial import Outcome

_SECONDS_IN_A_PROCESS = 60  # compiled code is never freed, and a fresh process has to warm up
_PATIENCE = 20  # a program that waits uses no time, so it has this many times its allowance


def _serve(work, timeout, pipe):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    gc.disable()
    with contextlib.suppress(EOFError):
        while True:
            gc.collect()
            gc.freeze()  # or each collection would walk through Numba and all earlier programs
            task = pipe.recv()
            # These end the process even inside compiled code.
            signal.setitimer(signal.ITIMER_PROF, timeout)
            signal.alarm(_PATIENCE * timeout)
            outcome = work(*task)
            signal.alarm(0)
            pipe.send(outcome)


class Worker:
    """Gives the `Outcome` of `work(*task)` from a child, which is replaced when it dies or ages."""

    def __init__(self, work, timeout):
        self._work, self._timeout, self._process = work, timeout, None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stop()

    def _stop(self):
        if self._process:
            self._process.kill()
            self._process.join()
            self._pipe.close()
        self._process = None

    def fileno(self):
        return self._pipe.fileno()

    def submit(self, task):
        if not self._process:
            fork = multiprocessing.get_context("fork")
            (self._pipe, theirs), self._seconds = fork.Pipe(), 0.0
            self._process = fork.Process(target=_serve, args=(self._work, self._timeout, theirs))
            self._process.start()
            theirs.close()
        self._pipe.send(task)
        return self

    def result(self):
        try:
            outcome = self._pipe.recv()
        except EOFError:
            self._process.join()
            code = self._process.exitcode
            self._stop()
            if -code in (signal.SIGPROF, signal.SIGALRM):
                return Outcome("no answer in time", seconds=self._timeout)
            return Outcome(f"the process died with code {code}")
        self._seconds += outcome.seconds
        if self._seconds > _SECONDS_IN_A_PROCESS:
            self._stop()
        return outcome


def outcomes(work, tasks, jobs, timeout, deadline=None):
    """Each task with its outcome, as they finish. Those that run past `deadline` are dropped."""
    tasks = iter(tasks)
    with contextlib.ExitStack() as stack:
        idle, busy = [stack.enter_context(Worker(work, timeout)) for _ in range(jobs)], {}
        while deadline is None or time.monotonic() < deadline:
            busy |= {worker.submit(task): task for worker, task in zip(idle, tasks, strict=False)}
            if not busy:
                return
            idle = multiprocessing.connection.wait(busy, deadline and deadline - time.monotonic())
            for worker in idle:
                yield busy.pop(worker), worker.result()
