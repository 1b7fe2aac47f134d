"""Differentiate public functions of published packages, and compare with finite differences.

Each case is one call at a smooth point. Its float outputs are weighted at random and summed, and
the value and gradient of that sum are compared with the plain call and central differences.

  compiled           right, with no FallbackWarning
  uncompiled         right, as NumPy source
  refused            UnsupportedError or LimitError
  crashed            any other exception, or the process died
  wrong              the value or the gradient disagrees
  timed out          no result in time
  bad case           the plain call fails, or its finite differences are not stable

Seconds are those of the first call, once s2sad and Numba have started. The cache is empty unless
S2SAD_CACHE_DIR is set. The exit status is 1 if any case is wrong, crashed or bad.
"""

import argparse
import ast
import json
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from pathlib import Path

import numba
import numpy as np

import s2sad
from survey import report
from survey.judge import FORK, Verdict, failure, judge_all
from survey.oracle import load


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m survey", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("-k", nargs="+", action="extend", metavar="TEXT", help="only names with any of these")
    add("-v", action="store_true", help="show the whole error or traceback")
    add("--jobs", type=int, default=1, help="cases at a time")
    add("--timeout", type=float, default=120, help="seconds for each case")
    add("--backend", choices=["auto", "numpy"], default="auto", help="numpy compiles nothing")
    add("--oracle", action="store_true", help="check only the cases, not s2sad")
    add("--json", type=Path, metavar="FILE", help="save the verdicts")
    add("--failed", type=Path, metavar="FILE", help="only the cases that did not pass there")
    add("--load", type=Path, metavar="FILE", help="report saved verdicts, and run nothing")
    add("--markdown", action="store_true", help="end with a table by package")
    add("--cases", type=Path, default=Path(__file__).parent / "cases", help="a folder of cases")
    options = parser.parse_args()
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    if options.oracle:
        options.backend = None
    return options


def read(path: Path) -> tuple[str | None, dict[str, Verdict]]:
    saved = json.loads(path.read_text())
    return saved["backend"], {name: Verdict(**fields) for name, fields in saved["cases"].items()}


def case_names(path: Path) -> list[str]:
    """Read from the text, so that a package none of whose cases is chosen is not imported."""
    for statement in ast.parse(path.read_text()).body:
        match statement:
            case ast.Assign(targets=[ast.Name(id="CASES")], value=ast.Dict(keys=keys)):
                return [f"{path.stem}.{ast.literal_eval(key)}" for key in keys]
    return []


def choose(options: argparse.Namespace) -> dict[Path, list[str]]:
    chosen = {path: case_names(path) for path in sorted(options.cases.glob("*.py"))}
    if options.failed:
        backend, earlier = read(options.failed)
        passed = {"auto": "compiled", "numpy": "uncompiled", None: "stable"}[backend]
        failed = {name for name, verdict in earlier.items() if verdict.status != passed}
    for names in chosen.values():
        if options.k:
            names[:] = [name for name in names if any(text in name for text in options.k)]
        if options.failed:
            names[:] = [name for name in names if name in failed]
    return {path: names for path, names in chosen.items() if names}


def warm_up(backend: str | None) -> None:
    """Pay once for what s2sad and Numba load on first use."""
    if backend:
        s2sad.grad(lambda x: np.sum(np.sin(x)), backend="numpy")(np.ones(2))
    if backend == "auto":
        numba.njit(lambda x: x + 1.0)(1.0)


def survey_package(
    path: Path, names: list[str], options: argparse.Namespace, scratch: str
) -> dict[str, Verdict]:
    try:
        written = load(path).CASES
    except Exception as error:
        reached = [(name, failure("bad case", error)) for name in names]
    else:
        cases = {name: written[name.partition(".")[2]] for name in names}
        reached = judge_all(cases, options.backend, options.jobs, options.timeout, scratch)
    verdicts = {}
    for name, verdict in reached:
        print(report.listing(name, verdict, options.v), flush=True)
        verdicts[name] = verdict
    return {name: verdicts[name] for name in names}


def survey(options: argparse.Namespace) -> dict[str, Verdict]:
    verdicts = {}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.setdefault("S2SAD_CACHE_DIR", os.path.join(scratch, "cache"))
        warm_up(options.backend)
        for path, names in choose(options).items():
            # A process for each package, since importing one may change NumPy's settings.
            with ProcessPoolExecutor(1, FORK) as parent:
                verdicts |= parent.submit(survey_package, path, names, options, scratch).result()
            if options.json:
                cases = {name: asdict(verdict) for name, verdict in verdicts.items()}
                saved = {"backend": options.backend, "cases": cases}
                options.json.parent.mkdir(parents=True, exist_ok=True)
                options.json.write_text(json.dumps(saved, indent=1))
    return verdicts


def main() -> int:
    options = parse_options()
    verdicts = read(options.load)[1] if options.load else survey(options)
    if not verdicts:
        print("no case is chosen", file=sys.stderr)
        return 0 if options.failed else 2
    table = report.markdown(verdicts) if options.markdown else ""
    for part in filter(None, [report.blockers(verdicts), report.totals(verdicts), table]):
        print(f"\n{part}")
    return int(any(v.status in ("wrong", "crashed", "bad case") for v in verdicts.values()))


if __name__ == "__main__":
    sys.exit(main())
