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

    def change(args, argnums, start, end):
        along = direction(args, argnums)
        before, after = (flatten(f(*moved(args, along, NUDGE * k))) for k in (start, end))
        return np.abs(after - before).max() / NUDGE

    with np.errstate(all="raise", under="ignore"), contextlib.redirect_stdout(io.StringIO()):
        for name in at:
            near = int(name == "exact_points")  # which may be on a jump: rounding has no say there
            for args in program[name]():
                run_watched(f, moved(args), lines_run)
                for side in (1, -1):
                    if not change(args, range(4), side * near, side * (near + 1)) < MAX_SLOPE:
                        raise Untame("too steep, or on a jump")
                steepest = max(steepest, change(args, program["ARGNUMS"], 1, 2))
    return len(lines_run) / function_lines(source), steepest
