"""Check many generated programs, carrying on after findings.

    python -m tests.generated.campaign --numba 30 --numpy 500 --minutes 20
    python -m tests.generated.campaign --again build/fuzz/numba_1234.py

The backends take turns, so a run that is cut short by --minutes or Ctrl-C has its share of each,
and still prints its counts. A backend's programs have the seeds SEED, SEED + 1 and so on, so
`--seed S --numba 1` repeats one. Each finding is saved, and the shortest of each kind are then
reduced. Needs `fork`.
"""

import argparse
import collections
import contextlib
import functools
import heapq
import os
import random
import signal
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import s2sad

from .grammar import RULES
from .programs import LONG, generate
from .reducer import reduce
from .trial import BACKENDS, attempt
from .workers import Worker, outcomes

Found = collections.namedtuple("Found", "backend seed source outcome")


class Tally:
    """What became of one backend's programs."""

    def __init__(self):
        self.run, self.seconds = 0, 0.0
        self.refusals, self.refused_points = collections.Counter(), collections.Counter()
        self.findings = collections.defaultdict(list)

    def add(self, outcome):
        self.run += 1
        self.seconds += outcome.seconds
        self.refusals.update([outcome.refusal] if outcome.refusal else [])
        self.refused_points.update(outcome.refused_points)

    def headline(self):
        refused, found = self.refusals.total(), sum(map(len, self.findings.values()))
        return (
            f"{self.run} run, {self.run - refused - found} passed, {refused} refused, "
            f"{found} findings; {self.seconds / self.run:.2f} CPU-seconds each"
        )

    def rows(self):
        for title, counts in ("refused", self.refusals), ("points refused", self.refused_points):
            yield from (f"{count:7} {title}: {reason}" for reason, count in counts.most_common())
        for kind, group in sorted(self.findings.items(), key=lambda item: -len(item[1])):
            seeds = ", ".join(str(found.seed) for found in shortest(group, 3))
            yield f"{len(group):7} found: {kind} [seeds {seeds}]"


def shortest(group, count):
    return sorted(group, key=lambda found: len(found.source))[:count]


def save(found, options, suffix=""):
    """The program comes first, so that the traceback's line numbers hold."""
    path = options.out / f"{found.backend}_{found.seed}{suffix}.py"
    report = f"{found.outcome.finding}\n\n{found.outcome.detail}".splitlines()
    comments = "".join(f"# {line}".rstrip() + "\n" for line in report)
    path.write_text(f"{found.source}\n{comments}", encoding="utf-8")
    return path


def program(options, backend, seed):
    return generate(seed, backend, options.lines, options.without, options.favour)


def try_seed(options, backend, seed):
    start = time.process_time()
    outcome = attempt(program(options, backend, seed), backend)
    return outcome._replace(seconds=time.process_time() - start)


def shrink(found, options):
    """On the quickest backend that shows the same finding."""
    with Worker(attempt, options.timeout) as worker:

        def still_fails(source, backend):
            nonlocal found
            outcome = worker.submit((source, backend)).result()
            if outcome.finding == found.outcome.finding:
                found = Found(backend, found.seed, source, outcome)
            return outcome is found.outcome

        quicker = BACKENDS[: min(BACKENDS.index(found.backend), 2)]
        any(still_fails(found.source, backend) for backend in quicker)
        reduce(found.source, lambda source: still_fails(source, found.backend), options.attempts)
    print(f"{save(found, options, '_reduced')}: {found.outcome.finding}", flush=True)


def tasks(options):
    def of(backend):
        count = getattr(options, backend)
        return ((k / count, backend, options.seed + k) for k in range(count))

    return (task[1:] for task in heapq.merge(*map(of, BACKENDS)))


def run(options):
    tallies, reported = collections.defaultdict(Tally), time.monotonic()
    deadline = options.minutes and time.monotonic() + 60 * options.minutes
    work = functools.partial(try_seed, options)
    print(f"Seeds start at {options.seed}.", flush=True)
    try:
        results = outcomes(work, tasks(options), options.jobs, options.timeout, deadline)
        with contextlib.closing(results):
            for (backend, seed), outcome in results:
                tallies[backend].add(outcome)
                if outcome.finding:
                    found = Found(backend, seed, program(options, backend, seed), outcome)
                    tallies[backend].findings[outcome.finding].append(found)
                    print(f"{save(found, options)}: {outcome.finding}", flush=True)
                if time.monotonic() > reported + 60:
                    reported = time.monotonic()
                    print(
                        ", ".join(f"{t.run} on {name}" for name, t in tallies.items()), flush=True
                    )
    finally:
        for backend, tally in tallies.items():
            print(f"\n{backend}: {tally.headline()}", *tally.rows(), sep="\n", flush=True)
    kinds = collections.defaultdict(list)
    for tally in tallies.values():
        for kind, group in tally.findings.items():
            kinds[kind] += group
    for kind, group in kinds.items():
        if not kind.startswith("no answer"):  # each attempt would cost the whole timeout
            for found in shortest(group, options.reduce):
                shrink(found, options)
    return 1 if kinds else 0


def run_again(path, options):
    backend, _, seed = path.stem.removesuffix("_reduced").partition("_")
    source = path.read_text(encoding="utf-8").partition("\n# ")[0]
    with Worker(attempt, options.timeout) as worker:
        outcome = worker.submit((source, backend)).result()
    print(f"{path}: {outcome.finding or outcome.refusal or 'passed'}", flush=True)
    if outcome.finding and options.reduce:
        shrink(Found(backend, seed, source, outcome), options)
    return 1 if outcome.finding else 0


def _touches_the_prelude(x):
    return np.dot(x, np.arange(len(x))) + np.mean(np.clip(np.concatenate([x, x]).flatten(), 0, 2))


def warm_up(options):
    """Once here, not in every forked process."""
    s2sad.grad(_touches_the_prelude, backend="numba" if options.numba else "numpy")(np.ones(2))
    s2sad.jacobian(np.sin, sparse=True, backend="numpy")(np.ones(2))


def rules_named(word):
    rules = [rule for group in RULES.values() for rule in group]
    found = {r.name for r in rules if word in (r.name, r.write.__module__.rpartition(".")[2])}
    if not found:
        raise argparse.ArgumentTypeError(f"grammar/ has no rule or file {word}")
    return found


def parse(argv):
    parser = argparse.ArgumentParser(
        prog="python -m tests.generated.campaign",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--numpy", type=int, default=0, metavar="N", help="programs on the NumPy backend")
    add("--numba", type=int, default=0, metavar="N", help="compiled, with threads forced on")
    add("--interpreted", type=int, default=0, metavar="N", help="Numba source, run as Python")
    add("--cuda", type=int, default=0, metavar="N", help="in the simulator")
    add("--stand-in", action="store_true", help="run those on the stand-in driver instead")
    add("--again", type=Path, nargs="+", default=(), metavar="FILE", help="saved findings instead")
    add("--seed", type=int, default=random.randrange(10**9), help="default: a fresh one")
    add("--minutes", type=float, help="stop trying programs after this long; reducing comes after")
    add("--lines", type=int, nargs=2, default=LONG, help="least and most (default: %(default)s)")
    add("--out", type=Path, default=Path("build/fuzz"), metavar="DIR", help="default: %(default)s")
    add("--jobs", type=int, default=os.cpu_count(), help="default: one per core")
    add("--timeout", type=int, default=300, help="CPU-seconds per program (default: %(default)s)")
    add("--reduce", type=int, default=1, metavar="N", help="findings of each kind to reduce")
    add("--attempts", type=int, default=250, help="checks per reduction (default: %(default)s)")
    rules = {"nargs": "+", "type": rules_named, "default": (), "metavar": "RULE"}
    add("--without", **rules, help="rules, or files of grammar/, to leave out")
    add("--favour", **rules, help="those to use more often")
    options = parser.parse_args(argv)
    if not options.again and not any(getattr(options, backend) for backend in BACKENDS):
        parser.error("say how many programs to try, as in --numpy 100")
    options.without, options.favour = set().union(*options.without), set().union(*options.favour)
    return options


def main(argv=None):
    options = parse(argv)
    options.out.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.setswitchinterval(2e-5)  # the simulator's threads wait for each other by polling
    with tempfile.TemporaryDirectory(prefix="s2sad-campaign-") as cache:
        os.environ["S2SAD_CACHE_DIR"] = tempfile.tempdir = cache  # killed workers leave files
        os.environ.setdefault("S2SAD_VERIFY", "1")
        os.environ.setdefault("NUMBA_ENABLE_CUDASIM", "1")
        if options.stand_in:
            from tests.cuda import stand_in

            stand_in.install()
        warm_up(options)
        warnings.simplefilter("ignore")
        try:
            if options.again:
                return max([run_again(path, options) for path in options.again])
            return run(options)
        except KeyboardInterrupt:
            return 130


if __name__ == "__main__":
    sys.exit(main())
