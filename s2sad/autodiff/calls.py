"""The adjoint of a function that is called: what it takes, and what it returns.

    k = rates(y, p)    ->    k = rates(y, p)
                             ...
                             d_y = rates_adjoint(y, p, d_k, d_p)

The function itself is the forward sweep, and its adjoint is called in the reverse one: the split
reversal of Griewank and Walther, "Evaluating Derivatives" (2008), chapter 12. The cotangent of a
number is returned. That of an array is added to its shadow, as `d_p` is, unless a helper uses the
whole array anyway: then returning it costs no more.
"""

from __future__ import annotations

import textwrap
from collections.abc import Container

from s2sad.autodiff.accumulation import Accumulation, returns_cotangent
from s2sad.autodiff.companions import derivative_name, shared_type
from s2sad.ir.nodes import Block, Function, Op, Value, Var


class Adjoint:
    """Declares the adjoint of `callee`, and has the positions in that which it deals with.

    It takes the arguments `arrays`, the cotangents of `results`, and the `shadows` of arguments.
    It returns the cotangents of the arguments `returned`.
    """

    def __init__(
        self, callee: Function, calls: list[Op], by_value: Container[Value], types: Accumulation
    ) -> None:
        params, activity = callee.params, types.activity
        active = [k for k, param in enumerate(params) if activity.is_active(param)]
        self.results = sorted(
            {k for op in calls for k, v in enumerate(op.results) if v in by_value}
        )
        self.returned = [k for k in active if returns_cotangent(callee, params[k], activity)]
        self.shadows = [k for k in active if k not in self.returned]
        # A helper's is given only what it turns out to need: see `residuals`.
        self.arrays = [k for k, p in enumerate(params) if p.type.is_array and not callee.is_helper]
        self.sites: list[tuple[Op, Op]] = []  # each call, with that of the adjoint

        primals = [
            *(callee.body.results[k] for k in self.results),
            *(params[k] for k in self.shadows),
        ]
        given = [callee.result_types[k].with_layout("A") for k in self.results]
        given += (shared_type(types.type_of(params[k])) for k in self.shadows)
        inputs = [Var(params[k].type, params[k].name) for k in self.arrays]
        for of, primal in zip(given, primals, strict=True):
            inputs.append(Var(of, derivative_name(primal) or "d_result"))
            inputs[-1].shape = primal.shape if callee.is_helper else inputs[-1].shape
        results = [params[k].type.with_layout("A") for k in self.returned]
        self.function = Function(f"{callee.name}_adjoint", Block(inputs), results, callee.loc)
        if callee.is_helper:
            self.function.is_helper, self.function.summary = True, self._summary(callee)
        else:
            callee.name += "_forward"

    def _summary(self, callee: Function) -> str:
        text = f"Adjoint of {callee.name} ({callee.loc})."
        for verb, positions in (("Returns", self.returned), ("Updates", self.shadows)):
            names = (derivative_name(callee.params[k]) or "a cotangent" for k in positions)
            text += f" {verb} {', '.join(names)}." if positions else ""
        return textwrap.fill(text, 90)


def share_name(call: Op, position: int) -> str:
    """For the part of an argument's cotangent that comes from one call: `d_y_from_k2`."""
    stem = call.args[position].name or call.callee.params[position].name
    names = (var.name for var in call.results[:1] if var.name != stem)
    return f"d_{stem or 'argument'}_from_{next(filter(None, names), call.callee.name)}"
