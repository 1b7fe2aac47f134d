"""Exceptions as control flow: what `try` and `with` rest on.

One that is certain while lowering goes to its handler. For one that depends on the data, the
program is first written as if none were raised, which costs nothing. If a run then raises it, the
driver notes the line and the class, and runs a program in which that is a jump to the handler.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NoReturn

from s2sad.errors import Location, S2sadError, UnsupportedError
from s2sad.frontend.core import control, joins
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.facts import Line, ensure, line_of
from s2sad.frontend.core.failures import PathEnded
from s2sad.frontend.core.kinds import Lazy
from s2sad.frontend.core.values import PyValue, Store
from s2sad.ir import builder as b
from s2sad.ir import templates
from s2sad.ir.exits import EXIT, Exits
from s2sad.ir.nodes import Block, Op, Value, next_serial
from s2sad.ir.types import INT, Type
from s2sad.primitives import effects, reductions
from s2sad.runtime.common.outside_calls import Unexplored

_MOST_FORESEEN = 6
_CANNOT_CATCH = "this is raised inside a recursion or a derivative, and cannot be caught outside it"


@dataclass(frozen=True, eq=False)
class Raise:
    """A place that raises `cls`, which `template` makes from its operands."""

    cls: type
    template: templates.Template
    loc: Location | None


Caught = tuple[Raise, tuple[PyValue, ...]]


@dataclass
class _Raises:
    known: dict[Hashable, Raise] = field(default_factory=dict)  # so that equal ones are one
    current: type | None = None  # the class of the object that is being raised


def _class_raised_by(cx: Context, op: Op) -> type | None:
    if op.prim is effects.check_index:
        return IndexError
    error = op.attrs.get("error")
    error = error.callee if isinstance(error, templates.Invoke) else error
    cls = error.value if isinstance(error, templates.Literal) else cx.notes(_Raises).current
    cls = type(cls) if isinstance(cls, BaseException) else cls
    is_ours = not isinstance(cls, type) or issubclass(cls, S2sadError | Unexplored)
    return None if is_ours or op.attrs.get("native") == "never" else cls


def raise_again(cx: Context, caught: Caught) -> NoReturn:
    (place, operands), notes = caught, cx.notes(_Raises)
    notes.current = place.cls
    with b.located(place.loc):
        b.emit(effects.fail, operands, {"error": place.template})
    notes.current = None
    raise PathEnded


def _holds(check: Op) -> Value:
    if check.prim is effects.check:
        return check.args[0]
    index, length = check.args
    is_outside = (index < -length) | (index >= length)
    if not index.type.is_array:
        return ~is_outside
    count = b.convert(is_outside, Type(INT.dtype))
    return reductions.total(count, axes=tuple(range(index.type.rank))).eq(0)


@dataclass(eq=False)
class Guard:
    """One `try` or `with`. The builder offers it each operation inside that may raise."""

    cx: Context
    classes: tuple[type, ...]
    is_final: bool  # it only cleans up
    scope: b.Scope
    outer: Guard | None
    exits: dict[Op, tuple[Store, Caught]] = field(default_factory=dict)

    def chain(self) -> Iterator[Guard]:
        yield self
        yield from self.outer.chain() if self.outer else ()

    def takes(self, cls: type) -> bool:
        return issubclass(cls, self.classes)

    def foreseen(self) -> list[type]:
        """For source that stands alone, and so cannot learn: the classes that handlers name."""
        is_open = self.cx.foresees and not self.is_final and len(self.exits) < _MOST_FORESEEN
        return [cls for cls in self.classes if is_open and not issubclass(Exception, cls)]

    def expected_here(self) -> list[type]:
        """The classes that the line at hand is taken to raise, and that something here takes."""
        seen = self.cx.facts.runs.raised.get(line_of(b.cursor.loc), ())
        named = (cls for guard in self.chain() for cls in guard.foreseen())
        wanted = dict.fromkeys([*seen, *named])
        return [cls for cls in wanted if any(guard.takes(cls) for guard in self.chain())]

    def __call__(self, op: Op) -> bool:
        """Whether a jump has taken the place of `op`."""
        if (cls := _class_raised_by(self.cx, op)) is None:
            return False
        taker = next((guard for guard in self.chain() if guard.takes(cls)), None)
        if taker is None:
            return False
        scope: b.Scope | None = b.cursor.scope
        for guard in self.chain():  # which lie directly inside one another, if it is certain
            scope = scope.parent if scope is guard.scope and guard is not taker else scope
            if guard is taker:
                break
        is_certain = op.prim is effects.fail and scope is taker.scope
        related = (x for x in self.expected_here() if issubclass(x, cls) or issubclass(cls, x))
        if not is_certain and not any(related):
            return False
        template = op.attrs.get("error", effects.OUT_OF_BOUNDS)
        key = cls, template, line_of(op.loc)
        place = self.cx.notes(_Raises).known.setdefault(key, Raise(cls, template, op.loc))

        def jump() -> list[Value]:
            b.append(exit_op := Op(EXIT, [], loc=op.loc))
            taker.exits[exit_op] = dict(self.cx.store), (place, tuple(map(v.known, op.args)))
            return []

        jump() if op.prim is effects.fail else b.branch(_holds(op), list, jump)
        return True


def current() -> Guard | None:
    guard = b.cursor.scope.intercept
    return guard if isinstance(guard, Guard) else None


def _note_lines(cx: Context, guard: Guard, block: Block) -> None:
    """Tell the driver which lines have a handler to learn of."""

    def lines(ops: Iterator[Op]) -> set[Line]:
        return {line_of(op.loc) for op in ops if op.prim.can_fail or op.prim is effects.opaque}

    for line in lines(block.walk()):
        cx.guarded[line] = (*cx.guarded.get(line, ()), *guard.classes)
    for call in (op for op in block.walk() if op.is_call):
        instance = next((x for x in cx.outlined if x.function is call.callee), None)
        can_inline = instance and not instance.is_open and not call.callee.is_recursive()
        for line in lines(call.callee.all_ops()):
            if instance and can_inline:
                cx.guarded[line] = (*cx.guarded.get(line, ()), *guard.classes)
                if any(map(guard.takes, cx.facts.runs.raised.get(line, ()))):
                    ensure(cx.facts.inlined, instance.node)
            elif not guard.is_final:
                refusal = UnsupportedError(_CANNOT_CATCH, call.loc, "test for it with `if` instead")
                cx.uncatchable.setdefault(line, []).append((guard.classes, refusal))


def guarded(
    cx: Context,
    body: Lazy,
    classes: Sequence[type],
    handle: Callable[[Caught], None],
    otherwise: Lazy,
    is_final: bool = False,
) -> None:
    """Lower `body`; then `handle` where it has raised one of `classes`, and else `otherwise`."""
    before, mark, has_ended = dict(cx.store), next_serial(), False
    outer = current()
    with b.nested() as block:
        guard = Guard(cx, tuple(classes), is_final, scope := b.cursor.scope, outer)
        scope.intercept = guard
        try:
            body()
        except PathEnded:
            has_ended = True
    _note_lines(cx, guard, block)
    exits = {op: guard.exits[op] for op in block.walk() if op in guard.exits}
    is_certain = has_ended and list(exits) == block.ops[-1:] != []
    if not exits or is_certain:
        b.cursor.scope.block.ops += block.ops[: -1 if is_certain else None]
        b.cursor.scope.known.update(scope.known)
        if is_certain:
            store, caught = exits[block.ops[-1]]
            cx.store = _outside_calls(store, mark)
            handle(caught)
        elif has_ended:
            raise PathEnded
        else:
            otherwise()
        return
    raising = {op: (_outside_calls(store, mark), x) for op, (store, x) in exits.items()}
    ends = [] if has_ended else [(cx.store, None)]
    _join(cx, block, before, mark, raising, ends, handle, otherwise)


def _outside_calls(store: Store, mark: int) -> Store:
    """Less the variables of the functions that an exception has left."""
    return {
        slot: value
        for slot, value in store.items()
        if not control.is_inner_variable(slot, mark) or slot[0].is_captured  # type: ignore[index]
    }


@dataclass(frozen=True, eq=False)
class _Thrown(v.Compound):
    place: Raise
    operands: tuple[PyValue, ...]

    @property
    def variant(self) -> Raise:
        return self.place


def _join(
    cx: Context,
    block: Block,
    before: Store,
    mark: int,
    raising: dict[Op, tuple[Store, Caught]],
    ends: list[control.End],
    handle: Callable[[Caught], None],
    otherwise: Lazy,
) -> None:
    """The ways out by an exception merge with one another, but not with the ordinary one."""
    thrown = {op: (store, _Thrown(*caught)) for op, (store, caught) in raising.items()}
    usual, unusual = (control.Merge.since(cx, before, x, mark) for x in (ends, [*thrown.values()]))
    with b.extending(block):
        block.results = [leaf for end in ends for leaf in usual.leaves(end)]
    count = len(block.results)
    types = [of for form in unusual.forms.values() for of in joins.leaf_types(cx, form)]
    Exits(thrown, types, lambda op: unusual.leaves(thrown[op])).resolve(block)
    b.cursor.scope.block.ops += block.ops
    results = block.results

    def on_error() -> None:
        error = unusual.receive(results[count + 1 :])
        control.by_cases(cx, lambda own: handle((own.place, own.operands)), error)

    def on_success() -> None:
        if not ends:
            raise PathEnded
        usual.receive(results[:count])
        otherwise()

    cx.store = before
    control.branch(cx, not ends or results[count], on_error, on_success)
