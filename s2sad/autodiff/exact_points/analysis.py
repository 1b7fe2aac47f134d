"""What can be told of a program's roots, kinks and equalities before it runs.

    r = sqrt(x * x + y * y)      a root, whose radicand has no slope where it is zero
    a = abs(z)                   a kink
    m = maximum(2 * z, 0)        another, which switches together with that one
    if z == 1: ...               an equality, which decides something

These are the elementals without a derivative of Griewank and Walther, "Evaluating Derivatives"
(2008), chapter 14.
"""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterator

from s2sad.autodiff.activity import Activity
from s2sad.errors import Location
from s2sad.ir.aliases import flows
from s2sad.ir.families import Family
from s2sad.ir.nodes import Block, Const, Derivation, Function, Op, Value, Var, constant, users_in
from s2sad.primitives import effects, reductions
from s2sad.primitives import functions as f
from s2sad.primitives.elementwise import Elementwise
from s2sad.primitives.exact_points import tie, with_slope_of

COMPARISONS = (Family.EQUALITY, Family.ORDERING)
KINKS = (Family.MAGNITUDE, Family.EXTREME, Family.SIGN)
GREATER = (f.greater, f.greater_equal)
OR_EQUAL = (f.less_equal, f.greater_equal)
ARCS = (f.arcsin, f.arccos, f.arccosh)  # the roots that are at 1


def exponent_of(op: Op) -> float:
    """That of a constant, real power, and otherwise NaN."""
    exponent = constant(op.args[1]) if op.family is Family.POWER else None
    return exponent if isinstance(exponent, int | float) else math.nan


def is_root(op: Op) -> bool:
    """Whether `op` may rise from zero like a root, as `arccos` does from 1."""
    is_power = op.family is Family.POWER and (
        0 < exponent_of(op) < 1 or is_float_variable(op.args[1])
    )
    return (is_power or op.family is Family.ROOT) and op.result.type.is_inexact


def moves_entries(op: Op) -> bool:
    return op.family is Family.REARRANGEMENT or (op.family is Family.COPY and op.prim.takes_lengths)


def keeps_entries(op: Op) -> bool:
    return op.family in (Family.REARRANGEMENT, Family.COPY) or op.prim is f.cast


def is_unexplored(op: Op) -> bool:
    """Whether the program is lowered only up to `op`, since no run has come this way yet."""
    return op.prim is effects.expect and op.attrs["form"] is None


def is_float_variable(value: Value) -> bool:
    return isinstance(value, Var) and value.type.is_inexact


def has_candidates(program: Function, derivation: Derivation) -> bool:
    """A quick look, which spares most programs the analysis."""
    ops = [op for op in program.all_ops() if any(map(is_float_variable, op.args))]
    always = (*COMPARISONS, Family.MAGNITUDE, Family.SIGN)
    extremes = (op for op in ops if op.family is Family.EXTREME or op.prim is reductions.smallest)
    is_found = any(op.family in always or op.prim is tie or is_root(op) for op in ops)
    return is_found or (derivation.is_nested and any(extremes))


def upstream(value: Value, passes: Callable[[Op], bool]) -> list[Value]:
    """`value`, and what it is computed from by the operations that `passes` accepts."""
    found = {value: None}
    waiting = [value]
    while waiting:
        if (op := waiting.pop().op) is not None and not op.blocks and passes(op):
            new = [arg for arg in op.args if isinstance(arg, Var) and arg not in found]
            found.update(dict.fromkeys(new))
            waiting += new
    return list(found)


def switch_of(op: Op) -> tuple[Value, Value]:
    """The two values whose equality is the exact point of a kink or a comparison."""
    if op.family in (Family.MAGNITUDE, Family.SIGN):
        return op.args[-1], Const(0.0)
    return op.args[0], op.args[1]


def linear_form(first: Value, second: Value) -> tuple[Hashable, bool]:
    """A name for `first - second` that its multiples share, and whether it is a positive one."""
    terms: dict[Var | None, float] = defaultdict(float)
    waiting = [(first, 1.0, 6), (second, -1.0, 6)]
    while waiting:
        value, weight, depth = waiting.pop()
        if not isinstance(value, Var):
            terms[None] += weight * float(constant(value).real)
        elif depth and value.op is not None and (parts := _linear_parts(value.op)):
            waiting += [(part, weight * factor, depth - 1) for part, factor in parts]
        else:
            terms[value] += weight
    ordered = sorted((var.serial if var else 2**62, w) for var, w in terms.items() if w)
    leading = ordered[0][1] if ordered else 1.0
    return tuple((serial, w / leading) for serial, w in ordered), leading > 0


def _linear_parts(op: Op) -> list[tuple[Value, float]]:
    if factors := (1,) if op.prim is f.cast else op.prim.signs:
        return list(zip(op.args, factors, strict=True))
    if op.prim is f.multiply and isinstance(op.args[0], Const):
        return [(op.args[1], float(op.args[0].value.real))]
    if op.prim is f.divide and (divisor := constant(op.args[1])):
        return [(op.args[0], 1 / float(divisor.real) if divisor.real else 0.0)]
    return []


class Analysis:
    """`places` are those of the user's own operations, as against an inner derivative's."""

    def __init__(
        self, program: Function, derivation: Derivation, places: Container[Location | None]
    ) -> None:
        self.program, self.is_nested = program, derivation.is_nested
        self.activity = Activity(program, derivation)
        self.memory = self.activity.memory
        self.users = users_in(program.all_blocks())
        self.ops = [op for op in program.all_ops() if op.loc in places]

    def may_vary(self, value: Value) -> bool:
        """In this derivative, or in one around it."""
        if (op := value.made_by(effects.stop_gradient)) and op.attrs["only"] is None:
            return False
        return is_float_variable(value) if self.is_nested else self.activity.is_varied(value)

    @functools.cached_property
    def roots(self) -> list[Op]:
        found = (op for op in self.ops if is_root(op) and self.activity.is_useful(op.result))
        return [op for op in found if any(map(self.may_vary, op.args[: 1 + (op.prim is f.hypot)]))]

    @functools.cached_property
    def kinks(self) -> list[list[Op]]:
        """The kinks, signs and orderings that matter, in groups that switch together."""
        groups: dict[Hashable, list[Op]] = defaultdict(list)
        for op in self.ops:
            if op.family in (Family.MAGNITUDE, Family.EXTREME):
                matters = op.result.type.kind == "f" and self.activity.is_useful(op.result)
            else:
                matters = op.family in (Family.SIGN, Family.ORDERING) and self.decides(op.result)
            if matters and any(map(self.may_vary, switch_of(op))):
                groups[linear_form(*switch_of(op))[0]].append(op)
        return list(groups.values())

    def decides(self, value: Value) -> bool:
        """Whether `value` is used for more than raising errors."""
        return any(
            not isinstance(user, Op)
            or (self.decides(user.result) if user.family is Family.LOGIC else self.acts(user))
            for user in self.users[value]
        )

    def acts(self, op: Op) -> bool:
        """Whether `op` may change a result, rather than raise, print or do nothing."""
        if op.is_if and any(x.prim.writes or x.is_call or is_unexplored(x) for x in op.walk()):
            return True
        if op.is_if or op.prim is f.where:
            return any(map(self.decides, op.results))
        return op.prim not in (effects.check, effects.show, effects.fail, tie)

    @functools.cached_property
    def owners(self) -> dict[Block, Op]:
        return {block: op for op in self.program.all_ops() for block in op.blocks}

    def hidden_in(self, condition: Value) -> set[Var]:
        """What the `and` and `or` behind `condition` compute on one side only."""
        parts = upstream(condition, lambda op: op.result.type.kind == "b")
        regions = [part.op for part in parts if part.op and part.op.blocks]
        own = {var for op in regions for side in op.blocks for var in side.all_defined()}
        return own.union(*(self.hidden_in(op.args[0]) for op in regions if op.is_if))

    def is_positive(self, value: Value) -> bool:
        op = value.made_by(f.add)
        offsets = [constant(arg) for arg in (op.args if op else ()) if isinstance(arg, Const)]
        return bool(offsets) and offsets[0].real > 0 and self.is_flat_at_zero(value)

    @functools.cached_property
    def _sources(self) -> dict[Value, list[Value]]:
        sources: dict[Value, list[Value]] = defaultdict(list)
        for flow in (flow for op in self.program.all_ops() for flow in flows(op)):
            sources[flow.target].append(flow.source)
        return sources

    def is_flat_at_zero(self, value: Value, exactly: bool = False) -> bool:
        """Whether `value` is a sum of squares, and so has no slope wherever it is zero.

        Unless `exactly`, terms that are not differentiated are taken to be softenings.
        """
        seen, waiting = {value}, [value]
        while waiting:
            term = waiting.pop()
            if not self.activity.is_varied(term) and (not exactly or self._adds_squares(term)):
                continue
            if (parts := self._summands(term)) is None:
                return False
            waiting += (part for part in parts if part not in seen)
            seen.update(parts)
        return True

    def _adds_squares(self, data: Value) -> bool:
        if (op := data.op) is None or self.memory.is_written(data):
            return bool(constant(data) == 0)
        if op.prim in (f.add, reductions.total):
            return all(map(self._adds_squares, op.args))
        return is_square(op) and not exponent_of(op) > 2

    def _summands(self, value: Value) -> list[Value] | None:
        """What must be sums of squares for `value` to be one."""
        if self.memory.is_written(value) or not self.activity.is_varied(value):
            return None
        op = value.op
        if op is None or op.is_region:
            return self._sources.get(value)
        if value.type.kind == "c":  # such squares can cancel
            return None
        if is_square(op):
            return []
        varied = [arg for arg in op.args if self.activity.is_varied(arg)]
        if op.prim is f.add:
            return op.args
        if (
            op.prim in (f.where, reductions.total)
            or op.family is Family.EXTREME
            or keeps_entries(op)
        ):
            return varied
        if op.prim is with_slope_of:
            return op.args[1:]
        if op.prim in (f.multiply, f.divide) and any(map(_is_negative, op.args)):
            return None
        if op.prim is f.multiply and any(self._repeats_factor(op, k) for k in (0, 1)):
            return []
        is_scaled = op.prim is f.multiply or (op.prim is f.divide and varied[0] is op.args[0])
        return varied if is_scaled and len(varied) == 1 else None

    def _repeats_factor(self, op: Op, position: int) -> bool:
        inner = op.args[position].made_by(f.multiply)
        if inner is None or any(map(_is_negative, inner.args)):
            return False
        return op.args[1 - position] in inner.args

    def has_flat_radicand(self, root: Op) -> bool:
        if root.prim is f.hypot or root.family is Family.MAGNITUDE:
            return True
        return (root.prim is f.sqrt or root.family is Family.POWER) and self.is_flat_at_zero(
            root.args[0]
        )

    def downstream(self, source: Op) -> Iterator[tuple[Op, int]]:
        """What carries on the slope of `source`, with how many operands bring it.

        This goes out of branches, and into arrays for as long as it is linear. It does not follow
        a recurrence, such as a Cholesky factorisation, in which everything meets everything.
        """
        reached: set[Value] = {source.result}
        waiting = [(value, not self.activity.feeds_back(source)) for value in reached]
        while waiting:
            value, is_linear = waiting.pop()
            for user in self.users[value]:
                if not isinstance(user, Op):
                    owner = self.owners.get(user)
                    results = owner.results if owner and owner.is_if else []
                    pairs = zip(user.results, results, strict=False)
                    onward: list[Value] = [result for x, result in pairs if x is value]
                    stays_linear = is_linear
                else:
                    given = [k for k in user.prim.differentiable(user) if user.args[k] in reached]
                    if not given or _is_pole(user, given):
                        continue
                    yield user, len(given)
                    stays_linear = is_linear and is_linear_in(user, given)
                    stored = self.memory.of(user.args[0]).roots if user.prim.writes else []
                    onward = [*user.results, *(stored if is_linear else ())]
                waiting += ((var, stays_linear) for var in onward if var not in reached)
                reached.update(onward)

    def is_curved(self, value: Value) -> bool:
        """Whether `value` may touch zero without crossing it, as `cos(x) - 1` does."""
        terms = upstream(value, lambda op: self.is_affine(op) or op.family is Family.EXTREME)
        return any(
            (is_square(op) or (isinstance(op.prim, Elementwise) and not op.prim.is_cheap(op)))
            and self.may_vary(term)
            for term in terms
            if (op := term.op) is not None
        )

    def is_affine(self, op: Op) -> bool:
        varied = [k for k, arg in enumerate(op.args) if self.activity.is_varied(arg)]
        return is_linear_in(op, varied)


def is_linear_in(op: Op, positions: list[int]) -> bool:
    if op.prim in (f.multiply, f.chain):
        return len(positions) < 2
    is_sum = op.family is Family.SUM or op.prim in (f.where, with_slope_of, f.cast)
    return op.prim.linear or is_sum or (op.prim, positions) == (f.divide, [0])


def is_square(op: Op) -> bool:
    if op.prim in (f.multiply, reductions.matmul):
        return op.args[0] is op.args[1] and (op.prim is f.multiply or not op.result.type.rank)
    return op.prim is f.square or exponent_of(op) >= 2


def _is_negative(value: Value) -> bool:
    return isinstance(value, Const) and bool(value.value.real < 0)


def _is_pole(op: Op, positions: list[int]) -> bool:
    """Whether `op` divides by those operands, so that it is nowhere near smooth at their zero."""
    return exponent_of(op) < 0 or op.prim is f.reciprocal or (op.prim, positions) == (f.divide, [1])
