"""Gradients by finite differences of plain Python. Nothing here knows of s2sad."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .case import Case
from .trees import is_float, is_number, leaves, map_leaves


def cotangent_for(out: Any) -> Any:
    """A fixed random cotangent shaped like `out`; ones would hide a wrong permutation."""
    rng = np.random.default_rng(7)

    def draw(leaf: Any) -> Any:
        if not is_float(leaf):
            return None
        weights = rng.uniform(0.5, 1.5, np.shape(leaf)).astype(np.asarray(leaf).dtype)
        return weights if isinstance(leaf, np.ndarray) else float(weights)

    return map_leaves(draw, out)


def _widen(leaf: Any) -> Any:
    if not is_number(leaf):
        return leaf
    return np.array(leaf, dtype=np.float64) if isinstance(leaf, np.ndarray) else float(leaf)


def _nudged(tree: Any, position: int, index: tuple[int, ...], step: float) -> Any:
    counter: Iterator[int] = iter(range(1 << 30))

    def nudge(leaf: Any) -> Any:
        leaf = _widen(leaf)
        if next(counter) != position:
            return leaf
        if isinstance(leaf, np.ndarray):
            leaf[index] += step
            return leaf
        return leaf + step

    return map_leaves(nudge, tree)


def finite_differences(case: Case, cotangent: Any = None, step: float = 1e-4) -> list[list[Any]]:
    """Fourth-order central differences: for each argnum, one array per numeric leaf."""

    def objective(argnum: int, position: int, index: tuple[int, ...], h: float) -> float:
        args = list(map_leaves(lambda a: _widen(a) if is_float(a) else a, case.fresh_args()))
        args[argnum] = _nudged(case.args[argnum], position, index, h)
        outs = leaves(case.fn(*args))
        weights = [1.0] * len(outs) if cotangent is None else leaves(cotangent)
        pairs = zip(outs, weights, strict=True)
        return float(sum(np.sum(o * w) for o, w in pairs if w is not None and is_number(o)))

    result = []
    for argnum in case.argnums:
        per_leaf = []
        for position, leaf in enumerate(leaves(case.args[argnum])):
            if not is_number(leaf):
                continue
            slope = np.zeros(np.shape(leaf))
            for index in np.ndindex(slope.shape):
                h = step * max(1e-2, abs(float(np.asarray(leaf)[index])))
                f = [objective(argnum, position, index, k * h) for k in (-2, -1, 1, 2)]
                slope[index] = (f[0] - 8 * f[1] + 8 * f[2] - f[3]) / (12 * h)
            per_leaf.append(slope)
        result.append(per_leaf)
    return result


def slope(fn, *args):
    """The gradient in the first argument."""
    return finite_differences(Case(fn, args))[0][0]
