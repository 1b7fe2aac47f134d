"""Which entries of the registry and which primitives an example makes the compiler use."""

import contextlib
from unittest import mock

import s2sad
from s2sad.frontend import arithmetic, objects, prelude, registry
from s2sad.ir.nodes import Op
from s2sad.ir.primitive import PRIMITIVES
from s2sad.primitives.elementwise import UFUNCS
from tests.functions.example import Example
from tests.functions.names import public_name


def entries() -> set[str]:
    prelude.load()
    tables = (registry.FUNCTIONS, registry.METHODS, registry.ATTRIBUTES, UFUNCS)
    return {public_name(key) for table in tables for key in table}


def primitives() -> set[str]:
    import s2sad.driver.pipeline  # noqa: F401  (some primitives are defined by the passes)

    prelude.load()
    return {f"primitive {name}" for name in PRIMITIVES}


@contextlib.contextmanager
def _recording():
    prelude.load()
    keys, prims = [], set()
    new_op, find_ufunc = Op.__init__, arithmetic.ufunc_stand_in

    class Table(dict):
        def __getitem__(self, key):
            keys.append(key)
            return super().__getitem__(key)

    def note_ufunc(function):
        found = find_ufunc(function)
        if found is not None:
            keys.append(function)
        return found

    def note_op(self, prim, *args, **keywords):
        prims.add(prim)
        new_op(self, prim, *args, **keywords)

    reached: set[str] = set()
    with (
        mock.patch.object(registry, "FUNCTIONS", Table(registry.FUNCTIONS)),
        mock.patch.object(arithmetic, "ufunc_stand_in", note_ufunc),
        mock.patch.object(objects, "METHODS", Table(registry.METHODS)),
        mock.patch.object(objects, "ATTRIBUTES", Table(registry.ATTRIBUTES)),
        mock.patch.object(Op, "__init__", note_op),
    ):
        yield reached
    reached.update(map(public_name, keys), (f"primitive {prim.name}" for prim in prims))


def generate(example: Example, backend: str) -> str:
    """The source of its gradient. Nothing is compiled, so this is quick on either backend."""
    fn, argnums = example.fn, example.argnums
    derivative = s2sad.value_and_grad(fn, argnums) if argnums else s2sad.jit(fn)
    return derivative.source(*example.fresh_args(), backend=backend)


def reached_by(example: Example) -> set[str]:
    with _recording() as reached:
        generate(example, "numba" if example.compiled else "numpy")
    return reached


def entries_reached_by(example: Example) -> set[str]:
    """The part of `reached_by` that the front end alone decides."""
    with _recording() as reached:
        s2sad.jit(example.fn).ir(*example.fresh_args())
    return {name for name in reached if not name.startswith("primitive ")}
