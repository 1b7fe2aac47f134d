"""Makes one function for instances that are alike, and calls it in their places."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from s2sad.ir import builder as b
from s2sad.ir.constants import recorded_fold
from s2sad.ir.nodes import Block, Const, Function, Op, Value, Var
from s2sad.ir.primitive import CALL
from s2sad.ir.rewriter import Rewriter
from s2sad.ir.types import type_of
from s2sad.optimize.outlining.instances import Instance, span_of
from s2sad.optimize.outlining.lengths import Relation, shape_relations
from s2sad.optimize.outlining.naming import assigned_names, common_name, function_name, name_by_use
from s2sad.optimize.outlining.structure import Structure
from s2sad.primitives import arrays, extents
from s2sad.primitives.elementwise import UFUNCS

Numbers = tuple[Any, ...]  # a constant, as each instance has it

_DEEPEST_FORMULA = 6


class Group(Rewriter):
    """The function is a copy of the first instance, the `leader`."""

    def __init__(self, leader: Instance, structure: Structure) -> None:
        super().__init__()
        self.leader, self.helper = leader, span_of(leader.site.definition)
        self.instances, self.structures = [leader], [structure]
        self.made = Function(function_name(leader.site.definition), is_helper=True)
        self.made.loc = leader.site.definition
        self.passed: dict[Var, list[Value]] = {}  # for each parameter, what each call gives it
        self._positions: dict[Var, float] = {}

    def admit(self, instance: Instance, structure: Structure) -> bool:
        """The leader may have checks that `instance` lacks, unless they suit the leader alone."""
        own, params = self.structures[0], self.leader.params
        if own.checks != structure.checks:
            mine, theirs = (shape_relations(x.params, params) for x in (self.leader, instance))
            integers = (slot for slot, v in structure.constants.items() if v.type.kind == "i")
            is_general = set(mine) <= set(theirs) and all(
                own.constants.get(slot, constant := structure.constants[slot]).key == constant.key
                for slot in integers
            )
            is_general &= structure.checked <= own.checked
            # The key does not say what a parameter means, unless more than checks need it.
            is_general &= all(
                v is w or v.type.is_array
                for v, w in zip(params, instance.params, strict=True)
                if v not in own.needed
            )
            if not (is_general and self._has_checked_shapes(instance, structure)):
                return False
        self.instances.append(instance)
        self.structures.append(structure)
        return True

    def _has_checked_shapes(self, instance: Instance, structure: Structure) -> bool:
        """Whether the leader makes all the checks that `instance` does, and has passed any more."""
        leader, mine, theirs = self.leader, self.structures[0].of_shapes, structure.of_shapes
        if mine.keys() <= theirs.keys():
            return len(mine) == len(theirs)
        later = Block(ops=leader.block.ops[leader.block.ops.index(leader.ops[-1]) + 1 :])
        return (
            mine.keys() > theirs.keys()
            and [v.shape for v in leader.params] == [v.shape for v in instance.params]
            and all(mine[number] in leader.ops for number in mine.keys() - theirs.keys())
            and instance.ops[0] in later.walk()
        )

    def _parameter(self, given: list[Value], name: str | None, fallback: str | None = None) -> Var:
        keys = [value.key for value in given]
        for param, others in self.passed.items():
            if name in (None, param.name) and keys == [value.key for value in others]:
                return param
        param = Var(given[0].type, name or fallback)
        self.passed[param], self._positions[param] = given, self.leader.position(name)
        return param

    def _argument_name(self, numbers: Numbers) -> str | None:
        """The parameter as which all calls were given these very numbers."""
        for name in self.leader.site.arguments:
            given = (each.site.arguments[name] for each in self.instances)
            if all(getattr(v, "value", None) is x for v, x in zip(given, numbers, strict=True)):
                return name
        return None

    def _formula(self, numbers: Numbers, depth: int) -> Value | None:
        """`numbers` in terms of the float arguments that they were folded from, as in `dt / 6`."""
        if not isinstance(numbers[0], float):
            return None
        if name := self._argument_name(numbers):
            return self._parameter(list(map(Const, numbers)), name)
        folds = list(map(recorded_fold, numbers))
        (form, *_), *others = {(form, *map(type, operands)) for form, operands in folds}
        if others or not form or not depth:
            return None
        columns = list(zip(*(operands for _, operands in folds), strict=True))
        steps = [self._formula(column, depth - 1) for column in columns]
        prim = next((prim for prim in UFUNCS.values() if prim.python_form == form), None)
        if not any(steps) or not (prim or form == "_0"):
            return None
        values = [step or self._number(x) for step, x in zip(steps, columns, strict=True)]
        return b.convert(prim(*values) if prim else values[0], type_of(numbers[0]))

    def _number(self, numbers: Numbers) -> Value:
        given: list[Value] = list(map(Const, numbers))
        if len({value.key for value in given}) == 1:
            return given[0]
        return self._parameter(given, self._argument_name(numbers))

    def get(self, value: Value) -> Value:
        axis = self.leader.axis_measured(value)
        return extents.dim(self.get(axis.array), axis=axis.axis) if axis else super().get(value)

    def function(self, old: Function) -> Function:
        return old

    def rewrite(self, op: Op) -> Sequence[Value]:
        args = list(op.args)
        for position, arg in enumerate(args):
            if (slot := self.structures[0].slots.get((op, position))) and isinstance(arg, Const):
                numbers = tuple(each.constants.get(slot, arg).value for each in self.structures)
                args[position] = self._formula(numbers, _DEEPEST_FORMULA) or self._number(numbers)
        return super().rewrite(replace(op, args=args))

    def make_function(self) -> dict[Var, list[Relation]]:
        """Returns what is known of each parameter's shape at every call."""
        leader, function = self.leader, self.made
        leader.site.outlined_as.append(function.name)
        for position, var in enumerate(leader.params):
            given: list[Value] = [each.params[position] for each in self.instances]
            self.values[var] = self._parameter(given, leader.names[var], common_name(given))
        with b.function_body(function), b.immutable(False):
            function.body.results = self.inline(leader.body)
        for result, old in zip(function.body.results, leader.body.results, strict=True):
            if isinstance(result, Var) and result not in self.passed:
                result.name = leader.inner_name(old)
        function.result_types = [value.type for value in leader.body.results]
        params = function.body.params = sorted(self.passed, key=self._positions.__getitem__)
        name_by_use(function)
        calls = zip(*map(self.passed.__getitem__, params), strict=True)
        first, *others = [shape_relations(args, params) for args in calls] or [[]]
        common = [each for each in first if all(each in other for other in others)]
        return {param: [each for each in common if each[0].array is param] for param in params}

    def call_function(self, needs_copy: Callable[[Value, Instance], bool]) -> None:
        """The calls take over the variables of the results."""
        for number, each in enumerate(self.instances):
            with b.detached(each.site) as before:
                args = [self.passed[param][number] for param in self.made.params]
                for k in (k for k, arg in enumerate(args) if needs_copy(arg, each)):
                    args[k] = b.named(arrays.copy(args[k]), args[k].name and f"old_{args[k].name}")
            call = Op(CALL, args, {"function": self.made}, loc=each.site)
            for arg in (var for var in each.params if each.names[var] in each.site.unnamed):
                arg.name = None  # it had the parameter's
            names, after = assigned_names(each.site), Block()
            returned = [var for var in each.body.results if each.is_returned(var)]
            for position, var in enumerate(returned if len(names) == len(returned) else ()):
                var.name = names[position]
            for var in each.body.results:
                assert isinstance(var, Var)
                b.named(var, each.inner_name(var))
                if needs_copy(var, each):
                    var.op = Op(arrays.copy, [call.add_result(var.type)], {}, [var], [], each.site)
                    after.ops.append(var.op)
                else:
                    var.op = call
                    call.results.append(var)
            for length, axis in each.lengths.items():
                length.op = Op(
                    extents.dim, [axis.array], {"axis": axis.axis}, [length], is_pure=True
                )
                after.ops.append(length.op)
            start = each.block.ops.index(each.ops[0])
            each.block.ops[start : start + len(each.ops)] = [
                *before.ops,
                call,
                *after.ops,
                *each.kept,
            ]
