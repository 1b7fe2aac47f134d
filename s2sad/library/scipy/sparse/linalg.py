"""Sparse linear systems and eigenvalues. Every derivative is a solve, or a transposed one.

A direct solver is the primitive itself. An iterative one runs on the host as it is, and its
result gets slopes from the steps of `_implicit`, of which only the derivatives are computed.
"""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from s2sad.frontend.core import attributes, failures, host, operations, variation
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Deferred, Pairs
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.facts import ensure
from s2sad.frontend.core.kinds import Args, Keywords
from s2sad.frontend.core.registry import OPENERS, implements, imports, native, takes_objects
from s2sad.frontend.core.unknowns import Foreign
from s2sad.frontend.guards.inputs import Origin
from s2sad.frontend.syntax.functions import call_overlay
from s2sad.library.intrinsics import as_runs_show, fixed, orders, primitive, refuse, rolled
from s2sad.library.scipy._solving import (
    VECTOR,
    following,
    if_solved,
    refuse_unless,
    scipys,
    solver,
)
from s2sad.library.scipy.sparse import matrix as m
from s2sad.library.scipy.sparse import triplets as t
from s2sad.library.scipy.sparse.operators import as_matrix, operand
from s2sad.library.scipy.sparse.triplets import Triplets
from s2sad.primitives import sparse
from s2sad.runtime.common.sparse import eigsh_with_vectors, sparse_matrix

_UNPIVOTED = "{'permc_spec': 'NATURAL', 'diag_pivot_thresh': 0.0}"
_SUPERLU = ("builtins.SuperLU", "scipy.sparse.linalg._dsolve._superlu.SuperLU")
_COMPILED = ("spsolve", "splu", "factorized")
_ITERATIVE = "cg cgs bicg bicgstab gmres lgmres gcrotmk minres qmr tfqmr"


class _System(NamedTuple):
    a: Triplets
    keeper: Any
    key: Any  # negative if the matrix is singular
    settings: str


def _wide(*arrays: Any) -> Any:
    return np.result_type(*arrays, np.float64)


def _factored(a: Triplets, settings: str = "{}") -> _System:
    if a.shape[0] != a.shape[1]:
        raise ValueError("the matrix must be square")
    a, keeper = t.with_data(a, a.data.astype(_wide(a.data))), primitive(sparse.keeper)
    given = a.data, a.row, a.col, a.shape[0], keeper
    return _System(a, keeper, primitive(sparse.factor, *given, settings=settings), settings)


def _solved(system: _System, b: Any, transposed: bool = False) -> Any:
    a = system.a
    if b.ndim not in (1, 2) or len(b) != a.shape[0]:
        raise ValueError("the right side does not fit the matrix")
    sides = (b[:, None] if b.ndim == 1 else b).astype(a.data.dtype, "C", "safe")
    given = a.data, sides, a.row, a.col, system.keeper, system.key
    x = primitive(sparse.solve, *given, settings=system.settings, transposed=transposed)
    return x.reshape(b.shape).copy()


def _inexact(*arrays: Any) -> Any:
    """The dtype in which SciPy solves."""
    return np.result_type(np.result_type(arrays[0], np.float32), *arrays[1:])


@native
def _settings(cx: Context, /, **options: Any) -> str:
    known = {key: operations.as_plain(cx, x) for key, x in options.items()}
    for key in (key for key, x in known.items() if x is v.NEVER):
        known[key] = operations.key_of(cx, options[key], f"`{key}`")
    text = repr({key: x for key, x in known.items() if x is not None})
    failures.computed(
        scipys.run(cx, "sparse.linalg.splu"), m.example(m.module("sparse").csc_array), **known
    )
    return text


@native
def _is_one(cx: Context, count: Any) -> Any:
    is_one = operations.binary(cx, "eq", count, 1)
    return as_runs_show(cx, is_one, lambda: True, lambda: False, "one column")


@native
def _like(cx: Context, model: Any, x: Any) -> Any:
    own = m.as_operand(cx, model)
    is_kept = isinstance(own, m.Matrix) and own.format in ("csr", "csc")
    cls = own.cls if is_kept else scipys.run(cx, "sparse.csc_array")
    return m.Matrix.new(cx, cls, call_overlay(cx, t.from_dense, [x], {}))


def _direct(name: str) -> Callable[[Any], Any]:
    """Constants are SciPy's to work on, unless that would put a call of it in a plain program."""

    def call(overlay: Any, cx: Context, /, *args: Any, **keywords: Any) -> Any:
        real, given = scipys.run(cx, f"sparse.linalg.{name}"), [*args, *keywords.values()]
        if not m.fits(overlay, [None] * len(args), dict.fromkeys(keywords)):
            return host.call(cx, real, args, keywords)
        site, has_sparse_side = cx.here(name), any(isinstance(x, m.Matrix) for x in given[1:])
        is_plain = name in _COMPILED and not (has_sparse_side or any(map(v.is_host_object, given)))
        is_needed = site in cx.facts.must_read or not cx.has_host or variation.may_vary(cx, *given)
        if is_plain or is_needed:
            return call_overlay(cx, overlay, args, keywords)
        return host.call(cx, real, args, keywords, retry=partial(ensure, cx.facts.must_read, site))

    def register(overlay: Any) -> Any:
        implements(f"scipy.sparse.linalg.{name}")(takes_objects(native(partial(call, overlay))))
        return overlay

    return register


@_direct("spsolve")
def spsolve(A: Any, b: Any, permc_spec: Any = None, use_umfpack: Any = True) -> Any:  # noqa: N803
    a, given = t.from_dense(operand(A)), operand(b)
    sides = t.dense(given)
    dtype = _inexact(a.data, sides)
    system = _factored(t.with_data(a, a.data.astype(dtype)), _settings(permc_spec=permc_spec))
    if system.key < 0:
        warnings.warn("Matrix is exactly singular", scipys("sparse.linalg.MatrixRankWarning"), 1)
    x = _solved(system, sides).astype(dtype, copy=False)
    if x.ndim == 1 or _is_one(x.shape[1]):
        return x.ravel()
    return _like(A, x) if isinstance(given, Triplets) else x


@_direct("inv")
def inv(A: Any) -> Any:  # noqa: N803
    a = operand(A)
    if not isinstance(a, Triplets):
        raise TypeError("Input must be a sparse arrays")
    x = _solved(_regular(a, "{}"), np.eye(a.shape[0]))
    return _like(A, x.astype(_inexact(a.data), copy=False))


@_direct("spsolve_triangular")
def spsolve_triangular(
    A: Any,  # noqa: N803
    b: Any,
    lower: Any = True,
    overwrite_A: Any = False,  # noqa: N803
    overwrite_b: Any = False,
    unit_diagonal: Any = False,
) -> Any:
    a, b = t.from_dense(operand(A)), np.asarray(b)
    beyond = a.col - a.row if lower else a.row - a.col
    is_triangular = np.all((beyond <= 0) | (a.data == 0))
    refuse_unless(is_triangular, "this matrix has entries outside its triangle", "use tril or triu")
    a = t.where(a, beyond < 0 if unit_diagonal else beyond <= 0)
    if unit_diagonal:
        steps = np.arange(a.shape[0])
        unit = Triplets(np.ones(a.shape[0], a.data.dtype), steps, steps, a.shape)
        a = t.joined([(a, (0, 0)), (unit, (0, 0))], a.shape)
    dtype = _inexact(a.data, b)
    system = _factored(t.with_data(a, a.data.astype(dtype)), _UNPIVOTED)
    if system.key < 0:
        raise np.linalg.LinAlgError("A is singular: zero entry on diagonal.")
    return _solved(system, b).astype(dtype, copy=False)


def _regular(a: Triplets, settings: str) -> _System:
    system = _factored(a, settings)
    if system.key < 0:
        raise RuntimeError("Factor is exactly singular")
    return system


def _in_turn(systems: Any, order: Any, dtype: Any, rhs: Any, trans: Any = "N") -> Any:
    """Solve with each factor. `order` has the permutations of rows and of columns, if any."""
    x = np.asarray(rhs).astype(dtype, casting="safe")
    if trans not in ("N", "T", "H"):
        raise ValueError("trans must be N, T, or H")
    systems, order = (systems, order) if trans == "N" else (systems[::-1], order[::-1])
    if order:
        moved = np.empty_like(x)
        moved[order[0]] = x
        x = moved
    for system in systems:
        x = _solved(system, np.conj(x) if trans == "H" else x, trans != "N")
        x = np.conj(x) if trans == "H" else x
    return (x[order[1]] if order else x).astype(dtype, copy=False)


@dataclass(frozen=True, eq=False)
class _Factors(Foreign, v.Compound):
    """SciPy's `SuperLU`. For all but its solutions, the host makes it again."""

    system: Any
    dtype: Any
    options: Pairs

    def python_type(self) -> Any:
        return m.module("sparse.linalg").SuperLU

    def attribute(self, cx: Context, name: str) -> Any:
        if name == "solve":
            return _Solve(self)
        return self.system.a.shape if name == "shape" else super().attribute(cx, name)

    def solve(self, cx: Context, args: Args, keywords: Keywords) -> Any:
        return call_overlay(cx, _in_turn, [(self.system,), (), self.dtype, *args], keywords)

    def export(self, exporter: Exporter) -> Any:
        a = Deferred(sparse_matrix, ("coo_array", *self.system.a[:4]))  # type: ignore[arg-type]
        a = Deferred(m.module("sparse").csc_array, (a, None, self.dtype))
        return exporter.call(m.module("sparse.linalg").splu, [a], self.options)


@dataclass(frozen=True, eq=False)
class _GivenFactors(Foreign, v.Compound):
    """One that was made outside. Its solutions come from its two triangles."""

    source: Any

    def python_type(self) -> Any:
        return m.module("sparse.linalg").SuperLU

    def attribute(self, cx: Context, name: str) -> Any:
        return _Solve(self) if name == "solve" else self._part(cx, name)

    def _part(self, cx: Context, name: str) -> Any:
        if isinstance(own := self.source, v.External):
            return cx.take_attribute(own.target, own.origin, name)
        with cx.within(name):
            return attributes.get(cx, own, name)

    def solve(self, cx: Context, args: Args, keywords: Keywords) -> Any:
        systems = []
        for name in "LU":
            own = m.as_operand(cx, self._part(cx, name)).entries(cx)
            parts = own.array, own.row, own.col, own.shape
            systems.append(call_overlay(cx, _triangle, parts, {}))
        order, dtype = (self._part(cx, "perm_r"), self._part(cx, "perm_c")), own.array.type.dtype
        return call_overlay(cx, _in_turn, [tuple(systems), order, dtype, *args], keywords)

    def export(self, exporter: Exporter) -> Any:
        if not isinstance(own := self.source, v.External):
            return exporter(own)
        return exporter(exporter.cx.inputs.as_object(own.origin, own.target))


def _triangle(data: Any, row: Any, col: Any, shape: Any) -> _System:
    """Without a step that would keep its factorisation inside a loop."""
    a = Triplets(data.astype(_wide(data)), row.astype(np.int64), t.indexes(col, data), shape)
    keeper = primitive(sparse.keeper)
    key = primitive(sparse.factor, *a[:3], shape[0], keeper, settings=_UNPIVOTED)
    return _System(Triplets(a.data, t.as_long(a.row, data), a.col, shape), keeper, key, _UNPIVOTED)


@dataclass(frozen=True, eq=False)
class _Solve(Foreign, v.Compound):
    factors: Any

    def python_type(self) -> type:
        return type(len)

    def call(self, cx: Context, args: Args, keywords: Keywords) -> Any:
        return self.factors.solve(cx, args, keywords)

    def export(self, exporter: Exporter) -> Any:
        return exporter.call(getattr, [self.factors, "solve"])


def _is_factors(thing: Any) -> bool:
    return f"{type(thing).__module__}.{type(thing).__name__}" in _SUPERLU


@imports(lambda x: _is_factors(x) or inspect.isbuiltin(x) and _is_factors(x.__self__))
def _take(cx: Context, thing: Any, origin: Origin) -> Any:
    if _is_factors(thing):
        return _GivenFactors(v.External(thing, origin))
    return _Solve(cx.take_attribute(thing, origin, "__self__"))


OPENERS.update(dict.fromkeys(_SUPERLU, lambda cx, value: _GivenFactors(value)))


@native
def _factors(cx: Context, system: Any, dtype: Any, /, **options: Any) -> Any:
    return _Factors(system, dtype, tuple(options.items()))


@_direct("splu")
def splu(A: Any, permc_spec: Any = None, diag_pivot_thresh: Any = None, **options: Any) -> Any:  # noqa: N803
    a = t.from_dense(operand(A))
    options.update(permc_spec=permc_spec, diag_pivot_thresh=diag_pivot_thresh)
    return _factors(_regular(a, _settings(**options)), _inexact(a.data), **options)


@_direct("factorized")
def factorized(A: Any) -> Any:  # noqa: N803
    return splu(A).solve


@_direct("expm_multiply")
def expm_multiply(A: Any, B: Any) -> Any:  # noqa: N803
    """Taylor's series to rounding, in steps over which the matrix has a norm of at most 4."""
    a, x = as_matrix(A, B), t.dense(operand(B))
    if not isinstance(operand(B), np.ndarray):
        refuse("expm_multiply takes a dense right side here", "convert it with toarray")
    if a.shape[0] != a.shape[1]:
        raise ValueError("expected A to be like a square matrix")
    x = x.astype(_inexact(a.data, x))
    size = np.max(t.summed(np.abs(fixed(a.data)), a.shape[1:], a.col), initial=0)
    steps = int(size / 4) + 1
    for _ in range(steps):
        term = x
        for k in rolled(1, 33):
            term = t.times_dense(a, term) / (steps * k)
            x = x + term
    return x


@_direct("expm")
def expm(A: Any) -> Any:  # noqa: N803
    a = operand(A)
    found = scipys("linalg.expm")(t.dense(a))
    return _like(A, found) if isinstance(a, Triplets) else found


@_direct("norm")
def norm(x: Any, ord: Any = None, axis: Any = None) -> Any:
    a = t.single(operand(x))
    if axis is None and (ord is None or isinstance(ord, str) and ord in ("fro", "f")):
        return np.linalg.norm(a.data)
    return np.linalg.norm(t.dense(a), ord, axis)


def _define_iterative(name: str) -> None:
    # The tangent is solved for to rounding, by a method that fits any matrix which this one does.
    settings = repr({"method": "cg" if name in ("cg", "minres") else "bicgstab"})

    @solver(f"sparse.linalg.{name}")
    def iterate(run: Any, A: Any, b: Any, shift: Any = None, **options: Any) -> Any:  # noqa: N803
        b = np.ravel(b)
        found, info = run(("tuple", VECTOR, "int") if b.dtype == np.float64 else None)
        a = as_matrix(A, found)
        if shift is not None:
            steps = np.arange(len(b))
            moved = Triplets(-shift * np.ones(len(b)), steps, steps, a.shape)
            a = t.joined([(a, (0, 0)), (moved, (0, 0))], a.shape)
        entries = t.with_data(a, fixed(a.data).astype(_wide(a.data, found)))
        system, x = _System(entries, primitive(sparse.keeper), np.int64(0), settings), found
        for _ in (None,) * orders():
            step = _solved(system, t.times_dense(a, x) - b)
            x = following(found, x - if_solved(step, info == 0))
        return x, info


for _name in _ITERATIVE.split():
    _define_iterative(_name)


def _eigenpair(a: Triplets, mass: Triplets, value: Any, vector: Any) -> Any:
    """The Rayleigh quotient is right to one order more than the vector, so a gradient is free."""
    n, steps = len(vector), np.arange(len(vector))
    border = fixed(t.times_dense(mass, vector))
    parts = [
        (a, (0, 0)),
        (t.with_data(mass, -value * mass.data), (0, 0)),
        (Triplets(-border, steps, 0 * steps, a.shape), (0, n)),
        (Triplets(border, 0 * steps, steps, a.shape), (n, 0)),
    ]
    jacobian = t.joined(parts, (n + 1, n + 1))
    system, x = _factored(t.with_data(jacobian, fixed(jacobian.data))), vector
    for _ in (None,) * orders():
        ax, mx = t.times_dense(a, x), t.times_dense(mass, x)
        quotient = (x @ ax) / (x @ mx)
        residual = np.append(ax - quotient * mx, (x @ mx - 1.0) / 2.0)
        x = following(vector, x - _solved(system, residual)[:n])
    return following(value, quotient), x


@solver("sparse.linalg.eigsh")
def eigsh(run: Any, A: Any, M: Any = None, **options: Any) -> Any:  # noqa: N803
    if options.get("mode", "normal") == "buckling":
        refuse("eigsh has no derivative with mode='buckling'")
    values, vectors, is_simple = run(None, eigsh_with_vectors)
    if np.iscomplexobj(vectors):
        refuse("the eigenvalues of a complex sparse matrix have no derivative here")
    a, steps = as_matrix(A, vectors[:, 0]), np.arange(len(vectors))
    mass = Triplets(np.ones(len(steps)), steps, steps, a.shape)
    mass = mass if M is None else as_matrix(M, vectors[:, 0])
    refuse_unless(is_simple, "a repeated eigenvalue has no derivative", "use np.linalg.eigh")
    w, basis = np.empty_like(values), np.empty_like(vectors)
    wants_vectors = options.get("return_eigenvectors", True)
    for k in rolled(0, len(values)):
        w[k], x = _eigenpair(a, mass, values[k], vectors[:, k].copy())
        if wants_vectors:
            basis[:, k] = x
    return (w, basis) if wants_vectors else w
