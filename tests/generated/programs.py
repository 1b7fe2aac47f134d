"""One program for each seed, as the text of a module.

The module defines `f(x, w, m, s, n)`, `ARGNUMS`, and where to differentiate it: `points()` in
general position, and `exact_points()` with zeros and ties. More points cost no further compile,
and take other paths. `DERIVATIVE` and `THREADS` say what is compiled, and how.
"""

import ast
import contextlib
import random

import numpy as np

from .grammar import Context, Module, Variable
from .grammar.context import indent, rules_that_do_not_compile
from .vetting import UNFIT, function_lines, vet

LONG = 40, 120  # lines in the functions
MIN_COVERAGE = 0.7
POINTS = 3
FAVOUR = 8
DERIVATIVES = {
    "reverse mode": 9,
    "forward mode": 3,
    "jvp of grad": 1,
    "grad of grad": 1,
    "forward Jacobian": 0.5,
    "reverse Jacobian": 0.5,
    "sparse Jacobian": 0.5,
    "Hessian": 0.5,
}
# Longer than the state that is held in numbers, and than a vector register with its remainder.
VECTOR_LENGTHS = 4, 4, 5, 5, 6, 6, 11, 19
PREAMBLE = (
    *(f"import {name}" for name in ("fractions", "itertools", "math", "statistics")),
    "import numpy as np",
    "from numba import prange",
    "from s2sad import checkpointed",
)


def generate(seed, backend="numpy", lines=LONG, without=(), favoured=(), used=None):
    """The first draft that is tame, mostly runs, and has a slope. `used` collects its rules."""
    rng = random.Random(seed)
    if backend != "numpy":
        without = {*without, *rules_that_do_not_compile()}
    factors = dict.fromkeys(favoured, FAVOUR) | dict.fromkeys(without, 0)
    (derivative,) = rng.choices(list(DERIVATIVES), list(DERIVATIVES.values()))
    for _ in range(5000):
        module = Module(rng, factors)
        # Beyond a gradient, the same program takes several times as long to compile.
        length = rng.triangular(*lines, lines[0]) if derivative.endswith("mode") else lines[0]
        source, exact = draft(module, length, derivative)
        if not lines[0] <= function_lines(source) <= lines[1]:
            continue
        with contextlib.suppress(*UNFIT):
            coverage, slope = vet(with_exact_points(source, []))
            if coverage >= MIN_COVERAGE and slope > 1e-2:
                if used is not None:
                    used.update(module.used)
                return with_exact_points(source, [p for p in exact if is_tame_at(source, p)])
    raise RuntimeError(f"seed {seed} gave no usable program")


def with_exact_points(source, points):
    return f"{source}\ndef exact_points():\n    return [{', '.join(points)}]\n"


def is_tame_at(source, point):
    with contextlib.suppress(*UNFIT):
        return vet(with_exact_points(source, [point]), ["exact_points"])


def draft(module, length, derivative):
    """A program of about `length` lines, and some candidates for its exact points."""
    rng = module.rng
    vector, matrix = (rng.choice(VECTOR_LENGTHS),), rng.choice([(2, 3), (3, 3), (3, 2), (3, 4)])
    parameters = [
        Variable("x", "array", vector),
        Variable("w", "array", vector),
        Variable("m", "array", matrix),
        Variable("s", "scalar"),
        Variable("n", "integer"),
    ]
    shape = rng.choice([vector, matrix])
    form = rng.choice(["{s}", "{s}", "{s}", "{a} + {s}", "{s}, {a}"])

    def result(c, scalar=None):
        array = c.array(shape) if "{a}" in form else None
        return form.format(s=scalar or f"({c.real()} + {c.scalar()})", a=array)

    c = Context(module, parameters, result, depth=rng.choice([1, 2, 2]))
    body = []
    while len(body) + sum(map(len, module.definitions)) + len(c.variables) < length:
        body += c.statements(1)
    body += ["total = 0.0", *observations(c), f"return {result(c, 'total')}"]
    order = rng.choice(["{}", "{}", "{}", "np.asfortranarray({})"])

    def point(array=module.literal, number=lambda: round(rng.uniform(-1.5, 1.5), 6)):
        arrays = [array(vector), array(vector), order.format(array(matrix))]
        return f"({', '.join(arrays)}, {number()}, {rng.randint(0, 4)})"

    def exact_point(zeros):
        values = [0.0] * zeros + [round(rng.uniform(-1.5, 1.5), 6) for _ in range(3)]

        def array(shape):
            if rng.random() < 0.3:
                return module.literal(shape)
            return f"np.array({np.reshape(rng.choices(values, k=np.prod(shape)), shape).tolist()})"

        return point(array, lambda: rng.choice(values))

    argnums = rng.choice([(0, 1, 2, 3), (0, 1, 2, 3), (0,), (0, 2), (0, 3), (2, 3), (1,)])
    if derivative.endswith("Jacobian") and module.calls_outside():
        derivative = "forward Jacobian"  # the others would have to repeat those calls
    lines = [
        *PREAMBLE,
        f"ARGNUMS = {argnums}",
        f"DERIVATIVE = {derivative!r}",
        f"THREADS = {rng.choice(['usual loops', 'every loop'])!r}",
        *module.constants,
        *(line for definition in module.definitions for line in definition),
        "def f(x, w, m, s, n):",
        *indent(body),
        "def points():",
        f"    return [{', '.join(point() for _ in range(POINTS))}]",
    ]
    return ast.unparse(ast.parse("\n".join(lines))) + "\n", [exact_point(k) for k in (0, 2, 30)]


def observations(c):
    """Let most variables reach the result, each entry with a slope of its own. Some stay dead."""
    for v in c.variables:
        term = {
            "scalar": f"math.sin({v})",
            "array": f"np.sum(np.sin({v} + {c.coefficient()}))",
            "joined": f"float({v})",
            "whole": f"float({v})",
            "items": f"{v}[0] * {v}[-1]",
            "log": f"sum({v})",
            "history": f"np.sum({v}[-1] * {v}[0])",
        }.get(v.sort)
        if term and c.chance(0.75):
            yield f"total += {c.coefficient()} * {term}"
