"""Rewrites the uses of each decomposition, for one derivation.

    w, v = eigh(a)           w, v = eigh(a)    # where two values are close, v does not turn
    p = v * f(w)       ->    mixing = divided_differences(f, w) * (v.T @ a @ v)
                             p = override(v * f(w), v * f(w) + v @ mixing)    # only `a` varies

This is the formula of Daleckii and Krein (see Higham, "Functions of Matrices", SIAM, 2008). Where
the basis cancels, each weight f(w) along the vectors' axis is taken for the matrix f(V.T @ A @ V),
whose entries off the diagonal change by a divided difference of f times the `coupling`
V.T @ dA @ V. To pick some vectors is to give the others the weight 0.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from s2sad.autodiff.activity import Activity
from s2sad.autodiff.spectral import differences, ties
from s2sad.autodiff.spectral.differences import Sampled, Sampler, pairs, size
from s2sad.autodiff.spectral.invariance import Leg, Pairing, Picking, Uses, Weighting
from s2sad.autodiff.spectral.markers import override, taint
from s2sad.autodiff.spectral.spectra import Spectrum
from s2sad.autodiff.spectral.unfolding import Unfolding
from s2sad.errors import UnsupportedError
from s2sad.ir import builder as b
from s2sad.ir.aliases import root
from s2sad.ir.nodes import Const, Derivation, Function, Op, Value, Var
from s2sad.ir.rewriter import Rewriter
from s2sad.ir.shapes import broadcast_shapes, extent_of
from s2sad.ir.types import Type
from s2sad.optimize.simplify import simplify
from s2sad.primitives import arrays, effects, reductions
from s2sad.primitives.decompositions import Decomposition, svd
from s2sad.primitives.functions import cast, chain, divide, equal, power, square, where

_MISMATCH = "vectors of different eigenvalues or singular values are broadcast against each other"


@dataclass
class _Site:
    op: Op
    uses: Uses
    spectrum: Spectrum


def _stretched(places: Value, length: Value) -> Value:
    return places if places.shape == (extent_of(length),) else arrays.broadcast(places, length)


def without_kinks(entry: Function, derivation: Derivation) -> Function:
    """A higher derivative needs the true slope of a singular value at 0, or s**2 would be flat."""
    kinks = [op for op in entry.all_ops() if "kink" in op.attrs]
    if not kinks:
        return entry
    activity = Activity(entry, derivation)
    for op in kinks:
        if activity.is_active(op.args[0]):
            home = next(block for block in entry.all_blocks() if op in block.ops)
            with b.detached(op.loc) as nowhere:
                lengths, never = b.dims(op.result), b.as_value(np.False_)
                never = arrays.broadcast(never, *lengths) if lengths else never
            position = home.ops.index(op)
            home.ops[position : position + 1] = nowhere.ops
            home.substitute({op.result: never})
    return simplify(entry)


class Corrector(Rewriter):
    def __init__(self, activity: Activity) -> None:
        super().__init__()
        self.activity = activity
        self.uses = {
            op: Uses(op, function, activity)
            for function in activity.entry.reachable()
            for op in function.body.walk()
            if isinstance(op.prim, Decomposition)
            if any(activity.is_active(op.results[k]) for k in ties.kind_of(op).vector_axes)
        }
        casts = (op for op in activity.entry.all_ops() if op.prim is cast)
        self.narrowed = {root(op.args[0]) for op in casts if op.result.type.dtype.char in "fF"}
        self.sites: list[_Site] = []

    def frozen(self, old: Value) -> Value:
        """Constant to this derivative."""
        new = self.get(old)
        return override(new) if isinstance(new, Var) and new.type.is_inexact else new

    def rewrite(self, op: Op) -> Sequence[Value]:
        if op in self.uses:
            return self._decomposition(op)
        if op.prim is svd and self.activity.is_active(op.results[1]):
            return self._with_kink_at_zero(op)
        steps = [(site, step) for site in self.sites for step in site.uses.steps.get(op, ())]
        if not steps:
            return super().rewrite(op)
        args = self.get_all(op.args)
        for site, step in steps:
            if isinstance(step, Weighting) and not step.is_function:
                args[step.position] = self._tainted_for_any_weights(op, site, step, args)
        result = b.emit(op.prim, args, op.attrs)[0]
        for site, step in steps:
            if isinstance(step, Pairing):
                self._check_pairing(site, step, result if step.like is op.result else args[0])
            elif isinstance(step, Picking):
                result = self._picked(op, site, step, result)
            else:
                result = self._weighted(op, site, step, result)
        return [result]

    def _with_kink_at_zero(self, op: Op) -> list[Value]:
        """Singular values that are used alone have the slope 0 at 0, as `abs` has."""
        u, values, *rest = super().rewrite(op)
        return [u, override(values, where(equal(values, 0.0, kink=True), 0.0, values)), *rest]

    def _decomposition(self, op: Op) -> list[Value]:
        order, args = op.attrs.get("order", 0) + 1, self.get_all(op.args)
        tolerance = ties.Tolerance(not self.narrowed.isdisjoint(op.results), order)
        attrs = {"order": order, "is_single": tolerance.is_single}
        results = b.emit(op.prim, args, op.attrs | attrs)
        uses, frozen = self.uses[op], [override(x) if x.type.is_array else x for x in results]
        if uses.is_invariant:
            spectrum = Spectrum(op, args, frozen, tolerance)
            self.sites.append(_Site(op, uses, spectrum))
            return spectrum.unturned(results)
        for position, axis in ties.kind_of(op).vector_axes.items():
            flag = ties.flag(tolerance.arbitrary_columns(op, frozen, position))
            results[position] = taint(results[position], arrays.expand(flag, [3 - axis]), op)
        return results

    def _places(self, leg: Leg, length: Value | None = None) -> Value:
        """Which vector each place along a leg stands for."""
        places = arrays.arange(b.dims(self.get(leg.source))[leg.axis])
        for pick in leg.picks:
            places = _stretched(places, b.dims(self.get(pick.parent))[pick.axis])
            if isinstance(pick.index, Value):
                places = arrays.take(places, self.get(pick.index), unique=True)
            else:
                start, stop, step = self.get_all(pick.index)
                places = arrays.view(places, [(start, stop, step)])
        return places if length is None else _stretched(places, length)

    def _check_pairing(self, site: _Site, step: Pairing, like: Value) -> None:
        first, second = (self._places(leg, b.dims(like)[step.axis]) for leg in step.legs)
        is_sound = ties.count(first.ne(second), 0).eq(0) | ~site.spectrum.is_close
        effects.require(is_sound, UnsupportedError, str(UnsupportedError(_MISMATCH, b.cursor.loc)))

    def _amended(
        self,
        site: _Site,
        value: Value,
        correction: Callable[[], Value] | None,
        flag: Callable[[], Value] | None,
    ) -> Value:
        """With a correction to its derivative, and a flag, while two values are close."""

        def close() -> list[Value]:
            found = [value, *([arrays.copy(flag())] if flag else [])]
            if correction:
                change = correction()
                change = arrays.sized(change, *b.dims(value)) if change.type.rank else change
                found[0] = value + b.convert(change, value.type)
            return found

        def apart() -> list[Value]:
            ones = arrays.broadcast(1.0, *[1] * value.type.rank)
            return [value, *([arrays.copy(ones)] if flag else [])]

        guide, *found = b.branch(site.spectrum.is_close, close, apart)
        amended = override(value, guide) if correction else value
        return taint(amended, found[0], site.op) if flag else amended

    def _picked(self, op: Op, site: _Site, step: Picking, result: Value) -> Value:
        """The vectors that are picked still turn towards those that are not."""
        pick, roles, spectrum = step.pick, site.uses.roles[op.args[0]], site.spectrum
        parent, leg = self.get(pick.parent), roles[pick.axis]
        assert isinstance(leg, Leg)
        form = Unfolding(b.dims(parent), roles, pick.axis)
        picked = Unfolding(b.dims(result), site.uses.roles[op.result], step.leg)

        def pairs_across() -> tuple[Value, Value, Value, Value]:
            rows, columns = self._places(leg, form.length), self._places(step.leg)
            is_in = ties.count(arrays.expand(rows, [1]).eq(columns), 1) > 0
            return rows, columns, arrays.expand(is_in, [1]), spectrum.tied(rows, columns)

        def correction() -> Value:
            rows, columns, is_in, tied = pairs_across()
            rates = differences.quotients(Const(-1.0), spectrum.gaps(rows, columns), is_in | tied)
            mixing = rates * spectrum.coupled(rows, columns, leg.is_conjugate)
            turned = form.mixed(self.frozen(pick.parent), mixing)
            if op.prim is not arrays.view:
                return turned
            entries = list(arrays.subscripts(Op(op.prim, self.get_all(op.args), op.attrs)))
            entries[[k for k, s in enumerate(entries) if s is not None][pick.axis]] = arrays.WHOLE
            return arrays.view(turned, entries)

        def flag() -> Value:
            _, _, is_in, tied = pairs_across()
            return picked.spread(ties.flag(ties.count(tied & ~is_in, 1) > 0))

        return self._amended(site, result, correction, flag)

    def _unfolded(self, op: Op, step: Weighting) -> tuple[Unfolding, Leg]:
        """Of the product, before any sum."""
        shapes = [self.get(v).shape for v in op.args]
        shape = shapes[step.position] if op.prim is reductions.matmul else broadcast_shapes(shapes)
        leg = step.roles[step.axis]
        assert isinstance(leg, Leg)
        return Unfolding(list(map(b.measure, shape)), step.roles, step.axis), leg

    def _weights(self, op: Op, step: Weighting, form: Unfolding) -> Value:
        if isinstance(step.weight, Value):
            return self._rows(op, form, self.frozen(step.weight))
        dtype = op.result.type.dtype
        entries = [b.convert(self.frozen(entry), Type(dtype)) for entry in step.weight]
        return self._rows(op, form, arrays.pack(*entries, shape=(len(entries),), dtype=dtype))

    def _rows(self, op: Op, form: Unfolding, weight: Value) -> Value:
        wide = b.convert(weight, Type(np.promote_types(weight.type.dtype, np.float64)))
        if op.prim is reductions.matmul:
            return arrays.broadcast(wide, form.count, form.length)
        return form.rows(wide)

    def _sampled(self, op: Op, site: _Site, step: Weighting, form: Unfolding) -> Sampled:
        roles = site.uses.roles

        def along(function: Value) -> int:
            return next(k for k, role in enumerate(roles[function]) if isinstance(role, Leg))

        assert isinstance(step.weight, Value)
        sampler = Sampler(site.op.results[ties.kind_of(site.op).values], roles, self.frozen, along)
        found = sampler.spanning(step.weight, form.length)
        return found.map(functools.partial(self._rows, op, form))

    def _tainted_for_any_weights(
        self, op: Op, site: _Site, step: Weighting, args: Sequence[Value]
    ) -> Value:
        """Tied vectors must have weights that are equal, and stay so."""
        (form, leg), operand = self._unfolded(op, step), args[step.position]
        entries = [step.weight] if isinstance(step.weight, Value) else step.weight

        def flag() -> Value:
            places = self._places(leg, form.length)
            tied = site.spectrum.tied(places, places)
            if not any(map(self.activity.is_active, entries)):
                first, second = pairs(self._weights(op, step, form))
                tied = tied & first.ne(second)
            return form.spread(ties.flag(ties.count(tied, 1) > 0))

        is_matmul = op.prim is reductions.matmul
        whole = operand if is_matmul else arrays.broadcast(operand, *form.lengths)
        return self._amended(site, whole, None, flag)

    def _weighted(self, op: Op, site: _Site, step: Weighting, result: Value) -> Value:
        (form, leg), spectrum = self._unfolded(op, step), site.spectrum

        def correction() -> Value:
            places = self._places(leg, form.length)
            first, second = pairs(self._weights(op, step, form))
            if step.is_function:
                sampled, epsilon = self._sampled(op, site, step, form), spectrum.tolerance.epsilon
                values = spectrum.at(places)
                rates = differences.divided_differences(sampled, values, spectrum.scale, epsilon)
            else:
                gaps = spectrum.gaps(places, places)
                left_out = spectrum.tied(places, places) | gaps.eq(0)
                rates = differences.quotients(first - second, gaps, left_out)
            rates = -(rates / first) / second if op.prim is divide else rates
            mixing = chain(rates, spectrum.coupled(places, places, leg.is_conjugate))
            turned = self._turned(site, op.args[step.position], leg, mixing, form)
            is_summed = result.type.rank < turned.type.rank
            return reductions.total(turned, axes=(step.axis,)) if is_summed else turned

        may_damp = site.op.prim is svd and step.is_function
        may_damp &= result.type.rank == len(step.roles)
        flag = functools.partial(self._damping, op, site, step) if may_damp else None
        return self._amended(site, result, correction, flag)

    def _damping(self, op: Op, site: _Site, step: Weighting) -> Value:
        """0 where a weight goes as a power of a vanishing singular value, and 1 elsewhere.

        The rule's division by that value then magnifies no rounding.
        """
        form, leg = self._unfolded(op, step)
        f, tolerance = self._sampled(op, site, step, form), site.spectrum.tolerance
        values = site.spectrum.at(self._places(leg, form.length))
        is_accurate = f.noise <= tolerance.epsilon**0.75 * size(f.value)
        is_power = (values > 1e-300) & is_accurate & (size(f.value) <= 2.5 * values * size(f.slope))
        is_flat = f.value.eq(0) & f.slope.eq(0) & (op.prim is not divide)
        is_null = tolerance.vanishes(values, site.spectrum.scale)
        return form.spread(where(is_null & (is_power | is_flat), 0.0, 1.0))

    def _turned(self, site: _Site, old: Value, leg: Leg, mixing: Value, form: Unfolding) -> Value:
        """`old`, with `mixing` applied to its vectors: to those of one factor, in a product."""
        if leg.degree == 1:
            return form.mixed(self.frozen(old), mixing)
        assert old.op is not None
        op, roles = old.op, site.uses.roles

        def axis_in(value: Value) -> int | None:
            found = (k for k, r in enumerate(roles.get(value, ())) if getattr(r, "origin", None))
            return next(found, None)

        if op is leg.origin:
            own = Unfolding(b.dims(self.get(old)), roles[old], axis_in(old) or 0)
            other = op.args[0] if op.prim in (square, power) else op.args[1]
            return own.mixed(self.frozen(op.args[0]), mixing) * self.frozen(other)
        args = [
            self.frozen(arg)
            if axis_in(arg) is None
            else arrays.copy(b.convert(self._turned(site, arg, leg, mixing, form), arg.type))
            for arg in op.args
        ]
        return b.emit(op.prim, args, op.attrs)[0]
