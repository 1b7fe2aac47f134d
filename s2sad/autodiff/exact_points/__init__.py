"""Derivatives at the exact points where the rules for the parts do not add up to the whole's.

    def f(x):                     def grad_f(x):
        if x == 0:                    d_x = 0.0 if x == 0 else (exp(x) - expm1(x) / x) / x
            return 1.0       ->       check_exact_points(x)  # refuses 0, where the slope is 0.5
        return expm1(x) / x           return d_x

`f` is smooth at 0, but a branch that only that point takes hides its slope. Beck and Fischer named
this "The if-problem in automatic differentiation" (J. Comput. Appl. Math., 1994). Roots and kinks
do the same, as in `norm(x) ** 2`. Where it can, this package rewrites the primal so that the usual
rules are right (`roots`, `kinks`, `general_branch`). It marks the points that remain (`ties`), and
a run that hits one compares its slope with those of points nearby (`check`).
"""

from __future__ import annotations

from s2sad.autodiff.exact_points import check, kinks, roots, ties
from s2sad.autodiff.exact_points.analysis import Analysis, has_candidates
from s2sad.autodiff.exact_points.piecewise_constant import piecewise_constant_loops
from s2sad.errors import Location
from s2sad.ir import builder as b
from s2sad.ir.liveness import remove_dead_code
from s2sad.ir.nodes import Block, Derivation, Function
from s2sad.primitives.device import has_barriers


class ExactPoints:
    """The steps for one derivative, in the order of their methods."""

    def __init__(self, program: Function, derivation: Derivation, target: str) -> None:
        """`program` still calls its inner derivatives, whose own points are dealt with."""
        self.derivation, self.results = derivation, len(program.result_types)
        own = (function for function in program.reachable() if not function.is_derived)
        self.places = {op.loc for function in own for op in function.body.walk()}
        self.target, self.in_thread = target, target == "thread"
        self.constant_loops: list[Location] = []
        self.check: Function | None = None

    def resolve(self, program: Function) -> Function:
        has_slopes = self.derivation.mode != "primal" or self.derivation.is_nested
        if not has_slopes or not has_candidates(program, self.derivation):
            return program
        analysis = Analysis(program, self.derivation, self.places)
        self.constant_loops += piecewise_constant_loops(analysis)
        for rewrite in (roots.fold_powers, kinks.average_sides):
            if (rewritten := rewrite(analysis)) is not None:
                remove_dead_code(rewritten)
                analysis = Analysis(rewritten, self.derivation, self.places)
        return ties.mark_ties(analysis)

    def prepare_check(self, program: Function) -> None:
        """What the check needs from the run passes through the derivative as further results."""
        if has_barriers(program):  # one thread cannot run the points nearby by itself
            check.refuse_every_tie(program)
        elif self.derivation.mode not in ("primal", "pattern", "path"):
            self.check, needed = check.check_for(program, self.derivation, self.target)
            needed = [] if self.in_thread else needed
            program.body.results += needed
            program.result_types += [value.type for value in needed]
        if ties.pass_on(program, self.derivation):
            remove_dead_code(program)

    def add_check(self, derived: Function) -> None:
        if self.check is None:
            return
        body, count = derived.body, len(self.check.params)
        span = slice(self.results, self.results + count)
        with b.at(b.Scope(Block())) as calling, b.located(derived.loc):
            b.call(self.check, derived.params[:count] if self.in_thread else body.results[span])
        if self.in_thread:
            body.ops[:0] = calling.ops
        else:
            body.ops += calling.ops
            del body.results[span], derived.result_types[span]
