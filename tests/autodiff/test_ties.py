"""Derivatives through repeated eigenvalues, repeated or zero singular values and dependent columns.

Each function is smooth as a whole, so differences of plain NumPy's results are the oracle.
"""

import functools

import numpy as np
import pytest
import scipy.linalg
from numpy.linalg import eigh, eigvalsh, qr, svd, svdvals

import s2sad

TURN = np.array([[2.0, -1, 2], [2, 2, -1], [-1, 2, 2]]) / 3
X = np.array([1.0, -2.0, 0.5])
GENERAL = np.array([[2.0, 0.3, -0.1], [0.3, 1.0, 0.4], [-0.1, 0.4, 3.0]])


def turned(*values):
    return TURN * values @ TURN.T


TIED = {
    "identity": np.eye(3),
    "one tie": np.diag([1.0, 1.5, 1.0]),
    "near tie": turned(2, 2 + 1e-13, 3),
    "narrow gap": turned(2, 2 + 3e-9, 3),
    "no tie": GENERAL,
}
RANK_ONE = np.outer([1.0, 2.0, -2.0], [0.3, 0.7, 1.1])


def slope(f, a, direction, step=1e-3):
    at = [np.asarray(f(a + k * step * direction)) for k in (-2, -1, 1, 2)]
    return (at[0] - 8 * at[1] + 8 * at[2] - at[3]) / (12 * step)


def forward(f, a, direction, weights):
    return np.sum(weights * s2sad.jvp(f, (a,), (direction,))[1])


def reverse(f, a, direction, weights):
    return np.sum(s2sad.grad(lambda a: np.sum(weights * f(a)))(a) * direction)


BOTH_MODES = pytest.mark.parametrize("mode", [forward, reverse])
prepared = functools.lru_cache(4)(lambda mode: s2sad.jit(mode, backend="numpy"))


def probe(f, a):
    rng = np.random.default_rng(5)
    return rng.uniform(-1, 1, a.shape), rng.uniform(-1, 1, np.shape(f(a)))


def assert_right(f, *points, mode=reverse):
    for a in points:
        direction, weights = probe(f, a)
        wanted = np.sum(weights * slope(f, a, direction))
        found = prepared(mode)(f, a, direction, weights)
        assert found == pytest.approx(wanted, rel=1e-7, abs=1e-9), a


def assert_refused(f, a, reason, mode=reverse):
    with pytest.raises(s2sad.UnsupportedError, match=rf"test_ties.py:\d+: .*{reason}"):
        prepared(mode)(f, a, *probe(f, a))


def logarithm(a):
    w, v = eigh(a)
    return (v * np.log(w)) @ v.T


def root_by_diag(a):
    w, v = scipy.linalg.eigh(a, lower=False)
    return v @ np.diag(np.sqrt(w)) @ v.T


def whitened(a):
    w, v = eigh(a)
    return v @ ((v.T @ (X * a[0, 0])) / np.sqrt(w))


def by_einsum(a):
    w, v = eigh(a)
    return np.einsum("ij,j,kj->ik", v, np.exp(w - w.max()), v) * np.exp(w.max())


def small_and_known(a):
    w, v = eigh(np.array([[a[0, 0], a[2, 0]], [a[2, 0], a[2, 2]]]))
    return v @ np.diag(1 / w) @ v.T, v.dot(np.eye(2) * w**2).dot(v.T)


def reordered(a):
    w, v = eigh(a)
    order = np.argsort(w)[::-1]
    w, v = w[order], v[:, order]
    half = v * w**-0.25
    return half @ half.T


def likelihood(a):
    w, v = eigh(a)
    c = v.T @ X
    return np.sum(c**2 / w + np.log(w)) + v**2 @ np.exp(-w)


def evolved(a):
    w, v = eigh(a)
    total = np.zeros(3)
    for step in range(3):
        total += (v @ (np.exp(-0.4j * step * w) * (v.T @ X))).real
    return total


def polar_factor(a):
    u, _, vt = svd(a)
    return u @ vt


def corotated_stress(a):
    u, s, vt = svd(a)
    return (u * (2 * (s - 1) + (np.prod(s) - 1) / s)) @ vt


def stretch(a):
    u, s, vt = svd(a, full_matrices=False)
    return vt.T @ np.diag(s) @ vt + (u * np.log(s)) @ vt


def in_a_loop(a):
    for _ in range(2):
        a = a + 0.5 * logarithm(a) @ polar_factor(a)
    return a


def nearest_rotation(a):
    u, _, vt = svd(a)
    return u @ np.diag([1.0, 1.0, np.sign(np.linalg.det(u @ vt))]) @ vt


@pytest.mark.parametrize(
    "f",
    [
        root_by_diag,
        whitened,
        by_einsum,
        reordered,
        likelihood,
        evolved,
        corotated_stress,
        stretch,
        in_a_loop,
        nearest_rotation,
        lambda a: sum(small_and_known(a)),
    ],
)
@pytest.mark.one_in(2)
def test_functions_of_a_matrix(f):
    assert_right(f, *TIED.values())


@pytest.mark.parametrize("f", [whitened, likelihood, corotated_stress])
def test_forward_mode(f):
    assert_right(f, *TIED.values(), mode=forward)


def test_generalised_problem():
    def f(a):
        w, v = scipy.linalg.eigh(a, GENERAL)
        return (v * np.exp(w)) @ v.T

    assert_right(f, GENERAL, np.eye(3))


def test_a_nan_in_the_value_shows():
    gradient = s2sad.grad(lambda a: logarithm(a)[1, 0], backend="numpy")
    assert np.isnan(gradient(-np.eye(2))).any()


def test_compiled():
    def f(a):
        w, v = eigh(a)
        return X @ v * np.log(w) @ (v.T * [[1.0], [1.0], [2.0]])[:, 0]

    gradient = s2sad.grad(f, backend="numba")
    for a in turned(1, 1, 3), GENERAL:
        direction, _ = probe(f, a)
        assert np.sum(gradient(a) * direction) == pytest.approx(slope(f, a, direction))
    with pytest.raises(s2sad.UnsupportedError, match="repeated eigenvalue"):
        gradient(turned(1, 3, 3))


def test_stacks():
    def f(a):
        w, v = eigh(a)
        return (v * np.log(w)[..., None, :]) @ v.mT

    assert_right(f, np.array(list(TIED.values())[1:]).reshape(2, 2, 3, 3))


def test_rectangles():
    def f(a):
        u, s, vt = svd(a)
        return (u[:, : len(s)] * s**2) @ vt[: len(s)]

    assert_right(f, np.eye(4, 2), np.eye(2, 3), TURN[:, :2], GENERAL[:, :1])


def test_a_tie_within_the_vectors_that_are_kept():
    def projector(a):
        kept = eigh(a)[1][:, :2]
        return kept @ kept.T

    def truncated(a):
        u, s, vt = svd(a)
        return (u[:, :2] * s[:2]) @ vt[:2]

    assert_right(projector, turned(1, 1, 3), GENERAL)
    assert_right(truncated, turned(3, 3, 1), GENERAL)
    assert_refused(projector, turned(1, 3, 3), "repeated eigenvalue")
    assert_refused(truncated, turned(3, 1, 1), "repeated or zero")


def test_ties_among_the_vectors_that_are_left_out():
    def leading(a):
        w, v = eigh(a)
        return w[-1] * (v * np.sign(X @ v))[:, -1]

    def masked(a):
        w, v = eigh(a)
        return np.sum(v**4 * np.where(w > 2, w, 0), axis=1)

    def chosen_later(a):
        v = np.eye(3)
        for _ in range(2):
            v = eigh(a)[1]
        return v[:, 2] ** 2

    for f in leading, masked, chosen_later:
        assert_right(f, turned(1, 1, 3))
        assert_refused(f, turned(1, 3, 3), "repeated eigenvalue")


def test_a_member_of_a_stack_that_is_left_out():
    def f(a):
        w, v = eigh(a)
        return np.where(w[:, 1] - w[:, 0] > 0.1, v[:, :, 0] ** 2 @ X, 0.0)

    assert_right(f, np.array([np.eye(3), GENERAL]))


def logarithm_by_terms(a):
    w, v = eigh(a)
    total = np.zeros((3, 3))
    for k in range(len(w)):
        total += np.log(w[k]) * np.outer(v[:, k], v[:, k])
    return total[0, 1]


def logarithm_by_entries(a):
    w, v = eigh(a)
    return (v @ np.diag([np.log(w[0]), np.log(w[1]), np.log(w[2])]) @ v.T)[0, 1]


@BOTH_MODES
@pytest.mark.parametrize("f", [logarithm_by_terms, logarithm_by_entries])
def test_other_spellings_are_refused_at_ties_only(f, mode):
    assert_right(f, GENERAL, mode=mode)
    for name in "identity", "near tie":
        assert_refused(f, TIED[name], "repeated eigenvalue", mode)


def test_small_singular_values():
    def rebuilt(a):
        u, s, vt = svd(a, full_matrices=False)
        return (u * s) @ vt

    def ridge(a):
        u, s, vt = svd(a, full_matrices=False)
        return vt.T @ (s / (s**2 + 0.5) * (u.T @ X))

    def null_vector(a):
        return svd(a)[2][-1] ** 2

    assert_right(rebuilt, np.diag([2.0, 1.0, 0.0]), np.diag([2.0, 1e-17, 3e-17]))
    assert_right(ridge, np.eye(3, 2) * [2.0, 1e-17])
    assert_right(null_vector, RANK_ONE[:, :2], GENERAL[:2])
    assert_refused(rebuilt, np.diag([2.0, 0.0, 0.0]), "repeated or zero")
    assert_refused(null_vector, RANK_ONE, "repeated or zero")


def test_truncated_pseudo_inverse():
    assert_right(lambda a: np.linalg.pinv(a, 0.1), turned(2, 2, 0.01), turned(2, 0.02, 0.02))


def test_dependent_columns():
    def gram(a):
        r = qr(a, mode="r")
        return r.T @ r

    assert_right(gram, np.array([[1.0, 0], [2, 0], [-2, 0]]), RANK_ONE[:, :2])
    assert_right(lambda a: qr(a)[0][:, 0], RANK_ONE)
    assert_refused(gram, RANK_ONE, "dependent columns")
    assert_refused(lambda a: qr(a)[0], RANK_ONE[:, :2], "dependent columns")
    assert_refused(lambda a: qr(a, "complete")[0], GENERAL[:, :1], "complete a basis")


def test_units_do_not_matter():
    def f(a):
        units = np.array([1e-170, 1e170])[:, None, None]
        u, _, vt = svd(units * a)
        return u @ vt + units * np.linalg.pinv(units * a) + logarithm(1e-170 * a)

    assert_right(f, TIED["near tie"], GENERAL)


def test_values_far_below_the_largest():
    gradient = s2sad.grad(lambda a: logarithm(a)[1, 0], backend="numpy")
    assert gradient(np.diag([1e-14, 2e-14, 1.0]))[1, 0] == pytest.approx(np.log(2) / 1e-14)


def test_single_precision():
    gradient = s2sad.grad(lambda a: logarithm(a) @ X, backend="numpy")
    a = TIED["near tie"]
    np.testing.assert_allclose(gradient(np.float32(a)), gradient(a), atol=1e-5)


@functools.lru_cache(1)
def curvatures(f):
    def forward_twice(a, d):
        return s2sad.jvp(lambda a: s2sad.jvp(f, (a,), (d,))[1], (a,), (d,))[1]

    def by_hessian(a, d):
        return d.ravel() @ s2sad.hessian(f)(a).reshape(d.size, d.size) @ d.ravel()

    return [s2sad.jit(g, backend="numpy") for g in (forward_twice, by_hessian)]


def assert_curvature(f, *points):
    for curvature in curvatures(f):
        for a in points:
            d, _ = probe(f, a)
            wanted = slope(lambda a, d=d: slope(f, a, d), a, d)
            assert curvature(a, d) == pytest.approx(wanted, rel=1e-6)


@pytest.mark.exhaustive
def test_curvature_of_symmetric_functions():
    assert_curvature(lambda a: np.sum(np.log(eigvalsh(a))), *TIED.values())
    assert_curvature(lambda a: np.sum((svd(a)[1] - 1) ** 2), *TIED.values(), np.eye(3, 2))
    assert_curvature(lambda a: np.sum(svdvals(a) ** 2), np.diag([2.0, 1.0, 0.0]))


def test_curvature_of_a_simple_value_among_ties():
    assert_curvature(lambda a: eigvalsh(a)[-1] ** 2, turned(1, 1, 3))
    assert_curvature(lambda a: np.linalg.norm(a, 2) ** 3, turned(1, 1, 3), np.diag([2.0, 0, 0]))


def test_curvature_through_tied_vectors_is_refused():
    def f(a):
        return logarithm(a)[0, 1]

    assert_curvature(f, GENERAL)
    for curvature in curvatures(f):
        for name in "identity", "narrow gap":
            with pytest.raises(s2sad.UnsupportedError, match="repeated eigenvalue"):
                curvature(TIED[name], GENERAL)
