"""Hold s2sad's derivatives against the oracle."""

import contextlib

import numpy as np

import s2sad

from .case import Case
from .oracle import cotangent_for, finite_differences, slope
from .trees import assert_close, is_float, is_mask, leaves, skeleton


@contextlib.contextmanager
def unless_refused(reason: str):
    """The block may end in a refusal, but only in one whose reason has these words."""
    try:
        yield
    except s2sad.S2sadError as error:
        if reason not in error.reason:
            raise


def assert_case_is_right(case: Case, backend: str) -> None:
    value = case.fn(*case.fresh_args())
    args = case.fresh_args()
    if case.expect is not None or np.isscalar(value):
        cotangent = None
        derivative = s2sad.value_and_grad(case.fn, argnums=case.argnums, backend=backend)
        out, grads = derivative(*args)
        again = derivative(*args)[1]
    else:
        cotangent = cotangent_for(value)
        out, pullback = s2sad.vjp(case.fn, *args, argnums=case.argnums, backend=backend)
        grads, again = pullback(cotangent), pullback(cotangent)
    want = finite_differences(case, cotangent) if case.expect is None else case.expect
    assert_close(out, value, case.rtol, "value")
    assert_close(grads, want, case.rtol, "gradient")
    assert_close(again, want, case.rtol, "gradient at the second call")
    assert_close(args, case.args, 0.0, "the caller's arguments changed")
    chosen = tuple(case.args[i] for i in case.argnums)
    assert skeleton(out) == skeleton(value), "the value has another structure"
    assert skeleton(grads) == skeleton(chosen), "the gradient has another structure"
    for got, mask in zip(leaves(out), leaves(value), strict=True):
        assert not is_mask(mask) or np.array_equal(got, mask), "a boolean result differs"
    for got, arg in zip(leaves(grads), leaves(chosen), strict=True):
        if isinstance(arg, np.ndarray) and is_float(arg):
            assert np.asarray(got).dtype == arg.dtype, f"gradient is not {arg.dtype}"


def assert_gradient_is_right(derivative, fn, args):
    """`derivative` is that of `fn` in its first argument."""
    got = derivative(*Case(fn, args).fresh_args())
    assert_close(got, slope(fn, *args), 1e-6, f"gradient of {fn.__name__}")
