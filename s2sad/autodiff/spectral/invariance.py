"""Finds the decompositions whose vectors are used only in ways that no choice of basis changes.

    w, v = eigh(a)      w: (leg of degree 0)    v: (none, leg of degree 1)
    p = v * exp(w)      p: (none, leg of degree 1), and a `Weighting` to correct
    y = p @ v.T         the two legs are summed away, so y is invariant

An abstract interpretation (Cousot and Cousot, POPL 1977) gives each axis a role. As in a tensor
network, a leg is an axis that waits to be contracted: here, the one that counts the vectors. A
value may be moved about, multiplied along its other axes, weighted along that one, or have some of
its places picked. In the end the leg must be summed away in a product of two such values.
"""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from s2sad.autodiff.activity import Activity
from s2sad.autodiff.spectral import diagonals
from s2sad.autodiff.spectral.ties import kind_of
from s2sad.ir.families import Family
from s2sad.ir.nodes import Const, Function, Op, Value, constant
from s2sad.primitives import arrays, decompositions, functions, reductions
from s2sad.primitives.complex_numbers import imaginary
from s2sad.primitives.elementwise import Elementwise
from s2sad.primitives.linalg import Solve, swapped

STACK = "stack"  # the role of an axis that counts the matrices; most axes have none


@dataclass(frozen=True)
class Pick:
    """Some places along an `axis` of `parent`: a slice, or a vector of distinct indexes."""

    parent: Value
    axis: int
    index: tuple[Value, Value, Value] | Value

    @property
    def key(self) -> Hashable:
        """None for the first so many, which leaves each at the place that it had."""
        if isinstance(self.index, Value):
            return self.parent.shape[self.axis], self.index
        start, _, step = self.index
        if isinstance(start, Const) and not start.value and step.key in diagonals.UNIT_STEPS:
            return None
        return self.parent.shape[self.axis], *(bound.key for bound in self.index)


@dataclass(frozen=True)
class Leg:
    """The role of an axis that counts vectors, which began as an `axis` of `source`.

    `degree` is 0 for a function of the values alone, 1 for a value linear in each vector, and 2
    for the product of two such. `origin` made that product, unless it has been weighted since.
    """

    source: Value
    axis: int
    degree: int
    picks: tuple[Pick, ...] = ()
    origin: Op | None = None
    is_conjugate: bool = False  # of complex vectors; in a product, of the first

    @property
    def key(self) -> Hashable:
        return tuple(pick.key for pick in self.picks if pick.key is not None)


Roles = tuple[Leg | str | None, ...]


@dataclass(frozen=True)
class Weighting:
    """The operand at `position` is scaled along `axis` of the product, which has these `roles`.

    `weight` broadcasts against the product or is a vector; or it is the entries of one.
    """

    position: int
    roles: Roles
    axis: int
    weight: Value | tuple[Value, ...]
    is_function: bool  # of the value at its own place, and of numbers that all places share


@dataclass(frozen=True)
class Picking:
    pick: Pick
    leg: Leg  # of the result


@dataclass(frozen=True)
class Pairing:
    """Two legs meet, and are taken to count the same vectors along an `axis` of `like`."""

    legs: tuple[Leg, Leg]
    like: Value
    axis: int


Step = Weighting | Picking | Pairing


class _UnfollowedError(Exception):
    """The basis may matter to this use."""


def _require(condition: Any) -> None:
    if not condition:
        raise _UnfollowedError


def _degree(roles: Roles) -> int:
    return max((role.degree for role in roles if isinstance(role, Leg)), default=-1)


def _stack_axes(roles: Roles) -> list[int]:
    """Counted from the end, as broadcasting does."""
    return [k - len(roles) for k, role in enumerate(roles) if role == STACK]


def _reflected(role: Leg | str | None, is_parted: bool) -> Leg | str | None:
    """In the conjugate of a value, or in one of its parts, which only a product may be cut into."""
    if not isinstance(role, Leg):
        return role
    _require(role.degree == 2 or not is_parted)
    return dataclasses.replace(role, origin=None, is_conjugate=not role.is_conjugate)


def _varies(value: Value, axis: int) -> bool:
    return value.type.rank >= -axis and not diagonals.is_single(value.shape[axis])


class Uses:
    """The `roles` of the values made from the decomposition `site`, and the `steps` to correct."""

    def __init__(self, site: Op, function: Function, activity: Activity) -> None:
        self.activity, self.memory = activity, activity.memory
        self.roles: dict[Value, Roles] = {}
        self.steps: dict[Op, list[Step]] = defaultdict(list)
        self.site, self.is_complex = site, site.args[0].type.kind == "c"
        try:
            self._start()
            for op in function.body.walk():
                if any(arg in self.roles for arg in op.args):
                    self._visit(op)
            for block in function.body.blocks():
                passed = activity.outputs if block is activity.entry.body else block.results
                _require(not any(map(self._has_vectors, passed)))
            self.is_invariant = True
        except _UnfollowedError:
            self.is_invariant = False

    def _start(self) -> None:
        site = self.site
        _require(site.prim is not decompositions.qr)
        for position, axis in {kind_of(site).values: 1, **kind_of(site).vector_axes}.items():
            source = site.results[position]
            roles: list[Any] = [None if source.shape[0] == 1 else STACK, None, None]
            roles[axis] = Leg(source, axis, source.type.rank - 2, is_conjugate=position == 2)
            _require(not self.memory.is_written(source) or not self.activity.is_active(source))
            if not self.memory.is_written(source):
                self.roles[source] = tuple(roles[: source.type.rank])

    def _has_vectors(self, value: Value) -> bool:
        return _degree(self.roles.get(value, ())) > 0

    def _visit(self, op: Op) -> None:
        has_vectors = any(map(self._has_vectors, op.args))
        if has_vectors and not self.activity.is_active_op(op):
            return
        try:
            _require(len(op.results) == 1 and not op.blocks and not op.is_call)
            if isinstance(op.prim, Elementwise):
                roles = self._combined(op) if has_vectors else self._mapped(op)
            elif op.prim is reductions.matmul and has_vectors:
                roles = self._multiplied(op)
            elif isinstance(op.prim, Solve) and has_vectors:
                roles = self._solved(op)
            else:
                _require(not any(arg in self.roles for arg in op.args[1:]))
                roles = self._moved(op, self.roles[op.args[0]])
            if _degree(roles) >= 0:
                _require(not self.memory.is_written(op.result))
                _require(sum(_degree((role,)) == 2 for role in roles) <= 1)
                if _degree(roles) != 1:  # these are made again, from the same operands
                    _require(not any(map(self.memory.is_written, op.args)))
                self.roles[op.result] = roles
        except _UnfollowedError:
            if has_vectors:
                raise

    def _moved(self, op: Op, roles: Roles) -> Roles:
        if op.family is Family.COPY:
            moved = (None,) * (op.result.type.rank - len(roles)) + roles
            return self._with_same_stack(moved, op.args[0], op.result)
        if op.prim in (arrays.transpose, swapped):
            order = op.attrs.get("axes", (0, 2, 1))
            stack = [k for k in order if roles[k] == STACK]
            _require(stack == sorted(stack))
            return tuple(roles[k] for k in order)
        if op.prim is reductions.total:
            kept = tuple(role for k, role in enumerate(roles) if k not in op.attrs["axes"])
            summed = [roles[k] for k in op.attrs["axes"]]
            _require(all(role.degree != 1 for role in summed if isinstance(role, Leg)))
            _require(STACK not in summed or _degree(kept) < 0)
            return kept
        if op.prim is arrays.reshape:
            return self._reshaped(roles, op.args[0], op.result)
        return self._indexed(op, roles)

    def _with_same_stack(self, roles: Roles, old: Value, new: Value) -> Roles:
        """One axis may stretch: it then had only one matrix."""
        stack = _stack_axes(roles)
        _require(len(stack) < 2 or all(old.shape[k] == new.shape[k] for k in stack))
        return roles

    def _reshaped(self, roles: Roles, old: Value, new: Value) -> Roles:
        before, after = ([k for k, n in enumerate(v.shape) if n != 1] for v in (old, new))
        found: list[Any] = [None] * new.type.rank
        is_vector = len(before) == len(after) == 1
        while before and after and (is_vector or old.shape[before[-1]] == new.shape[after[-1]]):
            found[after.pop()] = roles[before.pop()]
        regrouped = {roles[k] for k in before} or {None}
        _require(regrouped == {None} or (regrouped == {STACK} and after))
        for axis in after:
            found[axis] = next(iter(regrouped))
        _require(sum(isinstance(r, Leg) for r in found) == sum(isinstance(r, Leg) for r in roles))
        return tuple(found)

    def _indexed(self, op: Op, roles: Roles) -> Roles:
        entries = diagonals.subscripts_of(op, self.site)
        _require(entries is not None)
        found: list[Any] = []
        axes = iter(range(len(roles)))
        for entry in entries or ():
            role = None if entry is None else roles[axis := next(axes)]
            if role is None:
                found += [None] * (entry.type.rank if isinstance(entry, Value) else 1)
            elif arrays.is_whole(entry):
                found.append(role)
            else:
                _require(isinstance(role, Leg) and role.degree < 2 and not self.steps.get(op))
                assert isinstance(role, Leg) and entry is not None
                _require(not isinstance(entry, Value) or diagonals.are_distinct(entry, op))
                _require(not diagonals.is_single(op.result.shape[len(found)]))
                pick = Pick(op.args[0], axis, entry)
                found.append(dataclasses.replace(role, picks=(*role.picks, pick)))
                if role.degree:
                    self.steps[op].append(Picking(pick, found[-1]))
        _require(not any(self.memory.is_written(arg) for arg in op.args[1:]))
        return tuple(found)

    def _aligned(self, values: Sequence[Value], result: Value) -> list[Roles]:
        """The roles of operands that broadcast to `result`, whose stacks must lie alike."""
        rows = [(None,) * (result.type.rank - v.type.rank) + self.roles[v] for v in values]
        _require(all(_stack_axes(row) == _stack_axes(rows[0]) for row in rows))
        return [self._with_same_stack(row, v, result) for row, v in zip(rows, values, strict=True)]

    def _mapped(self, op: Op) -> Roles:
        """A function of each value."""
        first, *others = self._aligned([v for v in op.args if v in self.roles], op.result)
        ((axis, leg),) = ((k - len(first), r) for k, r in enumerate(first) if isinstance(r, Leg))
        _require(all(isinstance(r := row[axis], Leg) and r.key == leg.key for row in others))
        _require(not any(_varies(v, axis) for v in op.args if v not in self.roles))
        return first

    def _combined(self, op: Op) -> Roles:
        exponent = constant(op.args[1]) if op.prim is functions.power else None
        is_square = op.prim is functions.square or exponent == 2
        operands = [op.args[0]] * 2 if is_square else op.args
        own = list(filter(self._has_vectors, operands))
        rows = self._aligned(own, op.result)
        _require(op.result.type.is_inexact)
        is_parted = own[0].type.kind == "c" and op.result.type.kind != "c"
        if self.is_complex and (is_parted or op.prim is functions.conjugate):
            _require(is_parted == (op.prim in (functions.cast, imaginary)))
            return tuple(_reflected(role, is_parted) for role in rows[0])
        if op.family is Family.SUM or op.prim in (functions.cast, functions.conjugate):
            return self._added(op, rows, is_whole=len(own) == len(operands))
        _require(is_square or op.family is Family.PRODUCT or op.prim is functions.divide)
        _require(op.prim is not functions.divide or not self._has_vectors(op.args[1]))
        if len(own) == 1:
            position = int(operands[1] is own[0])
            return self._scaled(op, position, rows[0], operands[1 - position])
        found = []
        for axis, pair in enumerate(zip(*rows, strict=True), -op.result.type.rank):
            legs = [role for role in pair if isinstance(role, Leg)]
            if len(legs) == 2:
                self._multiply(op, legs, op.result, axis)
                found.append(dataclasses.replace(legs[0], degree=2, origin=op))
            else:
                _require(not legs or not _varies(operands[pair[0] is legs[0]], axis))
                found.append(pair[0] or pair[1])
        return tuple(found)

    def _added(self, op: Op, rows: list[Roles], is_whole: bool) -> Roles:
        """Anything may be added to a product whose axis is only going to be summed."""
        found = []
        for axis, column in enumerate(zip(*rows, strict=True), -op.result.type.rank):
            first, last = column[0], column[-1]
            _require(_degree((first,)) == _degree((last,)))
            if isinstance(first, Leg) and isinstance(last, Leg) and len(op.args) > 1:
                is_alike = first.is_conjugate == last.is_conjugate or not self.is_complex
                _require((is_whole and is_alike) or first.degree == 2)
                self._pair(op, [first, last], op.result, axis)
                first = dataclasses.replace(first, origin=None)
            found.append(first)
        return tuple(found)

    def _multiply(self, op: Op, legs: Sequence[Leg], like: Value, axis: int) -> None:
        """A complex basis cancels only against its conjugate."""
        _require(legs[0].degree == legs[1].degree == 1)
        _require(legs[0].is_conjugate != legs[1].is_conjugate or not self.is_complex)
        self._pair(op, legs, like, axis)

    def _pair(self, op: Op, legs: Sequence[Leg], like: Value, axis: int) -> None:
        first, second = legs
        _require(first.key == second.key)
        lengths = {leg.source.shape[leg.axis] for leg in legs}
        if first.picks != second.picks or len(lengths) > 1:
            self.steps[op].append(Pairing((first, second), like, axis))

    def _scaled(self, op: Op, position: int, roles: Roles, factor: Value) -> Roles:
        varying = [k for k in range(-len(roles), 0) if _varies(factor, k) and roles[k] != STACK]
        if not any(isinstance(roles[k], Leg) for k in varying):
            return roles
        _require(len(varying) == 1)
        return self._weighted(op, position, roles, varying[0], factor, is_vector=False)

    def _weighted(
        self, op: Op, position: int, roles: Roles, axis: int, weight: Any, is_vector: bool
    ) -> Roles:
        leg = roles[axis]
        assert isinstance(leg, Leg)
        _require(leg.degree == 1 or leg.origin)
        own = self.roles.get(weight, ()) if isinstance(weight, Value) else ()
        place = -1 if is_vector else axis
        role = own[place] if len(own) >= -place else None
        is_function = isinstance(role, Leg) and (role.degree, role.key) == (0, leg.key)
        is_function &= _stack_axes(own) == _stack_axes(roles)
        _require(is_function or _degree(own) <= 0)
        self.steps[op].append(Weighting(position, roles, axis % len(roles), weight, is_function))
        settled = dataclasses.replace(leg, origin=None)
        return tuple(settled if k == axis % len(roles) else r for k, r in enumerate(roles))

    def _solved(self, op: Op) -> Roles:
        """A product with an inverse, as for the vectors of a generalised problem."""
        _require([self._has_vectors(x) for x in op.args[:2]] == [False, True])
        roles = self.roles[op.args[1]]
        _require(roles[1] is None and _degree(roles) == 1)
        return roles

    def _multiplied(self, op: Op) -> Roles:
        left, right = (
            self.roles[v] if self._has_vectors(v) else (None,) * v.type.rank for v in op.args
        )
        inner = -min(2, len(right))
        ends = left[-1], right[inner]
        found = left[:-1] + (right[-1:] if len(right) > 1 else ())
        if len(right) == 3:
            _require(_degree((left[0], right[0])) < 0)
            found = (left[0] or right[0], *found[1:])
        if all(map(self._has_vectors, op.args)):
            _require(STACK not in (*left[-2:], *right[-2:]))
            _require(len(right) < 3 or left[0] == right[0])
        _require(STACK not in ends)
        legs = [role for role in ends if isinstance(role, Leg)]
        if len(legs) == 2:
            self._multiply(op, legs, op.args[0], -1)
        if len(legs) != 1:
            return found
        position = int(ends[1] is legs[0])
        other, roles, axis = op.args[1 - position], (left, right)[position], (-1, inner)[position]
        _require(not self._has_vectors(other))
        if legs[0].degree == 2 and other.type.rank == 1:
            self._weighted(op, position, roles, axis, other, is_vector=True)
            return found
        diagonal = diagonals.diagonal_of(other, op, self.memory)
        _require(diagonal is not None)
        return self._weighted(op, position, roles, axis, diagonal, is_vector=True)
