"""One program for each seed, as the text of a module.

The module defines `f(x, w, m, s, n)`, the `points()` at which to differentiate it, `ARGNUMS`
and what to try `FURTHER`. Several points cost no further compile, and take different paths.
"""

import ast
import contextlib
import random

from hypothesis import strategies

from .grammar import Context, Module, Variable
from .grammar.context import indent
from .vetting import Untame, vet

MAX_SOURCE_LINES = 110
MIN_COVERAGE = 0.7
POINTS = 3
FURTHER = (*[None] * 9, "second order", "second order", "forward", "reverse", "sparse", "hessian")


def programs(stream=0, longest=MAX_SOURCE_LINES):
    """A strategy of `(seed, source)`; different streams share no seeds.

    Hypothesis draws only the seed. Its own choices lean to the smallest programs and its
    shrinker would compile thousands, so `reducer` does the shrinking.
    """
    seeds = strategies.binary(min_size=3, max_size=3).map(
        lambda drawn: (stream << 24) + int.from_bytes(drawn)
    )
    return seeds.map(lambda seed: (seed, generate(seed, longest=longest)))


def generate(seed, without=(), used=None, longest=MAX_SOURCE_LINES):
    """The first draft that is tame, mostly runs, and has a slope. `used` collects its rules."""
    rng = random.Random(seed)
    for _ in range(5000):
        module = Module(rng, without)
        source = draft(module, min(longest // 6, 8))
        if source[: source.index("def points")].count("\n") > longest:
            continue
        with contextlib.suppress(Untame, FloatingPointError, OverflowError):
            coverage, slope = vet(source)
            if coverage >= MIN_COVERAGE and slope > 1e-2:
                if used is not None:
                    used.update(module.used)
                return source
    raise RuntimeError(f"seed {seed} gave no usable program")


def draft(module, most_statements):
    rng = module.rng
    vector, matrix = (rng.choice([4, 5, 6]),), rng.choice([(2, 3), (3, 3), (3, 2), (3, 4)])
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
    body = c.statements(rng.randint(min(3, most_statements - 1), most_statements))
    body += ["total = 0.0", *observations(c), f"return {result(c, 'total')}"]

    def point():
        m = module.literal(matrix)
        arrays = [module.literal(vector), module.literal(vector), order.format(m)]
        return f"({', '.join(arrays)}, {rng.uniform(-1.5, 1.5):.6f}, {rng.randint(0, 4)})"

    order = rng.choice(["{}", "{}", "{}", "np.asfortranarray({})"])
    argnums = rng.choice([(0, 1, 2, 3), (0, 1, 2, 3), (0,), (0, 2), (0, 3), (2, 3), (1,)])
    lines = [
        "import itertools",
        "import math",
        "import numpy as np",
        "from numba import prange",
        "from s2sad import checkpointed",
        f"ARGNUMS = {argnums}",
        f"FURTHER = {rng.choice(FURTHER)!r}",
        *module.constants,
        *(line for definition in module.definitions for line in definition),
        "def f(x, w, m, s, n):",
        *indent(body),
        "def points():",
        f"    return [{', '.join(point() for _ in range(POINTS))}]",
    ]
    return ast.unparse(ast.parse("\n".join(lines))) + "\n"


def observations(c):
    """Let most variables reach the result, each entry with a slope of its own. Some stay dead."""
    for v in c.variables:
        term = {
            "scalar": f"math.sin({v})",
            "array": f"np.sum(np.sin({v} + {c.coefficient()}))",
            "items": f"{v}[0] * {v}[-1]",
            "log": f"sum({v})",
            "history": f"np.sum({v}[-1] * {v}[0])",
        }.get(v.sort)
        if term and c.chance(0.75):
            yield f"total += {c.coefficient()} * {term}"
