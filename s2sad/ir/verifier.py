"""Checks that a program is well formed: scopes, single assignment and types."""

from __future__ import annotations

from collections.abc import Sequence

from s2sad.ir.aliases import flows
from s2sad.ir.nodes import Block, Function, Op, Value, Var
from s2sad.ir.types import INT, Type, refines


class InvalidIRError(AssertionError):
    """A pass broke the IR: always a fault of the compiler."""


def verify(entry: Function, after: str = "") -> None:
    defined: set[Var] = set()
    for function in entry.reachable():
        try:
            _check_block(function.body, set(), defined)
            _check_types([v.type for v in function.body.results], function.result_types)
        except InvalidIRError as error:
            raise InvalidIRError(f"after {after}, in {function.name}: {error}") from None


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise InvalidIRError(problem)


def _fits(given: Type, wanted: Type) -> bool:
    if given is wanted:
        return True
    if given.is_array and wanted.is_array:
        in_order = refines(given.layout, wanted.layout)
        return in_order and (given.dtype, given.ndim) == (wanted.dtype, wanted.ndim)
    return given == wanted


def _check_types(given: Sequence[Type], wanted: Sequence[Type]) -> None:
    if len(given) != len(wanted) or not all(map(_fits, given, wanted)):
        shown = [", ".join(map(str, types)) for types in (given, wanted)]
        raise InvalidIRError(f"({shown[0]}) stands for ({shown[1]})")


def _check_uses(values: Sequence[Value], visible: set[Var], user: object) -> None:
    for value in values:
        if isinstance(value, Var) and value not in visible:
            raise InvalidIRError(f"{value} is out of scope in {user}")


def _check_block(block: Block, visible: set[Var], defined: set[Var]) -> None:
    def define(variables: Sequence[Var]) -> None:
        for var in variables:
            if var in defined:
                raise InvalidIRError(f"{var} is defined twice")
            defined.add(var)
            visible.add(var)

    define(block.params)
    for op in block.ops:
        _check_uses(op.args, visible, op)
        for inner in op.blocks:
            shared = set(op.carried) if op.is_while and inner is not op.body else set()
            visible |= shared
            _check_block(inner, visible, defined)
            visible -= shared
        _check_op(op)
        _require(all(var.op is op for var in op.results), "a result has lost its operation")
        define(op.results)
    _check_uses(block.results, visible, "a block's results")
    visible.difference_update(block.defined())


def _check_op(op: Op) -> None:
    try:
        if op.is_region:
            for flow in flows(op):
                _check_types([flow.source.type], [flow.target.type])
            if op.is_for:
                _check_types([v.type for v in op.limits], [INT, INT])
            elif op.blocks:
                condition = op.args[0] if op.is_if else op.blocks[0].results[0]
                _require(condition.type.is_scalar and condition.type.kind == "b", "bad condition")
        else:
            _check_types(op.prim.infer(op), [var.type for var in op.results])
    except (InvalidIRError, ValueError) as error:
        raise InvalidIRError(f"{error} in {op} at {op.loc}") from None
