"""The reflectance of a stack of absorbing films: 2 x 2 complex transfer matrices in a loop."""

import numpy as np

from ._support import inlined, kernel, load_jax

KIND = "complex"
ARGNUMS = (0,)
SUBSTRATE = 1.52


def inputs(scale: float = 1) -> tuple:
    rng = np.random.default_rng(13)
    index = np.resize([2.3, 1.38], 60) + 1j * rng.uniform(0.001, 0.01, 60)
    wavelengths = np.linspace(0.4, 0.8, round(500 * scale))
    return rng.uniform(0.04, 0.12, 60), index, wavelengths, 1.0 * (wavelengths > 0.6)


def objective(thickness, index, wavelengths, target):
    loss = 0.0
    for wavelength, wanted in zip(wavelengths, target, strict=True):
        total = np.eye(2, dtype=complex)
        for d, n in zip(thickness, index, strict=True):
            phase = 2 * np.pi * n * d / wavelength
            c, s = np.cos(phase), np.sin(phase)
            total = total @ np.array([[c, -1j * s / n], [-1j * n * s, c]])
        e, h = total @ np.array([1.0, SUBSTRATE])
        loss += (abs((e - h) / (e + h)) ** 2 - wanted) ** 2
    return loss


def _through(library, fields, d, n, wavelengths):
    """One film for all wavelengths. From the substrate up, a vector does for the matrix."""
    (e, h), wave = fields, library.exp(2j * np.pi * n * d / wavelengths)
    back = 1 / wave
    c, s = 0.5 * (wave + back), 0.5 * (back - wave)
    return c * e + s / n * h, n * s * e + c * h


def _loss(e, h, target):
    r = (e - h) / (e + h)
    return ((r.real**2 + r.imag**2 - target) ** 2).sum()


def jax_objective(thickness, index, wavelengths, target):
    jax, jnp = load_jax()
    ones = jnp.ones(len(wavelengths), complex)
    fields, _ = jax.lax.scan(
        lambda fields, film: (_through(jnp, fields, *film, wavelengths), None),
        (ones, SUBSTRATE * ones),
        (thickness, index),
        reverse=True,
    )
    return _loss(*fields, target)


def torch_objective(thickness, index, wavelengths, target):
    import torch

    fields = 1.0, SUBSTRATE
    for d, n in zip(thickness.flip(0), index.flip(0), strict=True):
        fields = _through(torch, fields, d, n, wavelengths)
    return _loss(*fields, target)


@inlined
def _cosine_and_sine(phase):
    """The second is times -1j."""
    size, turn = np.exp(-phase.imag), complex(np.cos(phase.real), np.sin(phase.real))
    wave, back = 0.5 * size * turn, 0.5 / size * turn.conjugate()
    return wave + back, back - wave


@kernel
def hand_gradient(thickness, index, wavelengths, target):
    """A vector in place of the matrix, and one exponential for each film."""
    loss, gradient = 0.0, np.zeros(thickness.size)
    tape, inverse = np.empty((thickness.size, 4), np.complex128), 1 / index
    for w in range(wavelengths.size):
        k, e, h = 2 * np.pi / wavelengths[w], 1 + 0j, SUBSTRATE + 0j
        for i in range(thickness.size - 1, -1, -1):
            c, s = _cosine_and_sine(k * thickness[i] * index[i])
            e, h = c * e + s * inverse[i] * h, index[i] * s * e + c * h
            tape[i, 0], tape[i, 1], tape[i, 2], tape[i, 3] = c, s, e, h
        r = (e - h) / (e + h)
        misfit = r.real**2 + r.imag**2 - target[w]
        loss += misfit**2
        shared = 8.0 * misfit * r.conjugate() / (e + h) ** 2
        d_e, d_h = shared * h, -shared * e
        for i in range(thickness.size):
            c, s, e, h, n = tape[i, 0], tape[i, 1], tape[i, 2], tape[i, 3], index[i]
            gradient[i] += k * (d_e * h + d_h * n * n * e).imag
            d_e, d_h = c * d_e + n * s * d_h, s * inverse[i] * d_e + c * d_h
    return loss, (gradient,)
