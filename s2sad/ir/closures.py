"""Turns the outer variables that a function uses into parameters."""

from __future__ import annotations

from s2sad.ir.nodes import Function, Value, Var, free_in


def close_over(entry: Function) -> dict[Function, list[Var]]:
    """Pass each free variable down from the function that defines it. Returns those of each."""
    functions = entry.reachable()
    own = {function: function.body.all_defined() for function in functions}
    free = {function: dict.fromkeys(free_in(function.body)) for function in functions}
    callees = {function: function.callees() for function in functions}
    growing = True
    while growing:
        growing = False
        for function in reversed(functions):
            for callee in callees[function]:
                for var in list(free[callee]):
                    if var not in own[function] and var not in free[function]:
                        free[function][var] = None
                        growing = True
    for function in functions:
        for op in function.body.walk():
            if op.is_call:
                op.args += free[op.callee]
    for function in functions[1:]:
        params = {var: Var(var.type, var.name) for var in free[function]}
        renamed: dict[Var, Value] = dict(params)
        function.body.substitute(renamed)
        function.params.extend(params.values())
    return {function: list(found) for function, found in free.items()}
