"""Where NumPy rejects shapes or axes, a derivative raises the same error at the same line."""

import traceback
import zlib

import numpy as np
import pytest

import s2sad

A, V = np.arange(6.0).reshape(2, 3), np.arange(4.0)


def copy_into(a, v):
    out = np.zeros((2, 3))
    np.copyto(out, v)
    return out * a


def bad_casting(a, v):
    out = np.zeros((2, 3))
    np.copyto(out, a, casting="sideways")
    return out


def grow_in_place(a, v):
    row = a[0].copy()
    row += a
    return row


MISTAKES = {
    "add": lambda a, v: a + v,
    "compare": lambda a, v: a * (a < v),
    "dot": lambda a, v: np.dot(a, v),
    "matmul": lambda a, v: a @ a,
    "where": lambda a, v: np.where(v > 0, a, 0.0),
    "reshape": lambda a, v: a.reshape(4, 2),
    "reshape_inferred": lambda a, v: a.reshape(4, -1),
    "transpose": lambda a, v: a.transpose(0, 0),
    "rollaxis": lambda a, v: np.rollaxis(a, 2),
    "swapaxes": lambda a, v: np.swapaxes(a, 0, 2),
    "flip": lambda a, v: np.flip(a, 2),
    "flipud": lambda a, v: np.flipud(a[0, 0]),
    "expand_dims": lambda a, v: np.expand_dims(a, 4),
    "hsplit": lambda a, v: np.hsplit(a, 2)[0],
    "repeat": lambda a, v: np.repeat(a, np.array([1, 2]), axis=1),
    "sum_axis": lambda a, v: a.sum(axis=2),
    "sum_axis_twice": lambda a, v: a.sum(axis=(0, 0)),
    "max_of_nothing": lambda a, v: a[:0].max(),
    "take": lambda a, v: a.take([7]),
    "mask": lambda a, v: a[0][v > 0],
    "concatenate": lambda a, v: np.concatenate([a, v[None]]),
    "truth": lambda a, v: a if a > 0 else -a,
    "singular": lambda a, v: np.linalg.solve(np.zeros((3, 3)), a[0]),
    "copyto": copy_into,
    "casting": bad_casting,
    "in_place": grow_in_place,
    "stack": lambda a, v: np.stack([a[0], v]),
    "stack_of_nothing": lambda a, v: np.stack([a * k for k in range(len(v) - 4)]),
    "block": lambda a, v: np.block([[a], [v]]),
    "squeeze": lambda a, v: a.squeeze(0),
    "moveaxis": lambda a, v: np.moveaxis(a, (0, 1), 0),
    "broadcast_arrays": lambda a, v: np.broadcast_arrays(a, v),
    "linspace": lambda a, v: np.linspace(a, 1, -len(v)),
    "tile": lambda a, v: np.tile(a, -1),
    "negative_repeat": lambda a, v: np.repeat(a, [1, -1], 0),
    "pad": lambda a, v: np.pad(a, -1),
    "pad_mode": lambda a, v: np.pad(a, 1, "sideways"),
    "insert": lambda a, v: np.insert(a, 7, 1.0),
    "delete": lambda a, v: np.delete(a, 2, 0),
    "diag": lambda a, v: np.diag(a[None]),
    "trace": lambda a, v: np.trace(v),
    "unravel_index": lambda a, v: a[np.unravel_index(6, a.shape)],
    "flat": lambda a, v: a.flat[6],
    "cross": lambda a, v: np.cross(a, v),
    "inner": lambda a, v: np.inner(a, v),
    "tensordot": lambda a, v: np.tensordot(a, a.T),
    "einsum_lengths": lambda a, v: np.einsum("ij,jk", a, a),
    "einsum_diagonal": lambda a, v: np.einsum("ii", a),
    "einsum_rank": lambda a, v: np.einsum("i", a),
}


def pytest_generate_tests(metafunc):
    everything = metafunc.config.getoption("compile_all")
    compiled = [name for name in MISTAKES if everything or zlib.crc32(name.encode()) % 8 == 0]
    runs = [(name, "numpy") for name in MISTAKES] + [(name, "numba") for name in compiled]
    metafunc.parametrize(("name", "on"), runs)


def test_mistake_raises_what_numpy_raises(name, on):
    with pytest.raises((ValueError, IndexError)) as wanted:
        MISTAKES[name](A, V)
    with pytest.raises(wanted.type) as got:
        s2sad.grad(MISTAKES[name], backend=on)(A, V)
    assert last_line_here(got.tb) == last_line_here(wanted.tb)


def last_line_here(trace):
    return [frame.lineno for frame in traceback.extract_tb(trace) if frame.filename == __file__][-1]
