"""Views and copies as NumPy makes them. One that s2sad copies is refused if a write shows it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tests.support.case import Case

X = np.array([0.7, 1.3, 0.4, 1.9, 1.1])


def only_the_real_part_lives_on(x):
    u = np.fft.ifft(np.fft.fft(x) * x).real
    u[0] = 0
    return u @ u


def both_parts_are_written(x):
    z = np.fft.fft(x)
    re = z.real
    re *= 2
    im = z.imag
    im[1] = 0
    return re @ im


def real_part_is_carried_and_written(x):
    u = x.copy()
    for _ in range(len(x)):
        u = np.fft.ifft(np.fft.fft(u) * 0.9).real
        u[0] = 0
        u *= x
    return u @ u


def part_is_used_before_each_write(x):
    psi = x + 0j
    e = 0.0
    for _ in range(len(x)):
        psi *= np.exp(1j * x)
        e += np.sum(psi.real**2 * x) + np.var(psi) + np.linalg.norm(psi)
        psi[0] = psi.imag[1]
    return e


def part_is_stored_in_its_array(x):
    z = x * (1 + 2j)
    z[:] = z.real * z.imag
    z[:] = z.real
    return np.sum(abs(z))


def windows_update_their_array(x):
    y = x.copy()
    for _ in range(len(x)):
        y[1:-1] = sliding_window_view(y, 3) @ x[:3]
    return y @ y


def first_power_is_the_matrix(x):
    m = np.outer(x, x)
    p = np.linalg.matrix_power(m, 1)
    p *= 2
    return np.sum(m)


def array_is_written_under_its_part(x):
    z = x * (1 + 2j)
    v = z.imag  # <- refused
    z *= x[0]
    return np.sum(v * v)


def part_is_written(x):
    z = x * (1 + 2j)
    z.real[0] = x[3]  # <- refused
    return np.sum(abs(z))


def parts_are_collected(x):
    psi = x + 0j
    h = []
    for _ in range(len(x)):
        psi *= np.exp(1j * x)
        h.append(psi.real)  # <- refused
    return np.sum(np.array(h) ** 2)


def part_is_older_than_the_loop(x):
    psi = x + 0j
    r = psi.real  # <- refused
    s = 0.0
    for _ in range(len(x)):
        s += r @ r
        psi *= np.exp(1j * x)
    return s


def next_trip_sees_the_write(x):
    psi = x + 1j
    s = 0.0
    for _ in range(len(x)):
        s += np.sum(abs(psi))
        r = psi.real  # <- refused
        r *= 0.5
    return s


def one_part_is_taken_twice(x):
    z = x + 1j
    a = z.real  # <- refused
    b = z.real
    a *= x
    return b @ b


def windows_see_a_write(x):
    y = x.copy()
    for k, w in enumerate(sliding_window_view(y, 2)):  # <- refused
        y[k + 1] = w[0] * w[1]
    return y @ y


def index_without_axes_copies(x):
    m = np.outer(x, x)
    chosen = np.where(x[0] > 0, 1, 0)
    row = m[chosen]
    row *= x
    m[chosen] += row
    m[chosen, :2] *= 2
    return np.sum(m * m) + row @ x


CASES = [
    Case(index_without_axes_copies, (X,)),
    Case(only_the_real_part_lives_on, (X,), outcome="right"),
    Case(both_parts_are_written, (X,), outcome="right"),
    Case(real_part_is_carried_and_written, (X,), outcome="right"),
    Case(part_is_used_before_each_write, (X,), outcome="right"),
    Case(part_is_stored_in_its_array, (X,), outcome="right"),
    Case(windows_update_their_array, (X,)),
    Case(first_power_is_the_matrix, (X,)),
    Case(array_is_written_under_its_part, (X,), outcome="refused", reason="a copy here"),
    Case(part_is_written, (X,), outcome="refused", reason="a copy here"),
    Case(parts_are_collected, (X,), outcome="refused", reason="a copy here"),
    Case(part_is_older_than_the_loop, (X,), outcome="refused", reason="a copy here"),
    Case(next_trip_sees_the_write, (X,), outcome="refused", reason="a copy here"),
    Case(one_part_is_taken_twice, (X,), outcome="refused", reason="a copy here"),
    Case(windows_see_a_write, (X,), outcome="refused", reason="a copy here"),
]
