"""What any overlay may ask of the compiler, besides ordinary Python."""

import contextlib
from collections.abc import Hashable
from typing import Any, NoReturn

from s2sad.errors import UnsupportedError
from s2sad.frontend.arrays import elementwise as arithmetic
from s2sad.frontend.core import control, demands, failures, host, iteration
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.kinds import Lazy
from s2sad.frontend.core.registry import native
from s2sad.ir import builder as b
from s2sad.primitives import effects
from s2sad.runtime.common.outside_calls import Unexplored


@native
def static(cx: Context, value: Any, role: str = "this argument") -> Any:
    """`value`, known while lowering, with lists as tuples. Inputs are specialised on if need be."""
    return demands.static(cx, value, role)


def as_runs_show(cx: Context, condition: Any, then: Lazy, otherwise: Lazy, detail: Hashable) -> Any:
    """A branch that decides structure. If inputs cannot settle it, a side waits for a run."""
    with contextlib.suppress(UnsupportedError):
        condition = demands.static(cx, condition)
    return when_reached(cx, condition, then, otherwise, detail)


def when_reached(cx: Context, condition: Any, then: Lazy, otherwise: Lazy, detail: Hashable) -> Any:
    """A branch, each side of which is lowered only once a run has taken it."""

    def side(lower: Lazy) -> Any:
        site = cx.here("shown", detail, lower is then)
        can_wait = cx.has_host and not cx.foresees and not v.is_static(condition)
        if can_wait and site not in cx.facts.runs.reached:
            cx.stubs.append((*cx.unreached, site))
            failures.fail(Unexplored("no run has had this shape", len(cx.stubs) - 1))
        return lower()

    return control.branch(cx, condition, lambda: side(then), lambda: side(otherwise))


@native
def orders(cx: Context) -> int:
    """How many derivatives may be taken of the code at hand."""
    return len(cx.primals) - cx.is_for_jit


@native
def is_known(cx: Context, value: Any) -> bool:
    return v.is_static(value)


@native
def refuse(cx: Context, reason: str, hint: str | None = None) -> NoReturn:
    failures.refuse(reason, hint)


@native
def integer(cx: Context, value: Any) -> Any:
    """`operator.index`."""
    return demands.integer(cx, value)


@native
def integers(cx: Context, values: Any) -> tuple[Any, ...]:
    """One integer, or a sequence of them whose length must be known, as a tuple."""
    is_one = v.is_number(values) or (v.is_array(values) and values.type.rank == 0)
    return tuple(
        demands.integer(cx, x) for x in ([values] if is_one else iteration.items(cx, values))
    )


@native
def primitive(cx: Context, prim: Any, /, *operands: Any, **attrs: Any) -> Any:
    """Emit a primitive as it is: its operands have been checked."""
    results = tuple(map(v.known, b.emit(prim, operands, attrs)))
    return results[0] if len(results) == 1 else results


def fixed(value: Any) -> Any:
    """`value`, as a constant to every derivative."""
    return primitive(effects.stop_gradient, value, only=None)


@native
def host_call(cx: Context, function: Any, /, *args: Any, **keywords: Any) -> Any:
    """Call the library itself, for options that an overlay lacks. Only constants may be given."""
    return host.call(cx, function, args, keywords)


@native
def elementwise(cx: Context, prim: Any, /, *operands: Any) -> Any:
    """Apply an element-wise primitive by NumPy's rules. Python's numbers stay weak."""
    return arithmetic.elementwise(cx, prim, *operands)


def rolled(start: Any, stop: Any) -> Any:
    """A range whose loop stays one, though it is short, since its body is large."""
    return range(start, fixed(stop))
