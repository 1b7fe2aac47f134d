"""A condensate in a trap, by the split-step Fourier method: complex arrays, two FFTs a step."""

import numpy as np
import scipy.fft

from ._support import inlined, kernel, load_jax

KIND = "complex"
ARGNUMS = (0,)
DT, COUPLING = 0.005, 0.5


def inputs(scale: float = 1) -> tuple:
    n = 2048
    x = np.linspace(-16, 16, n, endpoint=False)
    k = 2 * np.pi * np.fft.fftfreq(n, x[1] - x[0])
    packet, target = np.exp(-((x + 2) ** 2) / 2 + 1j * x), np.exp(-(x**2))
    return 0.5 * x**2 + np.cos(3 * x), packet, k, target, round(200 * scale)


def objective(potential, psi, k, target, steps):
    drift = np.exp(-0.5j * DT * k**2)
    for _ in range(steps):
        psi = psi * np.exp(-1j * DT * (potential + COUPLING * np.abs(psi) ** 2))
        psi = np.fft.ifft(drift * np.fft.fft(psi))
    return np.sum((np.abs(psi) ** 2 - target) ** 2)


def _density(psi):
    return psi.real**2 + psi.imag**2


def jax_objective(potential, psi, k, target, steps):
    jax, jnp = load_jax()
    drift = jnp.exp(-0.5j * DT * k**2)

    def step(psi, _):
        angle = -DT * (potential + COUPLING * _density(psi))
        psi = psi * jax.lax.complex(jnp.cos(angle), jnp.sin(angle))
        return jnp.fft.ifft(drift * jnp.fft.fft(psi)), None

    psi, _ = jax.lax.scan(step, psi, length=steps)
    return jnp.sum((_density(psi) - target) ** 2)


def torch_objective(potential, psi, k, target, steps):
    import torch

    drift = torch.exp(-0.5j * DT * k**2)
    for _ in range(steps):
        angle = -DT * (potential + COUPLING * _density(psi))
        psi = psi * torch.complex(torch.cos(angle), torch.sin(angle))
        psi = torch.fft.ifft(drift * torch.fft.fft(psi))
    return torch.sum((_density(psi) - target) ** 2)


@inlined
def _turn(angle):
    """``exp(1j * angle)`` by a series and three squarings, so that loops vectorise. For angles
    up to 1."""
    x = 0.125 * angle
    u = x * x
    cosine = 1 - u / 2 * (1 - u / 12 * (1 - u / 30 * (1 - u / 56 * (1 - u / 90))))
    z = complex(cosine, x * (1 - u / 6 * (1 - u / 20 * (1 - u / 42 * (1 - u / 72)))))
    z = z * z
    z = z * z
    return z * z


@kernel
def _kick(psi, potential, taped):
    for i in range(psi.size):
        z = taped[i] = psi[i]
        psi[i] = z * _turn(-DT * (potential[i] + COUPLING * (z.real**2 + z.imag**2)))


@kernel
def _unkick(d_psi, d_potential, potential, taped):
    for i in range(d_psi.size):
        z = taped[i]
        g = d_psi[i] * _turn(DT * (potential[i] + COUPLING * (z.real**2 + z.imag**2)))
        d_energy = DT * (g.real * z.imag - g.imag * z.real)
        d_potential[i] += d_energy
        d_psi[i] = g + 2.0 * COUPLING * d_energy * z


def _drifted(psi, drift):
    spectrum = scipy.fft.fft(psi, overwrite_x=True)
    spectrum *= drift
    return scipy.fft.ifft(spectrum, overwrite_x=True)


def hand_gradient(potential, psi, k, target, steps):
    """Fused loops between SciPy's transforms, all in place. Only the wave is taped."""
    drift, psi = np.exp(-0.5j * DT * k**2), psi.copy()
    tape = np.empty((steps, psi.size), complex)
    for taped in tape:
        _kick(psi, potential, taped)
        psi = _drifted(psi, drift)
    misfit = _density(psi) - target
    d_psi, d_potential, back = 4.0 * misfit * psi, np.zeros(psi.size), drift.conj()
    for taped in tape[::-1]:
        d_psi = _drifted(d_psi, back)
        _unkick(d_psi, d_potential, potential, taped)
    return misfit @ misfit, (d_potential,)
