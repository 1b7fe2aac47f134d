"""Holds one example against NumPy and against finite differences."""

import dataclasses

import numpy as np

import s2sad
from tests.library.example import Example, is_inexact
from tests.support.trees import leaves, map_leaves, skeleton

MODES = ("forward", "reverse")
# By the bytes of the narrowest float involved: the step, and the tolerances for values and slopes.
_ACCURACY = {8: (1e-4, 1e-9, 1e-6), 4: (1e-2, 1e-5, 2e-3), 2: (6e-2, 5e-3, 1e-1)}


def _is_numeric(leaf):
    return isinstance(leaf, int | float | complex | np.number | np.bool_ | np.ndarray)


def _accuracy(*trees):
    floats = [np.real(np.asarray(leaf)) for leaf in leaves(trees) if is_inexact(leaf)]
    return _ACCURACY[min([8, *(leaf.itemsize for leaf in floats)])]


def _assert_near(got, want, tolerance, what):
    want = np.asarray(want)
    scale = np.abs(want[np.isfinite(want)]).max(initial=1.0)
    np.testing.assert_allclose(got, want, tolerance, tolerance * scale, err_msg=what)


def _assert_same(got, want, tolerance, what):
    assert skeleton(got) == skeleton(want), f"{what} has another structure"
    for ours, theirs in zip(leaves(got), leaves(want), strict=True):
        if not _is_numeric(theirs):
            assert ours == theirs, what
            continue
        ours, theirs = np.asarray(ours), np.asarray(theirs)
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), f"dtype, shape of {what}"
        if is_inexact(theirs):
            _assert_near(ours, theirs, tolerance, what)
        else:
            np.testing.assert_array_equal(ours, theirs, err_msg=what)


def _random_like(tree, rng, chosen):
    """Unequal weights, since ones would hide a wrong permutation; None for other leaves."""

    def weights(leaf):
        if not chosen(leaf):
            return None
        drawn = rng.uniform(0.5, 1.5, np.shape(leaf))
        if np.iscomplexobj(leaf):
            drawn = drawn + 1j * rng.uniform(-1, 1, np.shape(leaf))
        return drawn.astype(leaf.dtype) if isinstance(leaf, np.ndarray) else type(leaf)(drawn)

    return map_leaves(weights, tree)


def _pairs(weights, tree):
    both = zip(leaves(weights), leaves(tree), strict=True)
    return [(weight, leaf) for weight, leaf in both if weight is not None]


def _dot(weights, tree):
    return sum(
        np.sum(np.asarray(w, complex).conj() * leaf).real for w, leaf in _pairs(weights, tree)
    )


def _moved(example, directions, distance):
    steps = iter(leaves(directions))

    def move(leaf):
        step = next(steps)
        if step is None:
            return leaf
        if not isinstance(leaf, np.ndarray):
            return type(leaf)(leaf + distance * step)
        moved = leaf.copy(order="K")
        moved += distance * step
        return moved

    args = enumerate(example.fresh_args())
    return [map_leaves(move, arg) if k in example.argnums else arg for k, arg in args]


def _slopes(evaluate, example, directions, step):
    """Fourth-order central differences of each inexact leaf of the result."""
    results = [evaluate(*_moved(example, directions, k * step)) for k in (-2, -1, 1, 2)]
    columns = zip(*(filter(is_inexact, leaves(result)) for result in results), strict=True)
    return [np.tensordot([1.0, -8.0, 8.0, -1.0], column, 1) / (12 * step) for column in columns]


def check_value_and_views(example: Example, backend: str) -> None:
    """A view is told from a copy by writing through the result, and then into the arguments."""
    fn, args, plain_args = example.fn, example.fresh_args(), example.fresh_args()
    value = fn(*plain_args)
    tolerance = _accuracy(value, args)[1]
    is_sequence = isinstance(value, tuple | list)
    targets = _writable(value if is_sequence else (value,))
    sources = tuple(k for k in _writable(args) if is_inexact(args[k]))

    def scribble(*args):
        out = fn(*args)
        for k in targets:
            (out[k] if is_sequence else out)[...] = 3
        for k in sources:
            args[k][...] *= 2
        return out

    if not example.argnums:  # otherwise the value is checked together with the derivatives
        _assert_same(s2sad.jit(fn, backend=backend)(*args), value, tolerance, "the value")
    if not any(isinstance(leaf, np.ndarray) for leaf in leaves(value)):
        return
    args = example.fresh_args()
    try:
        got = s2sad.jit(scribble, backend=backend)(*args)
    except s2sad.UnsupportedError as error:
        is_writable = len(targets) == sum(isinstance(leaf, np.ndarray) for leaf in leaves(value))
        if is_writable or not ("read-only view" in error.reason or "a copy here" in error.reason):
            raise
        sources = ()  # a write behind a read-only view may be refused
        got = s2sad.jit(scribble, backend=backend)(*args)
    plain_args = example.fresh_args()
    want = scribble(*plain_args)
    _assert_same(args, plain_args, tolerance, "the arguments, after a write to the result")
    _assert_same(got, want, tolerance, "the result, after a write to the arguments")


def _writable(items):
    arrays = ((k, item) for k, item in enumerate(items) if isinstance(item, np.ndarray))
    return tuple(k for k, array in arrays if array.flags.writeable and 0 not in array.strides)


def check_modes(example: Example, backend: str, modes=MODES, evaluate=None) -> None:
    """Along a random direction. `evaluate` computes what `example.fn` does, by default itself."""
    fn, argnums, evaluate = example.fn, example.argnums, evaluate or example.fn
    value, args = evaluate(*example.fresh_args()), example.fresh_args()
    step, close, rough = _accuracy(value, args)
    rng = np.random.default_rng(0)
    directions = _random_like(tuple(args[k] for k in argnums), rng, is_inexact)
    cotangent = _random_like(value, rng, is_inexact)
    slopes = _slopes(evaluate, example, directions, step) if example.smooth else None
    expected = None  # cotangent . Jacobian . direction, with its tolerance and its origin

    if slopes is not None:
        weights = [weight for weight in leaves(cotangent) if weight is not None]
        expected = _dot(weights, slopes), 4 * rough, "finite differences"
    if "forward" in modes:
        tangents = [dict(zip(argnums, directions, strict=True)).get(k) for k in range(len(args))]
        out, tangent = s2sad.jvp(fn, args, tangents, backend=backend)
        _assert_same(out, value, close, "the value in forward mode")
        for k, (weight, got) in enumerate(_pairs(cotangent, tangent)):
            assert np.shape(got) == np.shape(weight), "shape of a tangent"
            if slopes is not None:
                _assert_near(got, slopes[k], rough, "forward mode against finite differences")
        expected = _dot(cotangent, tangent), 10 * close, "forward mode"  # the sharper test
    if "reverse" in modes:
        out, pullback = s2sad.vjp(fn, *args, argnums=argnums, backend=backend)
        _assert_same(out, value, close, "the value")
        gradients = pullback(cotangent)
        for direction, got in _pairs(directions, gradients):
            assert np.shape(got) == np.shape(direction), "shape of a gradient"
            assert np.asarray(got).dtype == np.asarray(direction).dtype, "dtype of a gradient"
        if expected:
            want, tolerance, origin = expected
            got = _dot(directions, gradients)
            _assert_near(got, want, tolerance, f"reverse mode against {origin}")
    _assert_same(args, example.args, 0.0, "the caller's arguments")


def check_second_order(example: Example, backend: str, modes=MODES) -> None:
    """The same again, over the pullback as a function of the cotangent and the arguments."""
    fn, argnums = example.fn, example.argnums
    cotangent = _random_like(fn(*example.fresh_args()), np.random.default_rng(1), is_inexact)
    if not argnums or all(weight is None for weight in leaves(cotangent)):
        return

    def pulled_back(cotangent, *args):
        return s2sad.vjp(fn, *args, argnums=argnums)[1](cotangent)

    def evaluate(cotangent, *args):
        return s2sad.vjp(fn, *args, argnums=argnums, backend=backend)[1](cotangent)

    outer = Example(pulled_back, (cotangent, *example.args), "", example.compiled, example.smooth)
    try:
        check_modes(outer, backend, modes, evaluate)
    except s2sad.UnsupportedError as error:
        if "repeated eigenvalue" in str(error):  # at a tie, a second derivative may be refused
            return
        if "nested vjp" not in str(error):
            raise
        gradient = s2sad.grad(fn, argnums, backend=backend)  # for results of several structures
        check_modes(dataclasses.replace(example, fn=gradient), backend, modes)
