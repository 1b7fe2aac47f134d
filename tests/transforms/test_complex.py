"""Complex arguments and results: the gradient is d/d(real) + 1j * d/d(imag) wherever it shows."""

import cmath

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2sad
from s2sad import nn, optim

Z, TARGET = np.array([0.3 + 1j, -0.8 + 0.2j]), np.array([1j, 2.0])
PLAIN = {"backend": "numpy"}


def distance(z):
    return np.sum(abs(z - TARGET) ** 2)


def test_a_step_against_the_gradient_descends():
    assert_allclose(Z - 0.5 * s2sad.grad(distance, **PLAIN)(Z), TARGET, atol=1e-15)
    assert s2sad.grad(lambda z: z.real + 3 * z.imag, **PLAIN)(2j) == 1 + 3j
    assert_allclose(s2sad.hvp(distance, **PLAIN)(TARGET, Z), 2 * Z)


def test_a_python_number_does_not_widen_single_precision():
    turned = s2sad.jit(lambda z, x: z * cmath.exp(1j * x), **PLAIN)(np.complex64(Z), 0.5)
    assert turned.dtype == np.complex64


def special_on_the_real_axis(z):
    return 1.0 if z.imag == 0 else np.expm1(z.imag) / z.imag


def at_a_branch_point(z):
    return np.cos(np.sqrt(z - 0.5)).real


@pytest.mark.parametrize("height", [special_on_the_real_axis, at_a_branch_point])
def test_an_exact_point_does_not_hide_a_slope(height):
    with pytest.raises(s2sad.UnsupportedError, match="slope is lost"):
        s2sad.grad(height, **PLAIN)(0.5 + 0j)


def test_a_gradient_needs_a_real_result():
    with pytest.raises(s2sad.UnsupportedError, match="needs a real result"):
        s2sad.grad(lambda z: z * z, **PLAIN)(1j)


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_jacobians_with_one_complex_side(mode):
    by_parts = s2sad.jacobian(lambda x, z: x * (z * z).imag, (0, 1), mode=mode, **PLAIN)(2.0, Z)
    assert_allclose(by_parts[0], (Z * Z).imag)
    assert_allclose(by_parts[1], np.diag(4 * (Z.imag + 1j * Z.real)))
    real, waves = s2sad.jacobian(lambda x: (x * x, np.exp(Z * x)), mode=mode, **PLAIN)(Z.real)
    assert_allclose(real, np.diag(2 * Z.real))
    assert_allclose(waves, np.diag(Z * np.exp(Z * Z.real)))


def test_other_jacobians_are_refused():
    with pytest.raises(s2sad.UnsupportedError, match="no one Jacobian"):
        s2sad.hessian(distance, **PLAIN)(Z)
    with pytest.raises(s2sad.UnsupportedError, match="real arguments"):
        s2sad.jacobian(lambda z: z.imag, sparse=True, **PLAIN)(Z)


def square(z):
    return z * z


RULED = {
    "vjp": s2sad.custom_vjp(square, lambda g, y, z: (2 * z.conj() * g,)),
    "jvp": s2sad.custom_jvp(square, lambda t, y, z: 2 * z * t[0]),
    "wrong": s2sad.custom_vjp(square, lambda g, y, z: (2 * z * g,)),
}


@pytest.mark.parametrize("kind", ["vjp", "jvp"])
def test_rules_follow_the_convention(kind):
    ruled = RULED[kind]
    assert s2sad.check_jacobian(lambda z: ruled(z) * TARGET, Z, **PLAIN).modes == (
        "reverse",
        "forward",
    )


def test_the_checker_moves_both_parts():
    s2sad.check_grad(
        lambda z, w: distance(np.sin(z) * w), Z, 1 - 2j, argnums=(0, 1), order=2, **PLAIN
    )
    with pytest.raises(AssertionError, match=r"z\.(real|imag)\["):
        s2sad.check_grad(lambda z: distance(RULED["wrong"](z)), Z, **PLAIN)


def test_a_hook_sees_the_gradient():
    only_imaginary = s2sad.grad(lambda z: distance(s2sad.on_gradient(z, lambda g: g.imag)), **PLAIN)
    assert_allclose(only_imaginary(Z), 2 * (Z - TARGET).imag)


APART = np.array([[5, 1e-7, 0], [1e-7, 1, -1j], [0, 1j, 2]])  # two vectors' first entries are tiny


def test_an_arbitrary_phase_is_refused_only_if_it_matters():
    def state(h):
        return np.linalg.eigh(h)[1][:, 0] @ [1, 2, 3 + 1j]

    s2sad.check_jacobian(lambda h: abs(state(h)) ** 2, APART, **PLAIN)
    with pytest.raises(s2sad.UnsupportedError, match="phase"):
        s2sad.grad(lambda h: 1e-20 * state(h).real, **PLAIN)(APART)
    with pytest.raises(s2sad.UnsupportedError, match="phase"):
        s2sad.jvp(lambda h: 1e-20 * np.linalg.svd(h)[2], (APART,), (1j * APART**2,), **PLAIN)


def polar_factor(a):
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    return (u * np.tanh(s)) @ vh


def test_tall_singular_vectors_apart_and_tied():
    tall = APART[:, :2] + 1j
    s2sad.check_grad(lambda a: np.sum(np.linalg.svd(a, False)[0]).real, tall, **PLAIN)
    s2sad.check_grad(lambda a: np.sum(polar_factor(a)).imag, np.linalg.qr(tall)[0], **PLAIN)


def test_held_phases_do_not_cancel_each_other():
    def overlap(t):
        first, second = [np.linalg.eigh(APART + k * t * np.tri(3) * 1j)[1][:, 0] for k in (1, 2)]
        return np.vdot(first, second)

    with pytest.raises(s2sad.UnsupportedError, match="phase"):
        s2sad.jvp(overlap, (0.0,), (1.0,), **PLAIN)


def set_by_parts(x):
    z, narrow, single = np.empty(2, complex), np.zeros((2, 2), np.complex64), np.zeros((), complex)
    z.real, z.imag, narrow.imag, single.imag = x, 2.0, [1, np.inf], x[0]
    z.imag += np.sin(x) * z.real
    z[1:].real *= x[0]
    return z * single + narrow.real


def test_the_parts_of_an_array_can_be_set():
    assert_allclose(s2sad.jit(set_by_parts, **PLAIN)(Z.real), set_by_parts(Z.real))
    s2sad.check_jacobian(set_by_parts, Z.real.copy(), **PLAIN)


def test_a_write_through_a_part_that_was_kept_is_refused():
    def kept(x):
        z = x * 1j
        part = z.real
        part += 1
        z.imag = part
        return z

    with pytest.raises(s2sad.UnsupportedError, match="view in NumPy"):
        s2sad.jit(kept, **PLAIN)(Z.real)


def test_adam_treats_the_parts_as_two_parameters():
    z, pairs = nn.Parameter(Z.copy()), nn.Parameter(Z.view(float).copy())
    optimizer, gradient = optim.Adam([z, pairs], lr=0.1), s2sad.grad(distance, **PLAIN)
    for _ in range(3):
        slope = gradient(np.asarray(z))
        optimizer.step([slope, slope.view(float)])
    assert_allclose(np.asarray(z).view(float), pairs)
