"""A sparse matrix as a kind of value.

An operation is an overlay on `Triplets`. The class of its result is whatever SciPy makes of small
examples. What has no overlay is SciPy's to compute, on a copy; see also `limits`.
"""

from __future__ import annotations

import copy
import dataclasses
import functools
import operator
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.frontend.calls import signature_of
from s2sad.frontend.core import control, host, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Partial
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.failures import computed, fail, refuse, refuse_unless
from s2sad.frontend.core.kinds import Args, ArrayBacked, Indexable, Keywords, is_sequence
from s2sad.frontend.core.registry import OPENERS, imports, native
from s2sad.frontend.core.results import Results, class_of
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.guards.inputs import Origin
from s2sad.frontend.objects.mutable import Mutable
from s2sad.frontend.syntax.functions import call_overlay
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.ir.templates import Template
from s2sad.library.scipy.sparse import triplets as t
from s2sad.library.scipy.sparse.limits import ON_HOST, Dense, is_on_host, leave_constants
from s2sad.library.scipy.sparse.triplets import Triplets
from s2sad.primitives import lists
from s2sad.runtime.common.sparse import sparse_matrix, stored_entries

FORMATS = ("coo", "csr", "csc", "dia", "lil", "dok", "bsr")
_CLASSES = [f"scipy.sparse._{x}.{x}_{kind}" for x in FORMATS for kind in ("array", "matrix")]
_ONLY_READ = ("`scipy.", "`numpy.", "`operator.", "`_operator.", "code outside")

# By name. An overlay is given `Triplets`; one of `MEMBERS` is native, and is given the `Matrix`.
OPERATIONS: dict[str, Any] = {}
MEMBERS: dict[str, Any] = {}
FOR_VECTORS = frozenset({"toarray", "todense", "sum", "mean"})


def is_sparse(cls: Any) -> bool:
    return cls is not None and f"{cls.__module__}.{cls.__name__}" in _CLASSES


def unsupported(cx: Context, value: PyValue, what: str, hint: str | None = None) -> NoReturn:
    leave_constants(cx, value)
    refuse(f"{what} is not supported for a differentiated sparse matrix", hint)


@dataclass(frozen=True, eq=False)
class Entries(ArrayBacked):
    """What a matrix holds. See `triplets.opened` for the fields."""

    row: PyValue
    col: PyValue
    shape: PyValue
    doubts: PyValue
    log: PyValue = None  # the assignments that are yet to be made
    blocksize: PyValue = None

    def matching(self, cx: Context, other: PyValue) -> PyValue:
        if not isinstance(other, Entries):
            return other
        is_alike = call_overlay(cx, t.are_alike, [(x.row, x.col) for x in (self, other)], {})
        reason = "a sparse tangent or cotangent must have the pattern and format of its value"
        refuse_unless(is_alike, reason, "copy the matrix, and set the copy's `data`")
        return other.array

    def triplets(self, cx: Context, format: str) -> Any:
        parts = self.array, self.row, self.col, self.shape, self.doubts, self.log
        return call_overlay(cx, t.opened, [*parts, format], {})


def new_log(data: PyValue) -> PyValue:
    return lists.new(fields=(types.INT, types.INT, types.scalar(data.type.dtype), types.INT))


class Matrix(Mutable):
    is_foreign = False
    always_unrolls = False

    @property
    def format(self) -> str:
        return self.cls.__name__[:3]

    @staticmethod
    def new(cx: Context, cls: type, found: Any, rank: int = 2) -> PyValue:
        def make(a: Any) -> Matrix:
            made = Matrix(cls)
            made.hold(cx, a, rank)
            return made

        return control.by_cases(cx, make, found)

    def hold(self, cx: Context, found: Any, rank: int = 2) -> None:
        a = call_overlay(cx, t.stored, [found, self.format], {})
        log = new_log(a.data) if self.format in ("lil", "dok") else None
        self.replace(cx, Entries(a.data, a.row, a.col, a.shape[-rank:], a.doubts, log))

    def entries(self, cx: Context) -> Entries:
        found: Entries = super().held(cx)
        return found

    def triplets(self, cx: Context) -> Any:
        return self.entries(cx).triplets(cx, self.format)

    def held(self, cx: Context) -> tuple[Entries]:
        if (own := self.entries(cx)).log is None:
            return (own,)
        return (Entries(*self.triplets(cx)[:5]),)

    def like(self, cx: Context, contents: Any) -> Matrix:
        made, (own,) = Matrix(self.cls), contents
        if own is not None and not (isinstance(own, Entries) and own.array.type.rank == 1):
            hint = "differentiate by its `data`, and make the matrix inside the function"
            refuse("a Jacobian or a Hessian of a sparse matrix, or by one, is not supported", hint)
        cx.store[made] = own
        return made

    def require_own(self, cx: Context, what: str) -> None:
        """It is about to change, in a way that a matrix from outside would not follow."""
        if self.first_original().origin is not None or self.site is ON_HOST:
            leave_constants(cx, self)
            refuse(f"{what} changes a sparse matrix that is not made here", "change a copy of it")

    def overlaid_types(self, name: str) -> None:
        return None

    def attribute(self, cx: Context, name: str) -> PyValue:
        if not hasattr(example(self.cls), name):
            return v.UNDEFINED
        is_method = callable(getattr(self.cls, name, None))
        if name in MEMBERS:
            own = Partial(MEMBERS[name], (self,))
            return own if is_method else own.call(cx, [], {})
        if name in ("T", "real", "imag") or is_method:
            own = Partial(_method, (self, name))
            return own if is_method else own.call(cx, [], {})
        return self.cls if name == "__class__" else unsupported(cx, self, f"`{name}`")

    def set_attribute(self, cx: Context, name: str, value: PyValue, plainly: bool) -> None:
        operations.call(cx, MEMBERS["__setattr__"], [self, name, value])

    def item(self, cx: Context, index: PyValue) -> PyValue:
        return apply(cx, "getitem", operator.getitem, [self, subscripts(cx, index)], {})

    def set_item(self, cx: Context, index: PyValue, value: PyValue) -> None:
        MEMBERS["__setitem__"].run(cx, self, subscripts(cx, index), value)

    def update_item(self, cx: Context, index: PyValue, name: str, operand: Any) -> PyValue:
        """A term is only noted, since to read an entry takes a pass over them all."""
        if name not in ("add", "sub"):
            return NotImplemented
        term, parts = operand(), subscripts(cx, index)
        if all(map(v.is_integer, parts)) and v.is_number(term) or v.is_array(term):
            term = term if name == "add" else operations.unary(cx, "neg", term)
            return MEMBERS["__setitem__"].run(cx, self, parts, term, t.ADD)
        self.set_item(cx, index, operations.in_place(cx, name, self.item(cx, index), term))
        return None

    def override_binary(self, cx: Context, name: str, left: PyValue, right: PyValue) -> PyValue:
        sides = [as_operand(cx, left), as_operand(cx, right)]
        if any(isinstance(x, v.External) or x is None for x in sides):
            return NotImplemented
        real, is_array = operations.python_operator(name), self.cls.__name__.endswith("array")
        if name == "mul" and not is_array and not any(map(v.is_number, sides)):
            name = "matmul"
        return apply(cx, "power" if name == "pow" and is_array else name, real, sides, {})

    def in_place(self, cx: Context, name: str, target: PyValue, operand: PyValue) -> PyValue:
        if target is not self:
            return NotImplemented
        return MEMBERS["in place"].run(cx, self, name, as_operand(cx, operand))

    def unary(self, cx: Context, name: str) -> PyValue:
        return apply(cx, name, operations.python_operator(name), [self], {})

    def override_call(
        self, cx: Context, original: Any, overlay: Any, args: Args, keywords: Keywords
    ) -> PyValue:
        name, home = getattr(original, "__name__", ""), getattr(original, "__module__", "") or ""
        if original is copy.copy:
            unsupported(cx, self, "`copy.copy`", "use its method `copy`")
        if original is abs or original is copy.deepcopy:
            return _method.run(cx, self, "__abs__" if original is abs else "copy")
        if not (home.startswith("numpy") or isinstance(original, np.ufunc)):
            return NotImplemented
        if name in ("shape", "ndim") and args and args[0] is self:
            return self.attribute(cx, name)
        if name in ("sum", "mean", "transpose") and args and args[0] is self:
            return _method.run(cx, self, name, *args[1:], **keywords)
        return host.call(cx, original, args, keywords)

    def length(self, cx: Context) -> PyValue:
        if self.format == "dok":
            return self.attribute(cx, "nnz")
        fail(TypeError("sparse array length is ambiguous; use getnnz() or shape[0]"))

    def truth(self, cx: Context) -> PyValue:
        return host.call(cx, bool, [self], gives="bool")

    def contains(self, cx: Context, item: PyValue) -> PyValue:
        unsupported(cx, self, "`in`")

    def indexable(self, cx: Context) -> Indexable:
        unsupported(cx, self, "a loop over the rows", "loop over their numbers")

    def export(self, exporter: Exporter) -> Template:
        cx = exporter.cx
        if exporter.is_result and self.origin is not None:
            return super().export(exporter)
        is_read = exporter.lends_functions or exporter.is_result
        is_exact = self.entries(cx).doubts in (0, t.LOOSE) or self.format == "dia"
        if not (is_read or is_exact and exporter.callee().startswith(_ONLY_READ)):
            leave_constants(cx, self)
        return self.rebuilt(exporter)

    def rebuilt(self, exporter: Exporter) -> Template:
        (own,) = self.held(exporter.cx)
        parts = self.cls.__name__, own.array, own.row, own.col, own.shape, own.blocksize
        return exporter.call(sparse_matrix, parts)


def module(name: str) -> Any:
    return sys.modules[f"scipy.{name}"]


def settled(cx: Context, own: Matrix) -> Matrix:
    """Itself, once it has been asked for the format that it may have had already."""
    if isinstance(doubts := own.entries(cx).doubts, int) and doubts & t.FORMAT:
        return own.like(cx, [dataclasses.replace(own.entries(cx), doubts=doubts & ~t.FORMAT)])
    return own


def as_operand(cx: Context, value: PyValue) -> PyValue:
    if v.is_host_object(value) and is_sparse(class_of(cx, value)):
        return _open(cx, value)
    if is_sequence(value) or isinstance(value, Dense | ArrayBacked):
        return operations.call(cx, np.asarray, [value])
    return operations.item(cx, value, ()) if v.is_array(value) and not value.type.rank else value


def subscripts(cx: Context, index: PyValue) -> tuple[PyValue, ...]:
    parts = index if type(index) is tuple else (index, slice(None))
    return tuple(slice(None) if x is ... else as_operand(cx, x) for x in parts)


@functools.cache
def example(cls: type) -> Any:
    return cls(np.eye(3))


def _sample(cx: Context, value: PyValue) -> Any:
    """Something small that SciPy treats as it does `value`."""
    if isinstance(value, Matrix):
        is_vector = len(value.entries(cx).shape) == 1
        return value.cls(np.ones(3)) if is_vector else example(value.cls).copy()
    if type(value) is tuple:
        return tuple(_sample(cx, x) for x in value)
    if isinstance(value, slice):
        return slice(None)
    if v.is_array(value):
        return np.ones((3,) * value.type.rank, value.type.dtype)
    if isinstance(value, bool) or not v.is_number(value):
        return value
    return 1 if v.is_integer(value) else 1.0


def like_scipys(cx: Context, real: Callable[..., Any], args: Args, keywords: Keywords) -> Any:
    """What it gives for small examples. If it raises, so does the path."""
    named = {key: _sample(cx, x) for key, x in keywords.items()}
    with warnings.catch_warnings(action="ignore"):
        return computed(real, *_sample(cx, tuple(args)), **named)


def plainly(cx: Context, value: PyValue) -> PyValue:
    """For an overlay: with `Triplets` for matrices."""
    if type(value) is tuple:
        return tuple(plainly(cx, x) for x in value)
    return value.triplets(cx) if isinstance(value, Matrix) else value


def fits(overlay: Any, args: Args, keywords: Keywords) -> bool:
    try:
        signature_of(overlay).bind(*args, **keywords)
    except TypeError:
        return False
    parts = [*args, *keywords.values()]
    for part in parts:
        parts += v.inner_values(part) if isinstance(part, tuple | slice) else ()
    plain = (x for x in parts if not isinstance(x, tuple | slice | Matrix))
    return all(v.is_numeric(x) or v.is_static(x) for x in plain)


def dressed(cx: Context, found: PyValue, model: Any) -> PyValue:
    """The result of an overlay, in the class of `model`."""

    def dress(own: PyValue) -> PyValue:
        if isinstance(own, Triplets):
            if model.ndim == 1:
                own = call_overlay(cx, _as_row, [own], {})
            return Matrix.new(cx, type(model), own, model.ndim)
        if isinstance(model, np.matrix):
            return Dense(own)
        is_wide = v.is_array(own) and own.type.rank > np.ndim(model)
        return operations.call(cx, np.ravel, [own]) if is_wide else own

    return control.by_cases(cx, dress, found)


def _as_row(a: Triplets) -> Triplets:
    shape = 1, a.shape[0] * a.shape[1]
    return Triplets(a.data, np.zeros_like(a.row), a.row + a.col, shape, a.doubts | t.ORDER)


def apply(cx: Context, name: str, real: Any, args: Args, keywords: Keywords) -> PyValue:
    """`real` is SciPy's function for the overlay `name`, which may return NotImplemented."""
    overlay, matrices = OPERATIONS.get(name), [x for x in args if isinstance(x, Matrix)]
    has_vector = any(len(x.entries(cx).shape) == 1 for x in matrices)
    if has_vector and name in ("matmul", "dot") and len(args) == 2 and len(matrices) == 1:
        sides = (_method.run(cx, x, "toarray") if isinstance(x, Matrix) else x for x in args)
        return operations.binary(cx, "matmul", *sides)
    if overlay and fits(overlay, args, keywords) and (name in FOR_VECTORS or not has_vector):
        given = plainly(cx, tuple(args))
        found = call_overlay(cx, overlay, given, keywords)
        if found is not NotImplemented and not (has_vector and (keywords or args[1:])):
            is_copy = name in ("add", "sub") and any(map(v.is_number, args))
            model = example(matrices[0].cls) if is_copy else like_scipys(cx, real, args, keywords)
            return dressed(cx, found, model)
    reason = f"this use of `{name}` is not supported for a differentiated sparse matrix"
    refusal = UnsupportedError(reason, b.cursor.loc, "work on its `data`, or on `toarray()`")
    return host.call(cx, real, args, keywords, refusal=refusal)


@native
def _method(cx: Context, own: Matrix, name: str, /, *args: Any, **keywords: Any) -> PyValue:
    real = getattr(own.cls, name, None)
    given: Sequence[PyValue] = [own, *(x if type(x) is tuple else as_operand(cx, x) for x in args)]
    if isinstance(real, property):
        real = operator.attrgetter(name)
    return apply(cx, name.strip("_"), real, given, keywords)


@imports(lambda thing: is_sparse(type(thing)))
def _take(cx: Context, thing: Any, origin: Origin) -> PyValue:
    inputs, is_varied = cx.inputs, origin.key in cx.inputs.varied
    if thing.ndim != 2 or is_on_host(cx) and not is_varied:
        inputs.test(origin, f"{{}}.ndim == {thing.ndim}")
        return inputs.as_object(origin, thing)
    return taken(cx, thing, origin, is_varied)


def taken(cx: Context, thing: Any, origin: Origin, is_varied: bool = False) -> Matrix:
    inputs, made = cx.inputs, Matrix(type(thing), origin=origin)
    inputs.identify(origin, thing)
    part = functools.partial(cx.take_attribute, thing, origin)
    inputs.test(origin, "{}.ndim == 2")
    if made.format in ("coo", "csr", "csc"):
        data = cx.take(thing.data, inputs.child(origin, "attr", "data"), is_varied)
        is_neat = bool(thing.has_canonical_format) and made.format != "coo"
        inputs.test(
            origin, "" if made.format == "coo" else f"{{}}.has_canonical_format == {is_neat}"
        )
        doubts = 0 if is_neat else t.LOOSE
        if made.format == "coo":
            ends = [part("row"), part("col")]
        else:
            ends = [(part("indptr"),), part("indices")][:: 1 if made.format == "csr" else -1]
    else:
        code = f"{inputs.refer(stored_entries)}({{}})"
        source = Origin((*origin.key, "entries"), code, origin.name, origin)
        parts = enumerate(stored_entries(thing))
        data, *ends = (
            cx.take(x, inputs.child(source, "item", k), is_varied and not k) for k, x in parts
        )
        doubts = t.LOOSE | t.ORDER | t.ZEROS * (made.format == "dia")
    blocksize = part("blocksize") if made.format == "bsr" else None
    cx.base[made] = Entries(data, ends[0], ends[1], part("shape"), doubts, None, blocksize)
    return made


def _open(cx: Context, value: PyValue) -> PyValue:
    """A copy of the host's matrix. In a loop it is better made here, if it can be."""
    if cx.is_repeating and not is_on_host(cx):
        cx.notes(Results).retries.get(value, lambda: None)()
    cls: Any = class_of(cx, value)
    with cx.within(("opened", len(cx.host_calls))):
        data, row, col, *shape = host.solve(cx, stored_entries, [value, True], {})
    if len(shape) != 2:
        refuse("a sparse array that meets a differentiated value must have two axes")
    made = Matrix(cls, ON_HOST)
    doubts = t.LOOSE | t.ORDER | t.ZEROS * (made.format == "dia")
    cx.store[made] = Entries(data, row, col, tuple(shape), doubts)
    return made


def replace_entries(cx: Context, own: Matrix, **fields: PyValue) -> None:
    own.replace(cx, dataclasses.replace(own.entries(cx), **fields))


OPENERS.update(dict.fromkeys(_CLASSES, _open))
