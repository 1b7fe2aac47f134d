"""In forward mode, refuses a result that depends on the phase of a vector where that is held still.

    w, v = eigh(a)           turn_v = where(is_held, 1j * v, 0);  any_v = v * noise
    y = f(v)           ->    turn_y = f'(v) * turn_v;             any_y = f'(v) * any_v
                             check(abs(turn_y) <= rounding * (abs(any_y) + abs(y)))

Reverse mode reads the same from a vector's cotangent: see `primitives.decompositions`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from s2sad.autodiff.activity import Activity
from s2sad.autodiff.forward import Tangents, conform
from s2sad.autodiff.spectral.ties import kind_of, padded
from s2sad.ir import builder as b
from s2sad.ir.nodes import Derivation, Function, Op, Value
from s2sad.ir.types import FLOAT
from s2sad.primitives import arrays, reductions
from s2sad.primitives.decompositions import LEAST_PIVOTS, pivots_of, qr, refuse_phases, svd
from s2sad.primitives.functions import absolute, cos, where
from s2sad.primitives.linalg import positions, resized, swapped

# The relative change of a decomposition's vectors, given the site's number and their position.
Change = Callable[[Op, int, int], Value]


def _turn(site: Op, number: int, position: int) -> Value:
    """At a rate of its own for each vector of each matrix, so that no two cancel."""
    if site.prim is svd:
        (_, m, n), short = b.dims(site.args[0]), site.args[1]
        u, v = resized(site.results[0], m, short), resized(swapped(site.results[2]), n, short)
        pivots = pivots_of(u, v)
    else:
        pivots = pivots_of(site.results[1], upper=site.attrs["upper"])
    axis, (count, length) = kind_of(site).vector_axes[position], b.dims(pivots)
    row, column = positions(matrix := site.args[0])
    mixed = b.convert(matrix * (row + math.e * 1j * column + 1j), FLOAT)
    digest = reductions.total(mixed, axes=(1, 2)) / (_size(matrix) + 1e-300)
    angles = arrays.expand(1e6 * digest + math.e * arrays.arange(count), [1])
    rates = 2.0 + cos(angles + arrays.arange(length) + math.sqrt(2) * number)
    held = where(absolute(pivots) <= LEAST_PIVOTS[site.attrs["is_single"]], rates, 0.0)
    held = padded(held, b.dims(site.results[position])[axis])
    return arrays.expand(held, [3 - axis]) * (1j if axis == 2 else -1j)


def _any_change(site: Op, number: int, position: int) -> Value:
    row, column = positions(site.results[position])
    return 2.0 + cos(row + math.e * column + number)


def _size(value: Value) -> Value:
    whole = arrays.expand(absolute(value), [0])
    return b.convert(reductions.total(whole, axes=tuple(range(whole.type.rank))), FLOAT)


class _Probe(Tangents):
    """Follows a `change` of the vectors of the `sites` to the outputs."""

    def __init__(
        self, entry: Function, derivation: Derivation, sites: Sequence[Op], change: Change
    ) -> None:
        vectors = [site.results[k] for site in sites for k in kind_of(site).vector_axes]
        super().__init__(Activity(entry, derivation, vectors))
        self.sites, self.change = sites, change
        with b.detached(None) as prologue:
            for param in filter(self.has_companion, entry.params):
                self.set(param, conform(None, param, own=True))
        self.run(prologue)

    def follow(self, op: Op) -> None:
        super().follow(op)
        for position in kind_of(op).vector_axes if op in self.sites else ():
            if self.has_companion(vectors := op.results[position]):
                moved = vectors * self.change(op, self.sites.index(op), position)
                self.set(vectors, conform(self.companions[vectors] + moved, vectors, own=True))


def refuse_held_phases(entry: Function, derivation: Derivation) -> None:
    sites = [op for op in entry.all_ops() if "order" in op.attrs and op.prim is not qr]
    if not (sites := [op for op in sites if op.args[0].type.kind == "c"]):
        return
    activity = Activity(entry, derivation)
    sites = [
        x for x in sites if any(activity.is_active(x.results[k]) for k in kind_of(x).vector_axes)
    ]
    if not sites:
        return
    turned, moved = (_Probe(entry, derivation, sites, change) for change in (_turn, _any_change))
    with b.extending(entry.body, sites[0].loc):
        for output in filter(turned.has_companion, activity.outputs):
            is_single = any(site.attrs["is_single"] for site in sites)
            worth = _size(moved.companion(output)) + _size(output)
            refuse_phases(_size(turned.companion(output)), worth, is_single)
