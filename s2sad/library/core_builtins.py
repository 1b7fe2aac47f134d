"""Python's builtins, and the parts of `functools`, `operator` and `dataclasses` that shape code."""

from __future__ import annotations

import copy
import dataclasses
import functools
import inspect
import operator
from typing import Any

import numpy as np

from s2sad.frontend import (
    arithmetic,
    blend_uses,
    blends,
    calls,
    containers,
    control,
    demands,
    derivatives,
    instances,
    iterables,
    iteration,
    models,
    objects,
    outside,
    rules,
    subscripts,
)
from s2sad.frontend import values as v
from s2sad.frontend.libraries import is_library
from s2sad.frontend.registry import FUNCTIONS, attribute, implements, method, native, takes_choices
from s2sad.frontend.state import computed, fail, refuse, require
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.primitives import complex_numbers
from s2sad.primitives import functions as f

_NOTHING = v.Poison("no value was given")


@implements(len)
@native
def length(value: Any, /) -> Any:
    return containers.length(value)


@implements(range)
@native
def make_range(first: Any, stop: Any = None, step: Any = 1, /) -> v.Range:
    start, stop, step = map(demands.integer, (0, first, 1) if stop is None else (first, stop, step))
    require(b.as_value(step).ne(0), ValueError, "range() arg 3 must not be zero")
    return v.Range(start, stop, step)


@implements("numba.prange")
@native
def make_parallel_range(*limits: Any) -> v.Range:
    return dataclasses.replace(make_range(*limits), mark="prange")


@implements(slice)
@native
def make_slice(first: Any, /, *rest: Any) -> slice:
    return slice(first, *rest)


@attribute(slice, "start")
@native
def slice_start(value: slice) -> Any:
    return value.start


@attribute(slice, "stop")
@native
def slice_stop(value: slice) -> Any:
    return value.stop


@implements(zip)
@takes_choices
@native
def make_zip(*sources: Any, strict: Any = False) -> v.Iterator:
    return iterables.iterator(zip, strict, *map(iterables.opened, sources))


@implements(map)
@native
def make_map(function: Any, /, *sources: Any) -> v.Iterator:
    return iterables.iterator(map, function, *map(iterables.opened, sources))


@implements(enumerate)
@takes_choices
@native
def make_enumerate(iterable: Any, start: Any = 0) -> v.Iterator:
    return iterables.iterator(enumerate, iterables.opened(iterable), demands.integer(start))


@implements(iter)
@native
def make_iter(iterable: Any, /) -> v.Iterator:
    return iterables.iterator(iter, iterables.opened(iterable))


@implements(reversed)
@native
def make_reversed(sequence: Any, /) -> Any:
    if hook := objects.special(sequence, "__reversed__"):
        return calls.call(hook)
    if isinstance(sequence, v.Range) and v.same(sequence.step, 1):
        last, before = (v.known(b.as_value(end) - 1) for end in (sequence.stop, sequence.start))
        return v.Range(last, before, -1)
    is_list = objects.type_of_value(sequence) is list  # its length counts as it is now
    return iterables.iterator(reversed, sequence, containers.length(sequence) if is_list else None)


@implements(tuple)
@native
def make_tuple(iterable: Any = (), /) -> Any:
    return tuple(iteration.items(iterable))


@implements(list, "numba.typed.List")
@native
def make_list(iterable: Any = (), /) -> Any:
    return iteration.to_list(iterable)


def _converter(cls: type, to: types.Type) -> None:
    @implements(cls)
    @native
    def convert(value: Any = 0, /) -> Any:
        if v.is_static(value):
            return computed(cls, value)
        if v.is_numeric(value):
            return arithmetic.python_number(value, to)
        hook = objects.special(value, f"__{cls.__name__}__")
        return calls.call(hook) if hook else outside.call(cls, [value])


_converter(float, types.FLOAT)
_converter(int, types.INT)


@implements(complex)
@native
def to_complex(real: Any = 0, imag: Any = 0) -> Any:
    if all(v.is_number(x) and b.as_value(x).type.kind != "c" for x in (real, imag)):
        parts = (arithmetic.python_number(x, types.FLOAT) for x in (real, imag))
        return v.known(complex_numbers.from_parts(*parts))
    whole = arithmetic.binary("add", real, arithmetic.binary("mul", 1j, imag))
    return arithmetic.python_number(whole, types.COMPLEX)


@implements(bool, operator.truth)
@native
def to_bool(value: Any = False, /) -> Any:
    return v.known(b.convert(b.as_value(arithmetic.truth(value)), types.BOOL))


@implements(abs, operator.abs)
@native
def absolute(value: Any, /) -> Any:
    return arithmetic.unary("abs", value)


@implements(pow)
@native
def power(base: Any, exp: Any) -> Any:
    return arithmetic.binary("pow", base, exp)


@implements(divmod)
@native
def quotient_and_remainder(dividend: Any, divisor: Any, /) -> Any:
    return arithmetic.binary("floordiv", dividend, divisor), arithmetic.binary(
        "mod", dividend, divisor
    )


@implements(round)
@native
def rounded(number: Any, ndigits: Any = None) -> Any:
    if v.is_static((number, ndigits)):
        return computed(round, number, ndigits)
    if blends.may_lose_digits(number):
        return blend_uses.by_types(rounded, number, ndigits)
    if ndigits is not None or not v.is_number(number):
        # Python rounds by decimal digits, exactly; a step function has no slope to lose.
        flat = rules.stopped(number)
        return outside.call(round, [flat, ndigits])
    return arithmetic.python_number(
        f.rint(number) if number.type.kind == "f" else number, types.INT
    )


def _better(name: str, best: Any, candidate: Any) -> Any:
    if v.is_number(best) and v.is_number(candidate):
        first, second = b.as_value(best), b.as_value(candidate)
        if first.type == second.type == types.INT and not blend_uses.has_blend(first, second):
            return v.known((f.maximum if name == "gt" else f.minimum)(first, second))
        wins = arithmetic.truth(arithmetic.binary(name, candidate, best))
        if (chosen := blends.select(wins, second, first)) is not None:
            return chosen
    return control.branch(
        arithmetic.truth(arithmetic.binary(name, candidate, best)), lambda: candidate, lambda: best
    )


def _extreme(original: Any, name: str) -> None:
    @implements(original)
    @native
    def extreme(*args: Any, key: Any = None, default: Any = _NOTHING) -> Any:
        def step(best: Any, item: Any) -> Any:
            return better(best, item())

        def better(best: Any, item: Any) -> Any:
            if control.has_choice(best, item):
                return control.dispatch(better, best, item)
            if key is None:
                return (item if best is None else _better(name, best[0], item),)
            scored = item, calls.call(key, [item])
            if best is None:
                return scored
            wins = arithmetic.binary(name, scored[1], best[1])
            return control.branch(arithmetic.truth(wins), lambda: scored, lambda: best)

        def result(best: Any) -> Any:
            if isinstance(best, v.Choice):
                return control.dispatch(result, best)
            if best is None and default is _NOTHING:
                fail(ValueError(f"{original.__name__}() arg is an empty sequence"))
            return default if best is None else best[0]

        return result(iteration.fold(args[0] if len(args) == 1 else args, None, step))


_extreme(max, "gt")
_extreme(min, "lt")


@implements(sum)
@native
def total(iterable: Any, /, start: Any = 0) -> Any:
    return iteration.fold(
        iterable, start, lambda so_far, item: arithmetic.binary("add", so_far, item())
    )


@implements(any)
def any_true(iterable: Any, /) -> Any:
    for item in iterable:  # noqa: SIM110
        if item:
            return True
    return False


@implements(all)
def all_true(iterable: Any, /) -> Any:
    return not any(not item for item in iterable)


@implements(functools.reduce)
@native
def reduce(function: Any, iterable: Any, /, *initial: Any) -> Any:
    def step(so_far: Any, item: Any) -> Any:
        if isinstance(so_far, v.Choice):
            return control.dispatch(step, so_far, item)
        return (item if so_far is None else calls.call(function, [so_far[0], item]),)

    return subscripts.read(
        iteration.fold(iterable, initial or None, lambda so_far, item: step(so_far, item())), 0
    )


@implements(isinstance)
@native
def is_instance(value: Any, classes: Any, /) -> Any:
    if blends.blend_of(value):
        return blend_uses.answer(lambda own: is_instance(own, classes), value)
    answer = computed(issubclass, models.parameter_class(value) or type_of(value), classes)
    if isinstance(value, frozenset) and answer != issubclass(set, classes):
        refuse("a set cannot be told from a frozenset here")
    return answer


@implements(type)
@native
def type_of(value: Any, /) -> Any:
    if blends.blend_of(value):
        return blend_uses.answer(type_of, value)
    cls = objects.type_of_value(value)
    return getattr(cls, "stands_for", cls) if is_library(cls) else cls


@implements(callable)
@native
def is_callable(value: Any, /) -> bool:
    return any("__call__" in vars(cls) for cls in objects.type_of_value(value).__mro__)


@implements(getattr)
@native
def get_attribute(value: Any, name: Any, /, *default: Any) -> Any:
    return objects.attribute(value, containers.key_of(name, "an attribute's name"), *default)


@implements(hasattr)
@native
def has_attribute(value: Any, name: Any, /) -> Any:
    if v.is_numeric(value) or containers.is_sequence(value):
        return blend_uses.answer(
            lambda own: hasattr(models.parameter_class(own) or objects.type_of_value(own), name),
            value,
        )
    found = get_attribute(value, name, v.UNDEFINED)
    return containers.if_present(found, lambda _: True, lambda: False)


@implements(setattr)
@native
def set_attribute(value: Any, name: Any, new: Any, /) -> None:
    objects.set_attribute(value, containers.key_of(name, "an attribute's name"), new)


@implements(object.__setattr__)
@native
def set_plainly(value: Any, name: Any, new: Any, /) -> None:
    objects.set_attribute(value, containers.key_of(name, "an attribute's name"), new, plainly=True)


@implements(super)
@native
def make_super(cls: type, instance: Any, /) -> Any:
    return objects.super_proxy(cls, instance)


@implements(functools.partial)
@takes_choices
@native
def partial(function: Any, /, *args: Any, **keywords: Any) -> v.Partial:
    return v.Partial(function, args, tuple(keywords.items()))


@native
def _unchanged(function: Any) -> Any:
    return function


@implements(functools.wraps)
@native
def wraps(_: Any) -> Any:
    return _unchanged


@implements("numba.njit", "numba.jit")
@native
def compiled(function: Any = None, /, **_: Any) -> Any:
    is_function = isinstance(function, v.Closure | v.External | v.Derived)
    return function if is_function else _unchanged


@implements(dataclasses.replace)
@native
def replace_fields(instance: Any, /, **changes: Any) -> Any:
    cls: Any = objects.type_of_value(instance)
    fields = {
        field.name: objects.attribute(instance, field.name)
        for field in computed(dataclasses.fields, cls)
        if field.init
    }
    return instances.construct(cls, [], fields | changes)


@method(tuple, "_replace")
@native
def replace_items(record: Any, /, **changes: Any) -> Any:
    return computed(record._replace, **changes)


@method(tuple, "_asdict")
@native
def items_by_name(record: Any) -> Any:
    return containers.new_dict(record._asdict())


@implements(copy.deepcopy)
@native
def deep_copy(value: Any) -> Any:
    if any(hasattr(ref.cls, "__deepcopy__") for ref in containers.objects_in(value)):
        refuse("a class's own __deepcopy__ is not supported", "call a method that copies it")
    twins: dict[Any, Any] = {}

    def copied(leaf: Any) -> Any:
        if isinstance(leaf, v.GrowingList):
            containers.fix_length(leaf.site)
        is_function = isinstance(leaf, v.External) and inspect.isfunction(leaf.target)
        if isinstance(leaf, v.External | v.GrowingList | v.Choice) and not is_function:
            refuse("this cannot be copied deeply", "copy its arrays one by one")
        if v.is_array(leaf) and leaf not in twins:
            twins[leaf] = calls.call(np.copy, [leaf])
        return twins[leaf] if v.is_array(leaf) else leaf

    return derivatives.map_leaves(copied, value, memo={})


@implements(copy.copy)
@native
def shallow_copy(value: Any) -> Any:
    if hook := objects.special(value, "__copy__"):
        return calls.call(hook)
    if objects.type_of_value(value) is list:
        return iteration.to_list(value)
    if isinstance(value, v.Ref):
        return containers.new_dict(containers.held(value), value.cls, value.site)
    return value if isinstance(value, tuple) else deep_copy(value)


def _operator(name: str, lower: Any) -> Any:
    return native(lambda *operands: lower(name, *operands))


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"):
    FUNCTIONS[getattr(operator, _name)] = _operator(_name, arithmetic.binary)
for _name in ("lt", "le", "eq", "ne", "gt", "ge"):
    FUNCTIONS[getattr(operator, _name)] = _operator(_name, arithmetic.binary)
FUNCTIONS[operator.neg] = _operator("neg", arithmetic.unary)
