"""Prepares a function for being differentiated.

The function is lowered by itself, with the chosen arguments' numbers and arrays as its
parameters, and the driver differentiates it on the spot. What comes back is an ordinary function.
"""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from s2sad import introspection
from s2sad.errors import LimitError, UnsupportedError, users_own
from s2sad.frontend import (
    arithmetic,
    calls,
    containers,
    control,
    declared,
    entry_types,
    forms,
    iteration,
    objects,
    parameters,
    replacements,
    sharing,
    tables,
)
from s2sad.frontend import values as v
from s2sad.frontend.state import PathEnded, computed, fail, refuse, require, trace, within
from s2sad.ir import builder as b
from s2sad.ir.aliases import Aliases, root
from s2sad.ir.closures import close_over
from s2sad.ir.nodes import Derivation, Function, Value, Var, next_serial
from s2sad.ir.types import FLOAT, Type
from s2sad.markers import Argnums, Request
from s2sad.primitives import arrays

_HIGHEST_ORDER = 12
_PASS_ON = ("custom", "call", "for", "while")  # they hand arrays on without reading them


def map_leaves(
    visit: Callable[..., Any],
    tree: Any,
    *others: Any,
    memo: dict[v.Ref, Any] | None = None,
    opens_tables: bool = True,
) -> Any:
    """A new container like `tree`, with `visit` of each leaf and of the matching ones in `others`.

    With `memo`, it stands in for `tree`: containers that are one and the same stay so.
    """
    if isinstance(tree, v.Listed):
        made = visit(tree.array, *(x if x is None else arithmetic.operand(x) for x in others))
        return dataclasses.replace(tree, array=made) if v.is_array(made) else made
    if isinstance(tree, v.Table) and tree.values is not None and opens_tables:
        made = visit(tree.values, *map(tables.as_array, others))
        return dataclasses.replace(tree, values=made) if v.is_array(made) else made
    if not isinstance(tree, tuple | v.Ref):
        return visit(tree, *others)
    if isinstance(tree, v.Ref) and memo is not None and tree in memo:
        if memo[tree] is None:
            refuse("a container that holds itself is not supported here")
        return memo[tree]
    if isinstance(tree, v.Ref) and memo is not None:
        memo[tree] = None
    parts: Any = containers.held(tree) if isinstance(tree, v.Ref) else tree
    matching = [containers.held(x) if isinstance(x, v.Ref) else x for x in others]
    if not all(other is None or _is_alike(parts, other) for other in matching):
        fail(ValueError("a tangent or cotangent must have the structure of its value"))
    mapped = {}
    for position, key in enumerate(parts if isinstance(parts, dict) else range(len(parts))):
        with within(("part", position)):  # each list made is its own, should one have to grow
            alongside = (other and other[key] for other in matching)
            mapped[key] = map_leaves(
                visit, parts[key], *alongside, memo=memo, opens_tables=opens_tables
            )
    if isinstance(tree, tuple):
        return tuple.__new__(type(tree), mapped.values())
    if tree.cls is list:
        copy = containers.new_list(list(mapped.values()))
    else:
        copy = containers.new_dict(mapped, tree.cls, tree.site)
    if memo is not None:
        memo[tree] = copy
        if isinstance(copy, v.Ref):
            copy.is_copy = tree.is_copy
    return copy


def _is_alike(parts: Any, other: Any) -> bool:
    if isinstance(parts, dict):
        return isinstance(other, dict) and other.keys() == parts.keys()
    return isinstance(other, tuple) and len(other) == len(parts)


def _private_copies(
    given: dict[Any, Any], visit: Callable[[Any], Callable[[Any], Any]], chosen: Sequence[Any]
) -> dict[Any, Any]:
    """The arguments in containers of their own, so that the caller sees no change to them."""
    inputs = trace().inputs
    shared: dict[v.Ref, Any] = {}
    memos = {place: {} if place in chosen else shared for place in given}
    own = {}
    for place, value in given.items():
        with within(("argument", place)):
            own[place] = map_leaves(visit(place), value, memo=memos[place])
    first: dict[v.Ref, v.Ref] = {}
    for original, copy in (pair for memo in memos.values() for pair in memo.items()):
        if isinstance(copy, v.Ref):
            inputs.copies[copy] = original
            if first.setdefault(original, copy) is not copy:
                first[original].is_copy = copy.is_copy = True
    return own


def parameter_names(function: Any) -> list[str]:
    """The parameters that can be given by position, as far as they are known."""
    match function:
        case v.Closure(node):
            return [arg.id for arg in (*node.args.posonlyargs, *node.args.args)]
        case v.Partial(declared.call, (inner, _)):
            return parameter_names(inner)
        case v.Partial(inner, args):
            return parameter_names(inner)[len(args) :]
        case v.Derived(inner) | v.WithRule(inner):
            return parameter_names(inner)
        case v.External(target) if inspect.isfunction(target):
            own = introspection.signature(target).parameters.values()
            return [p.name for p in own if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        case v.External() | v.Ref():
            method = getattr(objects.type_of_value(function).__call__, "__delegates_to__", None)
            return parameter_names(objects.special(function, method or "__call__"))
    return []


def chosen_arguments(
    argnums: Argnums, names: Sequence[str], count: int, keywords: Any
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

    function: Function
    args: list[Value]
    private: tuple[int, ...]
    chosen: list[Any]  # each chosen argument, with parameters at its leaves
    wrt: list[Var]
    gives: forms.Form  # of (result, changes to variables outside, places of arrays among those)
    slots: list[Hashable]
    outputs: tuple[int, ...]
    request: Request
    params: list[tuple[Var, bool]]  # with whether each is trainable
    records: frozenset[int] = frozenset()  # positions of the arrays that hooks and rules write

    def run(
        self, mode: str, seeds: Sequence[Value] = (), again: bool = False, lanes: bool = False
    ) -> tuple[Any, list[Value]]:
        """Call a derivative. With `again`, the function has had its effects already."""
        current = trace()
        private = tuple(range(len(self.args))) if again else self.private
        wrt = tuple(range(len(self.wrt)))
        derivation = Derivation(mode, wrt, self.outputs, private, self.request.name, again, lanes)
        derivation = dataclasses.replace(
            derivation, is_nested=bool(current.primals), assume=self.assume
        )
        derived, written = current.expand(self.function, derivation)
        written |= {k for k, param in enumerate(self.function.params) if param in current.exclusive}
        if again and not self.records.isdisjoint(written):
            refuse(
                "this function runs twice here, and writes an array that a hook also writes",
                "give the hook an array of its own",
            )
        for position in () if again else sorted(written):
            base = root(self.args[position])
            if sum(root(arg) is base for arg in self.args) > 1:
                refuse("an array that this function writes reaches it twice", "pass a copy")
            if position in self.private and any(base is var for var, _ in self.params):
                refuse("one of `params` is passed as an argument, and written", "pass a copy")
            current.exclusive.add(base)
        results = b.call(derived, [*self.args, *seeds])
        if current.is_in_users_code:  # optimised alone, it may give one array for two
            results = [arrays.copy_in_order(x) if x.type.is_array else x for x in results]
        if self.gives == forms.NOTHING:
            raise PathEnded
        leaves = iter(results)
        value, changes, places = forms.unflatten(self.gives, leaves)
        if not again:
            current.store.update(zip(self.slots, changes, strict=True))
            sharing.receive(results, places)
        return value, list(leaves)

    def assume(self, holds: Callable[[Any, Any], bool], first: int, second: int) -> bool:
        """See `Derivation.assume`."""
        current, given = trace(), []
        for value in self.args[first], self.args[second]:
            while isinstance(value, Var) and value in current.inputs.aliases:
                value = current.sources[value][0]
            given += [p for p in current.inputs.parameters if p.var is value]
        if len(given) < 2 or not holds(given[0].example, given[1].example):
            return False
        current.inputs.test_pair(holds, given[0].origin, given[1].origin)
        return True

    def kept(self) -> Primal:
        """For running again later, on the arguments as they are now."""
        args = [
            arrays.copy_in_order(x) if x.type.is_array and k not in self.records else x
            for k, x in enumerate(self.args)
        ]
        return dataclasses.replace(self, args=args)

    @property
    def is_repeatable(self) -> bool:
        """Whether a second run would see what the first did."""
        ops = self.function.all_ops()
        return all(op.attrs.get("is_repeatable") for op in ops if op.name in ("opaque", "draw"))

    def gradients(self, leaves: Sequence[Value]) -> Any:
        found = dict(zip(self.wrt, leaves, strict=True))
        trees = tuple(
            map_leaves(lambda leaf: found.get(leaf) if isinstance(leaf, Var) else None, x)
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


def lower_primal(derived: v.Derived, args: Sequence[Any], keywords: Mapping[str, Any]) -> Primal:
    current, request = trace(), derived.request
    if len(current.primals) >= _HIGHEST_ORDER:
        raise LimitError(f"derivatives are nested more than {_HIGHEST_ORDER} deep", b.cursor.loc)
    places = computed(
        chosen_arguments, request.argnums, parameter_names(derived.function), len(args), keywords
    )
    params = parameters.variables(request.params)
    function, mark = Function("primal", loc=b.cursor.loc), next_serial()
    operands: list[Value] = []
    passed: set[Value] = set()

    def choose(leaf: Any) -> Any:
        leaf = entry_types.widened(leaf)
        if isinstance(leaf, v.Choice | v.GrowingList | v.Table) or v.is_object(leaf):
            refuse(
                "this argument cannot be differentiated",
                "pass numbers, plain arrays or containers of them, or leave it out of argnums",
            )
        if not v.is_numeric(leaf) or b.as_value(leaf).type.kind == "b":
            return keep(leaf)
        value = b.as_value(leaf)
        if not value.type.is_inexact:
            origin = current.inputs.origins.get(value) if isinstance(value, Var) else None
            if origin is not None and origin.key in current.facts.integers:
                return leaf
            value = b.convert(value, FLOAT if value.type.weak else Type(FLOAT.dtype))
        param = Var(value.type, getattr(value, "name", None))
        param.shape = tuple(
            n if isinstance(n, int) else own
            for n, own in zip(value.shape, param.shape, strict=True)
        )
        current.sources[param] = [value]
        current.inputs.aliases.add(param)
        function.params.append(param)
        operands.append(value)
        return param

    def keep(leaf: Any) -> Any:
        if isinstance(leaf, Var):
            passed.add(leaf)
        return leaf

    given: dict[Any, Any] = {**dict(enumerate(args)), **keywords}
    own = _private_copies(given, lambda place: choose if place in places else keep, places)
    chosen, wrt = [own[place] for place in places], list(function.params)
    gives, slots, outputs = _lower_body(function, derived, own, len(args), mark, passed)
    trainable = list(dict.fromkeys(var for var, is_trainable in params if is_trainable))
    read = close_over(function)[function]
    free = list(dict.fromkeys([*trainable, *read]))
    if request.params:
        replacements.refuse_replaced(request.params, function, [*operands, *read])
    parameters.refuse_views([*operands, *free], trainable)
    stand_ins: dict[Var, Value] = {var: Var(var.type, var.name) for var in free}
    function.body.substitute(stand_ins)
    function.params.extend(param for param in stand_ins.values() if isinstance(param, Var))
    current.exclusive.update(stand_ins[var] for var in free if var in current.exclusive)
    private = (*range(len(wrt)), *(len(wrt) + k for k, var in enumerate(free) if var in passed))
    wrt = function.params[: len(wrt) + len(trainable)]
    given_args, records = [*operands, *free], _written_by_rules(function)
    return Primal(
        function, given_args, private, chosen, wrt, gives, slots, outputs, request, params, records
    )


def _written_by_rules(function: Function) -> frozenset[int]:
    """Such writes come in the reverse pass, which counts on what the function read being intact."""
    ruled = [op for op in function.all_ops() if op.name == "custom"]
    writes = [(op, op.args[k]) for op in ruled for k in op.attrs["rule"].writes()]
    if not writes:
        return frozenset()
    aliases = Aliases(function)
    own = [op for f in function.reachable() if not f.is_derived for op in f.body.walk()]
    read = {aliases.of(x) for op in own if op.name not in _PASS_ON for x in op.prim.reads(op)}
    for op, array in writes:
        if aliases.of(array) in read:
            reason = "this hook or rule writes into an array that the function reads"
            raise UnsupportedError(reason, op.loc, "give it an array of its own")
    groups = {aliases.of(array) for _, array in writes}
    return frozenset(k for k, param in enumerate(function.params) if aliases.of(param) in groups)


def _lower_body(
    function: Function,
    derived: v.Derived,
    own: dict[Any, Any],
    count: int,
    mark: int,
    passed: set[Value],
) -> tuple[forms.Form, list[Hashable], tuple[int, ...]]:
    current = trace()
    before, saved = current.store, (current.instances, current.loops)
    current.store, current.instances, current.loops = dict(before), [], []
    current.primals.append(getattr(derived.function, "target", None))
    try:
        with b.function_body(function):
            with within("inside"):  # lists that grow must be the function's own
                own = _private_copies(own, lambda _: lambda leaf: leaf, ())
            keywords = {name: value for name, value in own.items() if isinstance(name, str)}
            value = _finished(
                calls.call(derived.function, [own[k] for k in range(count)], keywords)
            )
            if derived.request.kind not in ("jit", "grad", "value_and_grad"):
                with within("widened"):  # each result needs one tangent or cotangent
                    value = entry_types.all_widened(value)
            if derived.request.has_aux and not (isinstance(value, tuple) and len(value) == 2):
                fail(TypeError("with has_aux=True, the function must return a pair (value, aux)"))
            changes = sharing.Changes(function, before, mark, passed)
            slots, stored = list(changes.stored), tuple(changes.stored.values())
            parts = _open_form(value, mark), _open_form(stored, mark, changes.kept)
            leaves = [
                forms.flatten(*pair, current.store)
                for pair in zip((value, stored), parts, strict=True)
            ]
            places = changes.places(*leaves)
            gives = forms.Branching(
                (tuple, 3), (*parts, forms.Describer(current.store, mark)(places))
            )
            function.body.results = [*leaves[0], *leaves[1]]
            function.body.results += forms.flatten(places, gives.parts[2], current.store)
            function.result_types = forms.leaf_types(gives)
            measured = forms.leaf_types(
                _open_form(value[0] if derived.request.has_aux else value, mark)
            )
            return gives, slots, tuple(k for k, of in enumerate(measured) if of.is_inexact)
    except PathEnded:
        return forms.NOTHING, [], ()
    finally:
        current.store, (current.instances, current.loops) = before, saved
        current.primals.pop()


def _finished(value: Any) -> Any:
    """A result with its growing lists and tables as arrays, which can leave the function."""
    if isinstance(value, v.Table):
        return tables.as_array(value, by_choice=True)
    if isinstance(value, v.GrowingList):
        return v.Listed(containers.stacked(value), list)
    if isinstance(value, tuple) or (isinstance(value, v.Ref) and value.origin is None):
        with within("result"):
            return map_leaves(_finished, value, opens_tables=False)
    if isinstance(value, v.View | v.Iterator):
        return _finished(iteration.to_list(value))
    return control.usable(value)


def _open_form(value: Any, mark: int, kept: Container[Value] = ()) -> forms.Form:
    """Every number and array but those `kept` is a result; objects from before stay themselves."""

    def opened(form: forms.Form) -> forms.Form:
        match form:
            case forms.Fixed(Var() as held) if held in kept:
                return form
            case forms.Fixed(held) if v.is_numeric(held) and not isinstance(held, bool):
                return forms.leaf_for(b.as_value(held))
            case forms.Branching(tag, parts):
                return forms.Branching(tag, tuple(map(opened, parts)))
            case forms.Boxed():
                return dataclasses.replace(form, contents=opened(form.contents), is_copy=False)
            case forms.Union(options):
                return forms.Union(tuple(map(opened, options)))
        return form

    return opened(forms.Describer(trace().store, mark)(value))


def seed_for(like: Value, given: Any, role: str) -> Value:
    """A tangent or cotangent in the type of `like`; None is zero."""
    if given is None:
        return arrays.new_zeros_like(like) if like.type.is_array else b.placeholder(like.type)
    seed = arithmetic.operand(given)
    require(
        seed.type.rank == like.type.rank, ValueError, f"a {role} must have the shape of its value"
    )
    for mine, wanted in zip(b.dims(seed), b.dims(like), strict=True):
        require(
            mine.eq(wanted),
            ValueError,
            f"a {role} has an axis of length {{}}, its value one of {{}}",
            mine,
            wanted,
        )
    seed = b.convert(seed, like.type)
    return arrays.copy(seed) if like.type.is_array else seed


def is_output(leaf: Any) -> bool:
    return v.is_numeric(leaf) and b.as_value(leaf).type.is_inexact


def outputs_in(tree: Any, role: str) -> list[Value]:
    """The floats and arrays of floats in `tree`, which is the result of what `role` names."""
    found: list[Value] = []

    def gather(leaf: Any) -> None:
        if isinstance(leaf, v.Choice | v.GrowingList):
            refuse(f"{role} needs one structure on every path", "use one kind of value")
        if is_output(leaf):
            found.append(b.as_value(leaf))

    map_leaves(gather, tree)
    return found


def with_outputs(tree: Any, values: Iterable[Any], keep_others: bool = False) -> Any:
    """A tree like `tree` with `values` for its outputs, and None for other leaves."""
    rest = iter(values)
    return map_leaves(lambda x: next(rest) if is_output(x) else x if keep_others else None, tree)


def seeds_for(tree: Any, given: Any, role: str) -> list[Value]:
    """The tangents or cotangents in `given`, for each output in `tree`."""
    seeds: list[Value] = []

    def gather(leaf: Any, seed: Any) -> None:
        if is_output(leaf):
            seeds.append(seed_for(b.as_value(leaf), seed, role))

    map_leaves(gather, tree, given)
    return seeds
