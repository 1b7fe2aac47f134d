"""Compare a program's derivatives with plain Python and with each other.

This file is appended to each saved failure, so it imports nothing from the tests.
"""

import numpy as np

import s2sad

TIGHT = 1e-9
LOOSE = 1e-6
STEP = 1e-5


class Mismatch(AssertionError):
    """The first line of the message says which comparison failed."""


def flatten(result):
    parts = result if isinstance(result, tuple) else (result,)
    return np.concatenate([np.ravel(part) for part in parts]).astype(float)


def shapes(result):
    return [np.shape(part) for part in result] if isinstance(result, tuple) else np.shape(result)


def random_like(value, rng):
    if isinstance(value, tuple):
        return tuple(random_like(part, rng) for part in value)
    return rng.uniform(-1, 1, value.shape) if isinstance(value, np.ndarray) else rng.uniform(-1, 1)


def direction(args, argnums):
    rng = np.random.default_rng(0)
    return tuple(random_like(a, rng) if i in argnums else None for i, a in enumerate(args))


def moved(args, along=None, step=0.0):
    """Copies in the same layout, since layout decides whether a reshape is a view."""
    copies = [a.copy(order="K") if isinstance(a, np.ndarray) else a for a in args]
    for i, tangent in enumerate(along or ()):
        if tangent is not None:
            copies[i] += step * tangent
    return copies


def close(got, want, tolerance, scale=1.0):
    got, want = flatten(got), flatten(want)
    return np.abs(got - want).max() <= tolerance * max(scale, np.abs(want).max())


def expect(what, got, want, tolerance, scale=1.0):
    if shapes(got) != shapes(want) or not close(got, want, tolerance, max(1.0, scale)):
        raise Mismatch(f"{what}\n   got: {got!r}\nwanted: {want!r}")


def finite_difference(f, args, along):
    """The slope of `f`, flattened; None where two step sizes disagree, as they do at a kink."""

    def central(h):
        ahead, behind = (flatten(f(*moved(args, along, step))) for step in (h, -h))
        return (ahead - behind) / (2 * h)

    coarse, fine = central(STEP), central(STEP / 2)
    return (4 * fine - coarse) / 3 if close(coarse, fine, LOOSE / 4) else None


def untouched(what, call, *inputs):
    """`call()`, which must leave every tuple of `inputs` as it was."""
    before = [moved(group) for group in inputs]
    result = call()
    for group, saved in zip(inputs, before, strict=True):
        if not all(np.array_equal(a, b) for a, b in zip(group, saved, strict=True)):
            raise Mismatch(f"{what} changed the caller's arrays")
    return result


def reverse_mode(f, args, argnums, value, backend):
    """The value, the cotangent used and the gradients."""
    if not isinstance(value, tuple | np.ndarray):
        derivative = s2sad.value_and_grad(f, argnums=argnums, backend=backend)
        out, gradients = derivative(*args)
        return out, 1.0, gradients
    cotangent = random_like(value, np.random.default_rng(1))
    parts = cotangent if isinstance(cotangent, tuple) else (cotangent,)
    out, pullback = s2sad.vjp(f, *args, argnums=argnums, backend=backend)
    gradients = untouched("the pullback", lambda: pullback(cotangent), parts)
    expect("a second pullback differs from the first", pullback(cotangent), gradients, TIGHT)
    return out, cotangent, gradients


def compare_first_order(f, args, argnums, backend):
    value, along = f(*moved(args)), direction(args, argnums)
    slope = finite_difference(f, args, along)

    out, cotangent, gradients = untouched(
        "reverse mode", lambda: reverse_mode(f, args, argnums, value, backend), args
    )
    expect("reverse mode's value differs from Python's", out, value, TIGHT)
    if shapes(gradients) != shapes(tuple(args[i] for i in argnums)):
        raise Mismatch(f"the gradient has the wrong shape\n{gradients!r}")
    terms = flatten(gradients) * flatten(tuple(along[i] for i in argnums))
    weights, size = flatten(cotangent), np.abs(terms).sum()
    if slope is not None:
        want, scale = weights @ slope, np.abs(slope).sum()
        expect("reverse mode differs from finite differences", terms.sum(), want, LOOSE, scale)

    out, tangent = untouched(
        "forward mode", lambda: s2sad.jvp(f, args, along, backend=backend), args, along
    )
    expect("forward mode's value differs from Python's", out, value, TIGHT)
    if shapes(tangent) != shapes(value):
        raise Mismatch(f"the tangent has the wrong shape\n{tangent!r}")
    if slope is not None:
        expect("forward mode differs from finite differences", flatten(tangent), slope, LOOSE)
    want = weights @ flatten(tangent)
    expect("reverse mode differs from forward mode", terms.sum(), want, TIGHT, size)


def compare_second_order(f, all_args, argnum, backend):
    """A Hessian-vector product three ways. An array result is summed, as `grad` does."""
    gradient = s2sad.grad(f, argnums=argnum, backend=backend)

    def gradient_dot(x, w, m, s, n, v):
        return np.sum(gradient(x, w, m, s, n) * v)

    curvature = s2sad.grad(gradient_dot, argnums=argnum, backend=backend)

    def compare_at(args):
        along = direction(args, (argnum,))
        _, forward = s2sad.jvp(gradient, args, along, backend=backend)
        reverse = curvature(*args, along[argnum])
        if (slope := finite_difference(gradient, args, along)) is not None:
            expect("jvp of grad differs from finite differences", flatten(forward), slope, LOOSE)
        expect("grad of grad differs from jvp of grad", reverse, forward, 10 * TIGHT)

    for args in all_args:
        untouched("second order", lambda args=args: compare_at(args), args)


def compare_matrix(f, all_args, argnum, kind, backend):
    """A Jacobian or a Hessian, times a direction, against forward mode."""
    kind = "auto" if (kind, backend) == ("sparse", "cuda") else kind
    options = {"sparse": True} if kind == "sparse" else {"mode": kind}
    matrix = s2sad.jacobian(f, argnum, **({} if kind == "hessian" else options), backend=backend)
    if kind == "hessian":
        matrix, f = s2sad.hessian(f, argnum, backend=backend), s2sad.grad(f, argnum)
    for args in all_args:
        along = direction(args, (argnum,))
        found = untouched("a Jacobian", lambda args=args: matrix(*args), args)
        if kind == "sparse":
            product = found @ flatten(along[argnum])
        else:
            parts = found if isinstance(found, tuple) else (found,)
            axes = np.ndim(along[argnum])
            product = flatten(tuple(np.tensordot(part, along[argnum], axes) for part in parts))
        want = flatten(s2sad.jvp(f, args, along, backend=backend)[1])
        expect(f"the matrix ({kind}) differs from forward mode", product, want, 10 * TIGHT)


def compare(f, points, argnums, further, backend):
    for args in points():
        compare_first_order(f, args, argnums, backend)
    if further == "second order":
        compare_second_order(f, points(), argnums[0], backend)
    elif further:
        compare_matrix(f, points(), argnums[0], further, backend)
