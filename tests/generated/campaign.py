"""Check many generated programs, carrying on after failures.

    python -m tests.generated.campaign --count 2000 --seed 0 --backend numba --out failures

Program i has the seed SEED + i, so `--seed S --count 1` repeats one. Each failure is saved as a
script that needs only s2sad, and the shortest of each kind are then reduced. Needs `fork`.
"""

import argparse
import collections
import concurrent.futures
import functools
import inspect
import itertools
import multiprocessing
import os
import re
import sys
import tempfile
from pathlib import Path

import numpy as np

import s2sad

from . import compare
from .grammar import RULES
from .interpreted import interpret_kernels
from .programs import MAX_SOURCE_LINES, generate
from .reducer import reduce
from .trial import REFUSED, attempts

Found = collections.namedtuple("Found", "seed source failure")

_PROGRAMS_IN_A_PROCESS = 25  # a fresh process spends longer warming up than on one program


def script(found, backend):
    """The program comes first, so that the traceback's line numbers hold."""
    report = f"Seed {found.seed}: {found.failure.signature}\n\n{found.failure.detail}"
    return "\n\n".join(
        [
            found.source,
            "\n".join(f"# {line}".rstrip() for line in report.splitlines()),
            inspect.getsource(compare),
            'if __name__ == "__main__":\n'
            '    __import__("os").environ.setdefault("S2SAD_VERIFY", "1")\n'
            f'    compare(f, points, ARGNUMS, FURTHER, backend="{backend}")\n',
        ]
    )


def save(found, options, suffix=""):
    path = options.out / f"{options.backend}_{found.seed}{suffix}.py"
    path.write_text(script(found, options.backend), encoding="utf-8")
    return path


def try_seeds(options, seeds):
    sources = [generate(seed, options.without, longest=options.lines) for seed in seeds]
    return list(map(Found, seeds, sources, attempts(sources, options.backend, options.timeout)))


def shrink(options, found):
    smallest = found

    def still_fails(source):
        nonlocal smallest
        (failure,) = attempts([source], options.backend, options.timeout)
        if failure and failure.signature == found.failure.signature:
            smallest = Found(found.seed, source, failure)
            return True
        return False

    still_fails(re.sub("FURTHER = .*", "FURTHER = None", found.source))
    reduce(smallest.source, still_fails, options.attempts)
    return smallest


def print_tally(kinds, refused, tried):
    failed = sum(map(len, kinds.values()))
    print(f"\n{tried - failed - refused} passed, {refused} {REFUSED.signature}, {failed} failed")
    for signature, group in sorted(kinds.items(), key=lambda item: -len(item[1])):
        seeds = ", ".join(str(found.seed) for found in shortest(group, 4))
        print(f"{len(group):6}  {signature}  [shortest: {seeds}]", flush=True)


def shortest(group, count):
    return sorted(group, key=lambda found: len(found.source))[:count]


def run(pool, options):
    kinds, refused, tried = collections.defaultdict(list), 0, 0
    seeds = range(options.seed, options.seed + options.count)
    size = max(1, min(_PROGRAMS_IN_A_PROCESS, options.count // options.jobs))
    batches = [seeds[start : start + size] for start in range(0, options.count, size)]
    results = pool.map(functools.partial(try_seeds, options), batches)
    try:
        for tried, found in enumerate(itertools.chain.from_iterable(results), 1):
            if found.failure == REFUSED:
                refused += 1
            elif found.failure:
                kinds[found.failure.signature].append(found)
                path = save(found, options)
                if len(kinds[found.failure.signature]) == 1:
                    print(f"{path}: {found.failure.signature}", flush=True)
            if tried % 100 == 0:
                print(f"{tried} tried, {sum(map(len, kinds.values()))} failed", flush=True)
    finally:
        print_tally(kinds, refused, tried)
    # Each attempt at a hang would cost the whole timeout.
    groups = [group for signature, group in kinds.items() if not signature.startswith("no answer")]
    chosen = [found for group in groups for found in shortest(group, options.reduce)]
    for found in pool.map(functools.partial(shrink, options), chosen):
        print(f"{save(found, options, '_reduced')}: {found.failure.signature}", flush=True)
    return 1 if kinds else 0


def _touches_the_prelude(x):
    return np.dot(x, np.arange(len(x))) + np.mean(np.clip(np.concatenate([x, x]).flatten(), 0, 2))


def warm_up(backend):
    """Once here, not in every forked process."""
    s2sad.grad(_touches_the_prelude, backend=backend)(np.ones(2))
    __import__("s2sad.transforms.colouring").transforms.colouring._searches()


def parse(argv):
    parser = argparse.ArgumentParser(
        prog="python -m tests.generated.campaign",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--count", type=int, default=1000, help="programs to try (default: %(default)s)")
    add("--seed", type=int, default=0, help="of the first program (default: %(default)s)")
    add("--backend", choices=("numpy", "numba", "cuda"), default="numpy")
    add("--interpret", action="store_true", help="run Numba source as Python, without compiling it")
    add("--lines", type=int, default=MAX_SOURCE_LINES, help="the longest program")
    add("--out", type=Path, required=True, metavar="DIR", help="where failures are saved")
    add("--jobs", type=int, default=os.cpu_count(), help="default: one per core")
    add("--timeout", type=int, default=180, help="seconds per program (default: %(default)s)")
    add("--reduce", type=int, default=1, metavar="N", help="failures of each kind to reduce")
    add("--attempts", type=int, default=150, help="checks per reduction (default: %(default)s)")
    add("--without", nargs="+", default=(), metavar="RULE", help="rules of grammar/ to leave out")
    options = parser.parse_args(argv)
    names = sorted(rule.name for rules in RULES.values() for rule in rules)
    if unknown := set(options.without) - set(names):
        parser.error(f"no rule {', '.join(sorted(unknown))}; the rules are {', '.join(names)}")
    return options


def main(argv=None):
    options = parse(argv)
    options.out.mkdir(parents=True, exist_ok=True)
    if options.backend == "cuda":  # the simulator's threads wait for each other by polling
        os.environ.setdefault("NUMBA_ENABLE_CUDASIM", "1")
        sys.setswitchinterval(2e-5)
    if options.interpret:
        interpret_kernels()
    with tempfile.TemporaryDirectory(prefix="s2sad-campaign-") as cache:
        os.environ["S2SAD_CACHE_DIR"] = cache
        os.environ.setdefault("S2SAD_VERIFY", "1")
        warm_up(options.backend)
        fork = multiprocessing.get_context("fork")
        pool = concurrent.futures.ProcessPoolExecutor(options.jobs, mp_context=fork)
        try:
            return run(pool, options)
        finally:
            pool.shutdown(cancel_futures=True)


if __name__ == "__main__":
    sys.exit(main())
