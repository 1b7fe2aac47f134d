"""Compare a program's derivatives with plain Python and with each other."""

import contextlib
import copy
import functools
import io

import numpy as np

import s2sad

TIGHT = 1e-9
LOOSE = 1e-6
ROUGH = 1e-4  # beside a kink, where finite differences are only of first order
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


def direction(args, argnums, seed=0):
    rng = np.random.default_rng(seed)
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


def finite_difference(f, args, along, tolerance=LOOSE):
    """The slope of `f`, flattened; None where two step sizes disagree, as they do near a kink."""

    def central(h):
        ahead, behind = (flatten(f(*moved(args, along, step))) for step in (h, -h))
        return (ahead - behind) / (2 * h)

    coarse, fine = central(STEP), central(STEP / 2)
    return (4 * fine - coarse) / 3 if close(coarse, fine, tolerance / 4) else None


def is_differentiable(f, args, argnums):
    """Whether one-sided slopes are linear in the direction. Many, since a kink may be narrow."""
    here, step = flatten(f(*moved(args))), STEP / 100
    directions = [direction(args, argnums, seed) for seed in range(200)]
    slopes = np.array([(flatten(f(*moved(args, d, step))) - here) / step for d in directions])
    rows = np.array([flatten(tuple(d[i] for i in argnums)) for d in directions])
    return close(rows @ np.linalg.lstsq(rows, slopes)[0], slopes, ROUGH / 10)


def printing(call):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        return call(), printed.getvalue()


def twice(what, call, inputs, prints=None):
    """`call()`, which must give the same again, and leave `inputs` and its first result alone."""
    before = copy.deepcopy(inputs)
    first, printed = printing(call)
    kept = copy.deepcopy(first)
    second, printed_again = printing(call)
    for fault, got, want in [
        ("changed the caller's arrays", inputs, before),
        ("gives another result at its second call", second, kept),
        ("overwrote its first result", first, kept),
        ("prints something else at its second call", printed_again, printed),
        ("does not print what Python prints", printed, printed if prints is None else prints),
    ]:
        try:
            np.testing.assert_equal(got, want)
        except AssertionError:
            raise Mismatch(f"{what} {fault}\n   got: {got!r}\nwanted: {want!r}") from None
    return first


class Comparison:
    """The derivatives named in `tested` use `backend`, and the others NumPy source.

    At an exact point, finite differences count only if the function is differentiable there.
    """

    def __init__(self, f, argnums, backend, tested):
        self.f, self.argnums, self.first = f, argnums, argnums[0]
        self.on = lambda name: backend if name in tested else "numpy"

    def _expect_slope(self, what, got, f, args, argnums, is_exact, weights=None):
        tolerance = ROUGH if is_exact else LOOSE
        slope = finite_difference(f, args, direction(args, argnums), tolerance)
        if slope is None:
            return
        want, scale = (slope, 1.0) if weights is None else (weights @ slope, np.abs(slope).sum())
        try:
            expect(f"{what} differs from finite differences", got, want, tolerance, scale)
        except Mismatch:
            if not is_exact or is_differentiable(f, args, argnums):
                raise

    @functools.cached_property
    def _value_and_grad(self):
        return s2sad.value_and_grad(self.f, self.argnums, backend=self.on("reverse mode"))

    def _reverse(self, args, value, prints):
        """The value, the cotangent used and the gradients."""
        if not isinstance(value, tuple | np.ndarray):
            out, gradients = twice(
                "reverse mode", lambda: self._value_and_grad(*args), args, prints
            )
            return out, 1.0, gradients
        cotangent, pullbacks = random_like(value, np.random.default_rng(1)), []

        def forward_sweep():
            backend = self.on("reverse mode")
            out, pullback = s2sad.vjp(self.f, *args, argnums=self.argnums, backend=backend)
            pullbacks.append(pullback)
            return out

        out = twice("vjp", forward_sweep, args, prints)
        gradients = twice("the pullback", lambda: pullbacks[0](cotangent), (args, cotangent), "")
        return out, cotangent, gradients

    def _jvp(self, f, args, argnums, name, prints=None):
        along = direction(args, argnums)
        return twice(
            name, lambda: s2sad.jvp(f, args, along, backend=self.on(name)), (args, along), prints
        )

    def first_order(self, args, is_exact=False):
        f, argnums = self.f, self.argnums
        value, prints = printing(lambda: f(*moved(args)))

        out, cotangent, gradients = self._reverse(args, value, prints)
        expect("reverse mode's value differs from Python's", out, value, TIGHT)
        if shapes(gradients) != shapes(tuple(args[i] for i in argnums)):
            raise Mismatch(f"the gradient has the wrong shape\n{gradients!r}")
        along, weights = direction(args, argnums), flatten(cotangent)
        terms = flatten(gradients) * flatten(tuple(along[i] for i in argnums))
        self._expect_slope("reverse mode", terms.sum(), f, args, argnums, is_exact, weights)

        out, tangent = self._jvp(f, args, argnums, "forward mode", prints)
        expect("forward mode's value differs from Python's", out, value, TIGHT)
        if shapes(tangent) != shapes(value):
            raise Mismatch(f"the tangent has the wrong shape\n{tangent!r}")
        self._expect_slope("forward mode", flatten(tangent), f, args, argnums, is_exact)
        want, size = weights @ flatten(tangent), np.abs(terms).sum()
        expect("reverse mode differs from forward mode", terms.sum(), want, TIGHT, size)

    @functools.cached_property
    def _gradient(self):
        """An array result is summed, as `grad` does."""
        return s2sad.grad(self.f, self.first, backend="numpy")

    @functools.cached_property
    def _grad_of_grad(self):
        gradient = self._gradient

        def gradient_dot(x, w, m, s, n, v):
            return np.sum(gradient(x, w, m, s, n) * v)

        return s2sad.grad(gradient_dot, self.first, backend=self.on("grad of grad"))

    @functools.cache  # noqa: B019 (its process is short-lived)
    def _matrix(self, name):
        backend = self.on(name)
        if name == "Hessian":
            return s2sad.hessian(self.f, self.first, backend=backend)
        if name != "sparse Jacobian":
            return s2sad.jacobian(self.f, self.first, mode=name.split()[0], backend=backend)
        sparse = s2sad.jacobian(self.f, self.first, sparse=backend != "cuda", backend=backend)
        return sparse if backend == "cuda" else lambda *args: sparse(*args).toarray()

    def _matrix_times(self, name, args, vector):
        found = twice(f"the {name}", lambda: self._matrix(name)(*args), args)
        return flatten(found).reshape(-1, np.size(vector)) @ flatten(vector)

    def jacobian(self, name, args, is_exact=False):
        product = self._matrix_times(name, args, direction(args, [self.first])[self.first])
        want = flatten(self._jvp(self.f, args, [self.first], "forward mode")[1])
        expect(f"the {name} differs from forward mode", product, want, 10 * TIGHT)

    def second_order(self, name, args, is_exact=False):
        """A Hessian times a direction, by forward mode over reverse and then as `name` says."""
        gradient, argnums = self._gradient, [self.first]
        forward = flatten(self._jvp(gradient, args, argnums, "jvp of grad")[1])
        self._expect_slope("jvp of grad", forward, gradient, args, argnums, is_exact)
        vector = direction(args, argnums)[self.first]
        if name == "Hessian":
            other = self._matrix_times(name, args, vector)
        elif name == "grad of grad":
            other = flatten(twice(name, lambda: self._grad_of_grad(*args, vector), args))
        else:
            return
        if not close(other, forward, 10 * TIGHT) and (
            not is_exact or is_differentiable(gradient, args, argnums)
        ):
            raise Mismatch(f"{name} differs from jvp of grad\n   got: {other}\nwanted: {forward}")


def compare_first_order(f, args, argnums, backend):
    Comparison(f, argnums, backend, ["reverse mode", "forward mode"]).first_order(args)


def compare(program, backend, may_refuse):
    """Only the program's `DERIVATIVE` uses `backend`, since compiling is what takes the time.

    `may_refuse(error, is_kink)` says which refusals an exact point can earn. Those are returned.
    """
    name, refusals = program.DERIVATIVE, []
    comparison = Comparison(program.f, program.ARGNUMS, backend, [name])
    steps = [(1, comparison.first_order)] if backend == "numpy" or name.endswith("mode") else []
    if name.endswith("Jacobian"):
        steps.append((1, functools.partial(comparison.jacobian, name)))
    elif not name.endswith("mode"):
        steps.append((2, functools.partial(comparison.second_order, name)))

    def is_kink(args, order):
        return order == 1 and not is_differentiable(program.f, args, program.ARGNUMS)

    for _, step in steps:
        for args in program.points():
            step(args)
    for args in program.exact_points():
        for order, step in steps:
            try:
                step(args, is_exact=True)
            except Mismatch as error:
                raise Mismatch(f"at an exact point, {error}\n    at: {args}") from None
            except s2sad.UnsupportedError as error:
                if not may_refuse(error, functools.partial(is_kink, args, order)):
                    raise
                # It is for that point only, so the same call a little way off must be answered.
                step(tuple(moved(args, direction(args, program.ARGNUMS), 1e-3)), is_exact=True)
                refusals.append(error)
                break
    return refusals
