"""Which entries of the registry and which primitives an example makes the compiler use."""

import contextlib
import functools
import importlib
from unittest import mock

import numpy as np

import s2sad
from s2sad import library
from s2sad.frontend.core import registry
from s2sad.ir.exits import EXIT
from s2sad.ir.nodes import Op
from s2sad.ir.primitive import PRIMITIVES, Primitive
from s2sad.library.scipy import draws, solvers
from s2sad.library.scipy.special import compositions
from s2sad.lowering.device import elementary, routines
from s2sad.primitives import device, lists, tables
from s2sad.primitives.custom import without_rule
from s2sad.primitives.elementwise import Elementwise, Formula
from s2sad.primitives.routines import Routine
from tests.library.example import Example, is_inexact
from tests.library.names import public_name
from tests.support.trees import leaves


def _is_refusal(overlay) -> bool:
    return getattr(overlay, "run", overlay).__module__ == solvers.__name__


def _load_all() -> None:
    library.load()
    for name in list(registry.WAITING):
        importlib.import_module(name)
    registry.overlay_of(None)


def entries() -> set[str]:
    _load_all()
    tables = (registry.FUNCTIONS, registry.METHODS, registry.ATTRIBUTES)
    pairs = (pair for table in tables for pair in table.items())
    names = {public_name(key) for key, overlay in pairs if not _is_refusal(overlay)}
    return {name for name in names if not name.startswith("s2sad.")}  # see tests/nn


def with_tests_of_their_own() -> set[str]:
    """The solvers, the statistics and some special functions: the harness would take too long."""
    names = entries()
    slow = {f"scipy.special.{name}" for name in compositions.NAMES}
    slow |= {name for name in names if name.rpartition(".")[2] in draws.NAMES and _draws(name)}
    own = ("scipy.optimize.", "scipy.integrate.", "scipy.stats.")
    return slow | {name for name in names if name.startswith(own)}


def _draws(name: str) -> bool:
    return name.startswith(("Generator.", "RandomState.", "np.random."))


def _with_spellings():
    """A formula is written out before any backend sees it; `test_accuracy` covers those."""
    return [(name, prim) for name, prim in PRIMITIVES.items() if not isinstance(prim, Formula)]


def primitives() -> set[str]:
    import s2sad.driver.pipeline  # noqa: F401  (some primitives are defined by the passes)

    _load_all()
    for_gpus = [p for p in vars(device).values() if isinstance(p, Primitive)]  # see tests/cuda
    exempt = [*for_gpus, EXIT]  # the front end resolves that; see tests/frontend/test_exceptions.py
    exempt += tables.join, tables.places, tables.split  # see tests/optimize/test_rolling.py
    exempt.append(lists.borrow)  # see tests/transforms/test_pullbacks.py
    exempt.append(without_rule)  # see test_optimize.py
    return {f"primitive {name}" for name, prim in _with_spellings() if prim not in exempt}


@functools.cache
def without_kernels() -> set[str]:
    """The primitives that the CUDA backend refuses."""
    replaced = *elementary._ON_FLOATS, *routines._LOOPS, *routines.BY_CUPY
    written_out = {
        *(prim.name for prim in replaced),
        "sum_along",
        "fft_into",
        "from_parts",
        "imaginary",
    }
    spelled = {"cast", "where", "invert", "chain", "maximum", "minimum"}
    spelled |= {"logical_and", "logical_or", "logical_xor"}
    table = (prim for prim in PRIMITIVES.values() if isinstance(prim, Elementwise))
    spelled |= {prim.name for prim in table if prim.operator or prim.device}
    return {
        f"primitive {name}"
        for name, prim in _with_spellings()
        if (isinstance(prim, Elementwise | Routine) and name not in spelled | written_out)
        or name in ("print", "opaque")
    }


def runs_on_cuda(example: Example, reached: set[str]) -> bool:
    """Told from what it reaches, which costs nothing more; `--compile-all` puts it to the test."""
    return example.compiled and reached.isdisjoint(without_kernels())


@contextlib.contextmanager
def _recording():
    _load_all()
    keys, prims = [], set()
    new_op = Op.__init__

    class Table(dict):
        def __getitem__(self, key):
            keys.append(key)
            return super().__getitem__(key)

    def note_op(self, prim, *args, **keywords):
        prims.add(prim)
        new_op(self, prim, *args, **keywords)

    reached: set[str] = set()
    with (
        mock.patch.object(registry, "FUNCTIONS", Table(registry.FUNCTIONS)),
        mock.patch.object(registry, "METHODS", Table(registry.METHODS)),
        mock.patch.object(registry, "ATTRIBUTES", Table(registry.ATTRIBUTES)),
        mock.patch.object(Op, "__init__", note_op),
    ):
        yield reached
    reached.update(map(public_name, keys), (f"primitive {prim.name}" for prim in prims))


def _new_derivative(example: Example):
    """One that has lowered nothing yet, unlike those that `vjp` keeps."""
    fn, argnums = example.fn, example.argnums
    if any(map(np.iscomplexobj, filter(is_inexact, leaves(fn(*example.fresh_args()))))):

        def pulled_back(*args):  # it has no gradient
            value, pullback = s2sad.vjp(fn, *args, argnums=argnums)
            return value, pullback(value)

        return s2sad.jit(pulled_back, backend="numpy")
    if argnums:
        return s2sad.value_and_grad(fn, argnums, backend="numpy")
    return s2sad.jit(fn, backend="numpy")


def generate(example: Example, backend: str) -> str:
    """The source of its gradient. Nothing is compiled, so this is quick on either backend."""
    return _new_derivative(example).source(*example.fresh_args(), backend=backend)


def reached_by(example: Example) -> set[str]:
    with _recording() as reached:
        generate(example, "numba" if example.compiled else "numpy")
    if "primitive opaque" in reached and example.argnums:
        with _recording() as later:  # what follows a host call is lowered once that has been made
            _new_derivative(example)(*example.fresh_args())
        reached |= later
    return reached
