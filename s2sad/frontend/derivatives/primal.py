"""Prepares a function for being differentiated.

The function is lowered by itself, with the chosen arguments' numbers and arrays as its
parameters, and the driver differentiates it on the spot. What comes back is an ordinary function.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Container, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from s2sad.autodiff.recording import Recording, cannot_repeat
from s2sad.autodiff.separation import separate
from s2sad.errors import LimitError, UnsupportedError, users_own
from s2sad.frontend.arrays import entry_types
from s2sad.frontend.core import (
    forms,
    joins,
    operations,
    provenance,
    variation,
)
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import parameter_names
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import PathEnded, computed, fail, refuse
from s2sad.frontend.core.kinds import Args, Keywords, is_foreign
from s2sad.frontend.core.results import untyped_calls
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.derivatives import parameters, sharing
from s2sad.frontend.derivatives.lengths import fix_short_axes
from s2sad.frontend.derivatives.trees import (
    Memo,
    all_widened,
    map_leaves,
)
from s2sad.frontend.objects.lists import GrowingList
from s2sad.frontend.objects.packed_lists import PackedList
from s2sad.ir import builder as b
from s2sad.ir.aliases import Aliases, root
from s2sad.ir.closures import close_over
from s2sad.ir.nodes import (
    Derivation,
    Function,
    Op,
    Value,
    Var,
    free_in,
    next_serial,
    parameter_like,
    users_in,
)
from s2sad.ir.types import FLOAT, Type
from s2sad.markers import Argnums, Request
from s2sad.primitives import arrays
from s2sad.primitives.custom import custom
from s2sad.primitives.extents import dim

_HIGHEST_ORDER = 12


def _private_copies(
    cx: Context,
    given: dict[Any, PyValue],
    visit: Callable[[Any], Callable[[PyValue], PyValue]],
    chosen: Sequence[Any],
) -> dict[Any, PyValue]:
    """The arguments in containers of their own, so that the caller sees no change to them."""
    shared = Memo()
    memos = {place: {} if place in chosen else shared for place in given}
    own = {}
    for place, value in given.items():
        with cx.within(("argument", place)):
            own[place] = map_leaves(cx, visit(place), value, memo=memos[place])
    first: dict[v.Ref, v.Ref] = {}
    for original, copy in (pair for memo in memos.values() for pair in memo.items()):
        if isinstance(copy, v.Ref):
            copy.original = original
            if first.setdefault(original, copy) is not copy:
                first[original].is_copy = copy.is_copy = True
    return own


def chosen_arguments(
    argnums: Argnums, names: Sequence[str], count: int, keywords: Container[Any]
) -> list[int | str]:
    """For each of `argnums`, the position or keyword under which it was passed."""
    places: list[int | str] = []
    for argnum in argnums if isinstance(argnums, tuple) else () if argnums is None else (argnums,):
        place = names.index(argnum) if isinstance(argnum, str) and argnum in names else argnum
        place = place + count if isinstance(place, int) and place < 0 else place
        if isinstance(place, int) and count <= place < len(names):
            place = names[place]
        if not (place in keywords or (isinstance(place, int) and 0 <= place < count)):
            raise users_own(TypeError(f"argnums names {argnum!r}, but there is no such argument"))
        places.append(place)
    return places


@dataclass(eq=False)
class Primal:
    """A function lowered for differentiation, with how to call it and read its results."""

    cx: Context
    function: Function
    args: list[Value]
    private: tuple[int, ...]
    chosen: list[PyValue]  # each chosen argument, with parameters at its leaves
    wrt: list[Var]
    gives: forms.Form  # of (result, changes to variables outside, places of arrays among those)
    slots: list[Hashable]
    outputs: tuple[int, ...]
    request: Request
    params: list[tuple[Var, bool]]  # with whether each is trainable
    records: frozenset[int] = frozenset()  # positions of the arrays that hooks and rules write

    def run(
        self, mode: str, seeds: Sequence[Value] = (), again: bool = False, lanes: bool = False
    ) -> tuple[PyValue, list[Value]]:
        """Call a derivative. With `again`, the function has had its effects already."""
        derived = self._derived(mode, again, lanes=lanes)
        return self._call(derived, () if self._is_scout else seeds, again)

    def run_forward_sweep(self) -> tuple[PyValue, list[Value], Function] | None:
        """The result, the residuals and the backward sweep, if they can be had apart."""
        if self._is_scout or self.gives == forms.NOTHING or not self.wrt:
            return None
        whole = self._derived("reverse", again=False, is_cut=True)
        sweeps = separate(whole, len(self.args), len(self.function.result_types))
        return (*self._call(sweeps.forward, (), again=False), sweeps.backward) if sweeps else None

    @property
    def _is_scout(self) -> bool:
        cx = self.cx
        may_scout = cx.may_scout and not cx.primals
        return may_scout and bool(cx.has_doubts or untyped_calls(self.function))

    def _derived(self, mode: str, again: bool, **options: Any) -> Function:
        cx = self.cx
        private = tuple(range(len(self.args))) if again else self.private
        wrt = tuple(range(len(self.wrt)))
        options |= {"is_nested": bool(cx.primals), "is_outermost": not cx.primals}
        derivation = Derivation(
            mode,
            wrt,
            self.outputs,
            private,
            self.request.name,
            again,
            assume=self.assume,
            **options,
        )
        if self._is_scout:
            derivation = Derivation("scout", wrt, self.outputs, private)
        cx.has_derivatives |= not self._is_scout
        try:
            derived, written = cx.expand(self.function, derivation)
        except UnsupportedError as refusal:
            cx.retries.get(refusal, lambda: None)()
            raise
        written |= {k for k, param in enumerate(self.function.params) if param in cx.exclusive}
        if again and not self.records.isdisjoint(written):
            refuse(
                "this function runs twice here, and writes an array that a hook also writes",
                "give the hook an array of its own",
            )
        if cx.host_calls and not cx.primals and cx.guess is None:
            written -= set(provenance.only_lent(self.function))
        for position in () if again else sorted(written):
            base = root(self.args[position])
            if sum(root(arg) is base for arg in self.args) > 1:
                refuse("an array that this function writes reaches it twice", "pass a copy")
            if position in self.private and any(base is var for var, _ in self.params):
                refuse("one of `params` is passed as an argument, and written", "pass a copy")
            cx.exclusive.add(base)
        return derived

    def _call(
        self, derived: Function, seeds: Sequence[Value], again: bool
    ) -> tuple[PyValue, list[Value]]:
        cx = self.cx
        results = b.call(derived, [*self.args, *seeds])
        if cx.is_in_users_code:  # optimised alone, it may give one array for two
            results = [arrays.copy_in_order(x) if x.type.is_array else x for x in results]
        if self._is_scout or self.gives == forms.NOTHING:
            raise PathEnded
        leaves = iter(results)
        value, changes, places = joins.unflatten(cx, self.gives, leaves)
        if not again:
            cx.store.update(zip(self.slots, changes, strict=True))
            sharing.receive(cx, results, places)
        return value, list(leaves)

    def assume(self, holds: Callable[[Any, Any], bool], first: int, second: int) -> bool:
        """See `Derivation.assume`."""
        inputs = self.cx.inputs
        values = [provenance.given_for(self.cx, self.args[k]) for k in (first, second)]
        if not all(x in inputs.origins for x in values) or not holds(*map(inputs.example, values)):
            return False
        inputs.test_pair(holds, *(inputs.origins[x] for x in values))
        return True

    def run_and_keep(self, again: bool = False) -> tuple[PyValue, Primal]:
        """The result, and what can give it again: on the arguments, draws and answers of now."""
        args = [
            arrays.copy_in_order(x) if x.type.is_array and k not in self.records else x
            for k, x in enumerate(self.args)
        ]
        first, later = self, dataclasses.replace(self, args=args)
        if not self.is_repeatable:
            recording = Recording(self.function, filter(cannot_repeat, self.function.all_ops()))
            first, later = (
                dataclasses.replace(
                    x, function=recording.closed_version(x is self), args=x.args + recording.memory
                )
                for x in (first, later)
            )
        return first.run("primal", again=again)[0], later

    @property
    def is_repeatable(self) -> bool:
        """Whether a second run would see what the first did."""
        return not any(map(cannot_repeat, self.function.all_ops()))

    def gradients(self, leaves: Sequence[Value]) -> PyValue:
        found = dict(zip(self.wrt, leaves, strict=True))
        trees = tuple(
            map_leaves(self.cx, lambda leaf: found.get(leaf) if isinstance(leaf, Var) else None, x)
            for x in self.chosen
        )
        by_arguments = trees if isinstance(self.request.argnums, tuple) else (*trees, ())[0]
        if self.request.params is None:
            return by_arguments

        def total(var: Var, is_trainable: bool) -> Value:
            shares = [leaf for leaf, arg in zip(leaves, self.args, strict=False) if arg is var]
            return sum(shares[1:], shares[0]) if is_trainable else arrays.new_zeros_like(var)

        by_params = tuple(total(*param) for param in self.params)
        return by_params if self.request.argnums is None else (by_arguments, by_params)


def lower_primal(
    cx: Context, target: PyValue, request: Request, args: Args, keywords: Keywords
) -> Primal:
    if len(cx.primals) >= _HIGHEST_ORDER:
        raise LimitError(f"derivatives are nested more than {_HIGHEST_ORDER} deep", b.cursor.loc)
    places = computed(
        chosen_arguments, request.argnums, parameter_names(cx, target), len(args), keywords
    )
    params = parameters.variables(cx, request.params)
    variation.catch_up(cx)
    function, mark = Function("primal", loc=b.cursor.loc), next_serial()
    operands: list[Value] = []
    passed: set[Value] = set()

    def choose(leaf: PyValue) -> PyValue:
        leaf = entry_types.widened(cx, leaf)
        if isinstance(leaf, v.Choice | GrowingList) or is_foreign(leaf):
            refuse(
                "this argument cannot be differentiated",
                "pass numbers, plain arrays or containers of them, or leave it out of argnums",
            )
        if not v.is_numeric(leaf) or b.as_value(leaf).type.kind == "b":
            return keep(leaf)
        value = b.as_value(leaf)
        if not value.type.is_inexact:
            origin = cx.inputs.origins.get(value) if isinstance(value, Var) else None
            if origin is not None and origin.key in cx.facts.integers:
                return leaf
            value = b.convert(value, FLOAT if value.type.weak else Type(FLOAT.dtype))
        param = parameter_like(value)
        cx.sources[param], cx.arguments[param] = [value], value
        function.params.append(param)
        operands.append(value)
        return param

    def keep(leaf: PyValue) -> PyValue:
        if isinstance(leaf, Var):
            passed.add(leaf)
        return leaf

    given: dict[Any, PyValue] = {**dict(enumerate(args)), **keywords}
    own = _private_copies(cx, given, lambda place: choose if place in places else keep, places)
    chosen, wrt = [own[place] for place in places], list(function.params)
    gives, slots, outputs = _lower_body(cx, function, target, request, own, mark, passed)
    trainable = list(dict.fromkeys(var for var, is_trainable in params if is_trainable))
    read = _closed_over(function)
    free = list(dict.fromkeys([*trainable, *read]))
    if request.params:
        parameters.refuse_replaced(cx, request.params, function, [*operands, *read])
    parameters.refuse_views(cx, [*operands, *free], trainable)
    renamed: dict[Var, Value] = {var: parameter_like(var) for var in free}
    function.body.substitute(renamed)
    function.params.extend(param for param in renamed.values() if isinstance(param, Var))
    cx.exclusive.update(renamed[var] for var in free if var in cx.exclusive)
    private = (*range(len(wrt)), *(len(wrt) + k for k, var in enumerate(free) if var in passed))
    wrt = function.params[: len(wrt) + len(trainable)]
    given_args, records = [*operands, *free], _written_by_rules(function)
    if not cx.primals:
        fix_short_axes(cx, function, given_args)
    return Primal(
        cx,
        function,
        given_args,
        private,
        chosen,
        wrt,
        gives,
        slots,
        outputs,
        request,
        params,
        records,
    )


def _closed_over(function: Function) -> list[Var]:
    """What it reads from outside. Of the array behind a row, that is only a length."""
    free, users = close_over(function)[function], users_in(function.body.blocks())
    for array in (var for var in free if var.type.is_array):
        measuring = [op for op in users[array] if isinstance(op, Op) and op.prim is dim]
        if len(measuring) == len(users[array]):
            function.body.substitute({op.result: dim(array, **op.attrs) for op in measuring})
            for block in function.body.blocks():
                block.ops = [op for op in block.ops if op not in measuring]
    return free_in(function.body)


def _written_by_rules(function: Function) -> frozenset[int]:
    """Such writes come in the reverse pass, which counts on what the function read being intact."""
    ruled = [op for op in function.all_ops() if op.prim is custom]
    writes = [(op, op.args[k]) for op in ruled for k in op.attrs["rule"].writes()]
    if not writes:
        return frozenset()
    aliases = Aliases(function)
    own = [op for f in function.reachable() if not f.is_derived for op in f.body.walk()]
    readers = (op for op in own if not (op.is_region or op.prim is custom))
    read = {aliases.of(x) for op in readers for x in op.prim.reads(op)}
    for op, array in writes:
        if aliases.of(array) in read:
            reason = "this hook or rule writes into an array that the function reads"
            raise UnsupportedError(reason, op.loc, "give it an array of its own")
    groups = {aliases.of(array) for _, array in writes}
    return frozenset(k for k, param in enumerate(function.params) if aliases.of(param) in groups)


def _lower_body(
    cx: Context,
    function: Function,
    target: PyValue,
    request: Request,
    own: dict[Any, PyValue],
    mark: int,
    passed: set[Value],
) -> tuple[forms.Form, list[Hashable], tuple[int, ...]]:
    before, primals = cx.store, [*cx.primals, getattr(target, "target", None)]
    apart = cx.setting(store=dict(before), outlined=[], loops=[], primals=primals)
    try:
        with apart, b.function_body(function):
            with cx.within("inside"):  # lists that grow must be the function's own
                own = _private_copies(cx, own, lambda _: lambda leaf: leaf, ())
            keywords = {name: value for name, value in own.items() if isinstance(name, str)}
            args = [value for place, value in own.items() if isinstance(place, int)]
            value = finished(cx, operations.call(cx, target, args, keywords))
            if request.kind not in ("jit", "grad", "value_and_grad"):
                with cx.within("widened"):  # each result needs one tangent or cotangent
                    value = all_widened(cx, value)
            if request.has_aux and not (isinstance(value, tuple) and len(value) == 2):
                fail(TypeError("with has_aux=True, the function must return a pair (value, aux)"))
            changes = sharing.Changes(cx, function, before, mark, passed)
            slots, stored = list(changes.stored), tuple(changes.stored.values())
            parts = _open_form(cx, value, mark), _open_form(cx, stored, mark, changes.kept)
            leaves = [
                joins.flatten(cx, *pair, cx.store)
                for pair in zip((value, stored), parts, strict=True)
            ]
            places = changes.places(*leaves)
            gives = forms.Branching(
                (tuple, 3), (*parts, joins.Describer(cx, cx.store, mark)(places))
            )
            function.body.results = [*leaves[0], *leaves[1]]
            function.body.results += joins.flatten(cx, places, gives.parts[2], cx.store)
            function.result_types = joins.leaf_types(cx, gives)
            measured = joins.leaf_types(
                cx, _open_form(cx, value[0] if request.has_aux else value, mark)
            )
            return gives, slots, tuple(k for k, of in enumerate(measured) if of.is_inexact)
    except PathEnded:
        return forms.NOTHING, [], ()


def finished(cx: Context, value: PyValue) -> PyValue:
    """A result with its growing lists and tables as arrays, which can leave the function."""
    value = cx.kind_of(value).as_result(cx)
    if isinstance(value, GrowingList):
        return PackedList(value.stacked(cx), list)
    if isinstance(value, tuple) or (isinstance(value, v.Ref) and value.origin is None):
        with cx.within("result"):
            return map_leaves(cx, lambda leaf: finished(cx, leaf), value, opens_foreign=False)
    return value


def _open_form(cx: Context, value: PyValue, mark: int, kept: Container[Value] = ()) -> forms.Form:
    """Every number and array but those `kept` is a result; objects from before stay themselves."""

    def opened(form: forms.Form) -> forms.Form:
        match form:
            case forms.Fixed(Var() as held) if held in kept:
                return form
            case forms.Fixed(held) if v.is_numeric(held) and not isinstance(held, bool):
                return joins.leaf_for(b.as_value(held))
            case forms.Branching(tag, parts):
                return forms.Branching(tag, tuple(map(opened, parts)))
            case forms.Boxed():
                return dataclasses.replace(form, contents=opened(form.contents), is_copy=False)
            case forms.Union(options):
                return forms.Union(tuple(map(opened, options)))
        return form

    return opened(joins.Describer(cx, cx.store, mark)(value))
