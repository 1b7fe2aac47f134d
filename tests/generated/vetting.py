"""Run a program in plain Python, to decide whether it is a fair test of a derivative."""

import contextlib
import io
import math
import sys

import numpy as np

from .compare import direction, flatten, moved

MAX_LINES = 3000
MAX_MAGNITUDE = 200.0
MAX_SLOPE = 1e3
NUDGE = 1e-9
FILE_NAME = "<vetted>"


class Untame(Exception):
    """Rounding could decide the comparison, or the program runs too long."""


UNFIT = Untame, FloatingPointError, OverflowError


def function_lines(source):
    lines = source[: source.index("def points")].splitlines()
    return sum(line.startswith(("def ", " ")) for line in lines)


def run_watched(f, args, lines_run):
    """Call `f`, stopping it if it runs long or any variable grows large."""
    remaining = MAX_LINES

    def watch(frame, event, _):
        nonlocal remaining
        if frame.f_code.co_filename != FILE_NAME:
            return None
        lines_run.add(frame.f_lineno)
        remaining -= 1
        if remaining < 0:
            raise Untame("too many steps")
        for value in frame.f_locals.values():
            if isinstance(value, np.ndarray):
                value = float(np.abs(value).max(initial=0))
            if isinstance(value, int | float) and MAX_MAGNITUDE <= abs(value) < math.inf:
                raise Untame("a value is too large")
        return watch

    previous = sys.gettrace()
    sys.settrace(watch)
    try:
        return f(*args)
    finally:
        sys.settrace(previous)


def vet(source, at=("points", "exact_points")):
    """The share of lines that ran, and the largest slope seen. Raises if the program is unfit."""
    program = {}
    exec(compile(source, FILE_NAME, "exec"), program)
    f, lines_run, steepest = program["f"], set(), 0.0
    with np.errstate(all="raise", under="ignore"), contextlib.redirect_stdout(io.StringIO()):
        for args in (args for name in at for args in program[name]()):
            value = flatten(run_watched(f, moved(args), lines_run))
            along = direction(args, range(4))
            for step in (NUDGE, -NUDGE):
                if not np.abs(flatten(f(*moved(args, along, step))) - value).max() < (
                    MAX_SLOPE * NUDGE
                ):
                    raise Untame("too steep, or on a jump")
            nearby = flatten(f(*moved(args, direction(args, program["ARGNUMS"]), NUDGE)))
            steepest = max(steepest, np.abs(nearby - value).max() / NUDGE)
    return len(lines_run) / function_lines(source), steepest
