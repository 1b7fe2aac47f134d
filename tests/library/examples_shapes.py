"""Making, reshaping, joining and indexing arrays, and their products."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tests.library.example import draw, example

U, V, W = draw(3), draw(3), draw(4)
A, B, SQUARE, CUBE = draw(2, 3), draw(2, 3), draw(3, 3), draw(2, 3, 2)
SINGLE = draw(3).astype(np.float32)
PICKS, MASK = np.array([2, 0, 2]), np.array([True, False, True])


def grown(x, count):
    rows = []
    for k in range(count):
        rows.append(np.sin(k * x))
    return np.stack(rows, 1), np.concatenate(rows), np.vstack(rows), np.hstack(rows)


def grown_columns(x, count):
    columns = [x * k for k in range(count)]
    return np.column_stack(columns), np.dstack(columns), np.block([columns, columns])


def pieces(x, cuts):
    return sum([np.sum(piece) ** 2 for piece in np.split(x, cuts)])


def writes_by_position(a, x):
    a = a.copy()
    np.put(a, [0, -1, 3], x[:2])
    a.T.put(7, x[2], mode="wrap")
    np.put_along_axis(a, np.array([[1], [2]]), x[:2, None] ** 2, 1)
    return a


def writes_by_mask(x, y, mask):
    x, z = x.copy(), x * x
    np.putmask(x, mask, y[:2])
    np.place(z, mask, y)
    np.copyto(z[1:], y[0] * y[1], where=mask[1:])
    return x, z


def filled_diagonals(a, x):
    a, tall, cube = a.copy(), np.ones((5, 2)), np.ones((2, 2, 2))
    np.fill_diagonal(a, x[0])
    np.fill_diagonal(tall, x, wrap=True)
    np.fill_diagonal(cube, x)
    return a, tall, cube


def diagonal_is_a_view(a):
    a = a * a
    seen = np.diag(a)
    np.einsum("ii->i", a)[1:] *= a[0, 1]
    return seen + 0


def through_flat(a, s):
    a = a.T.copy("F")
    before = a.flat[::2]
    a.flat[::3] += s
    a.flat[-1] = s * s
    return a, before, a.flat[1], sum(a.flat) / len(a.flat), np.sin(a.flat)


def visits(a):
    total = 0.0
    for i, j in np.ndindex(a.shape):
        total += a[i, j] * (i - j)
    for (i, j), entry in np.ndenumerate(a):
        total += entry * entry * (i + 2 * j)
    return total


def ramp(x, slope):
    return slope * x * x if x > 0 else -x


CREATION = [
    example(lambda s, n: (s * np.eye(n, 4, 1), s * np.eye(2), np.identity(n, int)), 0.3, 3),
    example(lambda p, q, n: np.linspace(p, q, n, retstep=True), 0.2, 1.4, 4),
    example(lambda x: np.linspace(x, 2, 2, endpoint=False, axis=1), SINGLE),
    example(lambda: (np.linspace(-3, 4, 4, dtype=int), np.linspace(0, 1, 1), np.linspace(0, 1, 0))),
    example(lambda p, q: (np.logspace(p, q, 3, base=2), np.geomspace(-p, -q, 3)), 0.2, 1.4),
    example(lambda x: (np.vander(x), np.vander(x, 2, increasing=True)), U),
    example(lambda x: np.fromiter((entry**2 for entry in x), float, 2), U),
    example(lambda n: (np.bartlett(n), np.hanning(n), np.hamming(1), np.blackman(n)), 5),
    example(lambda a: (np.ndarray(a.shape).size, np.iterable(a), np.iterable(a[0, 0])), A),
    example(lambda a, s: np.full_like(a, fill_value=s), A, 0.3),
    example(lambda x, y: (np.meshgrid(x, y), np.meshgrid(x, y, sparse=True, indexing="ij")), U, W),
    example(lambda s: (np.fromfunction(lambda i, j: s * i - j, (2, 3)), np.indices((2, 1))), 0.3),
    example(lambda s: (np.mgrid[0:2, s:1:3j], np.mgrid[1:4], np.ogrid[:2, s:2:0.5]), 0.3),
    example(lambda a: (np.tril(a), np.triu(a, 1), np.triu(a[0]), np.tri(2, 3, -1)), A),
    example(lambda x: (np.diag(x, -1), np.diagflat([x[:1], x[2:]]), np.diag([x[0], 2])), U),
]

CONVERSION = [
    example(lambda a: (np.ascontiguousarray(a), np.asfortranarray(a), a.view(), a.nbytes), A),
    example(lambda a: (np.asarray_chkfinite(a), a.tolist()[1][2], np.array(a[0].tolist())), A),
    example(
        lambda a: (a.T.ravel("K"), a.T.flatten("A"), a.reshape(3, 2, copy=True)),
        A,
        needs="numpy 2.1.0",
    ),
    example(through_flat, A, 0.3),
]

VIEWS = [
    example(lambda a: (np.expand_dims(a, (0, -1)), a[None].squeeze(0), np.squeeze(a[:, None])), A),
    example(lambda x, s: (np.atleast_1d(s), np.atleast_2d(x, s), np.atleast_3d(x)), U, 0.3),
    example(
        lambda t: (t.swapaxes(0, -1), np.swapaxes(t, 0, 1), t.mT, np.matrix_transpose(t)), CUBE
    ),
    example(lambda t: (np.moveaxis(t, (0, 1), (2, 0)), np.rollaxis(t, 0, 2)), CUBE),
    example(lambda a: (np.flip(a), np.flip(a, -1), np.flipud(a), np.fliplr(a)), A),
    example(lambda a, k: (np.rot90(a), np.rot90(a, k), np.rot90(a, 2, (1, 0))), A, -1),
    example(lambda x, a: np.multiply(*np.broadcast_arrays(x, a[:, :1])), U, A),
    example(lambda a: np.broadcast_shapes(a.shape, (4, 1, 1), 3), A),
    example(lambda a: (np.diag(a, 1), a.diagonal(-1), np.diagonal(a, 5)), A),
    example(diagonal_is_a_view, SQUARE),
    example(lambda a: (np.split(a, [1], 1), np.hsplit(a, 3), np.vsplit(a, 2)), A),
    example(
        lambda t: (np.array_split(t, 2, 1), np.dsplit(t, 2), np.unstack(t, axis=-1)),
        CUBE,
        needs="numpy 2.1.0",
    ),
    example(pieces, W, np.array([1, 3])),
    example(lambda x: np.trim_zeros(np.r_[0, x, 0, 0]), U),
]

REPEATS = [
    example(lambda a, k: (np.repeat(a, 2), a.repeat(k, 1)), A, PICKS),
    example(lambda a: (np.tile(a, 2), np.tile(a[0], (2, 1)), np.resize(a, (2, 4))), A),
    example(lambda a, k: (np.roll(a, k), np.roll(a, (1, k), (0, 1))), A, -4),
    example(lambda a: (sliding_window_view(a, (1, 2)) + 0, sliding_window_view(a, 2, 0) + 0), A),
    example(
        lambda a, s: (np.pad(a, 1), np.pad(a, ((0, 1), (2, 0)), constant_values=(s, 2))), A, 0.3
    ),
    example(lambda a: (np.pad(a, (1, 2), "edge"), np.pad(a[0], 4, "wrap")), A),
    example(lambda x: (np.pad(x, 5, "reflect"), np.pad(x, (4, 7), "symmetric")), U),
    example(lambda x: np.pad(x, 5, "reflect", reflect_type="odd"), U, tag="odd"),
    example(lambda x: np.pad(x, 7, "symmetric", reflect_type="odd"), U, tag="odd_symmetric"),
    example(lambda a, s: np.pad(a, (2, 1), "linear_ramp", end_values=(s, 1)), A, 0.3, tag="ramp"),
    example(
        lambda x: (np.pad(x, 1, "maximum"), np.pad(x, 2, "mean", stat_length=2)), U, tag="stat"
    ),
]

JOINS = [
    example(lambda a, b: (np.stack([a, b]), np.stack((a, b), -1), np.stack([a[0, 0], 1])), A, B),
    example(lambda x, s: np.concatenate(([s, 1], np.array([x[0], x[2]]))), U, 0.3),
    example(grown, U, 2),
    example(grown_columns, U, 2),
    example(lambda a, x: (np.block([[a, a[:, :1]], [x, 1]]), np.append(a, x)), A, U),
    example(lambda a: np.block([[[[a]], [[2 * a]]]]), A, tag="deep"),
    example(lambda x, y: (np.r_[x, 1.0, y], np.c_[x, y], np.r_["0,2", x, 0:1:3j]), SINGLE, V),
    example(lambda a, s: (np.insert(a, -1, s), np.insert(a, 1, [s, 2], axis=1)), A, 0.3),
    example(lambda x, k: np.insert(x, k, x * x), U, PICKS),
    example(
        lambda a, k: (np.delete(a, -2), np.delete(a, k, 1), np.delete(a, np.s_[::2])), A, PICKS
    ),
]

INDEXING = [
    example(lambda a, k: (np.take(a, k), a.take(1, 1), a.take([-5, 9], 1, mode="clip")), A, PICKS),
    example(lambda a, k: np.take_along_axis(a, k[None], 1), A, PICKS),
    example(writes_by_position, A, U),
    example(writes_by_mask, U, V, MASK),
    example(filled_diagonals, A, U),
    example(lambda a, m: (np.compress(m, a, 1), a.compress(m), np.extract(a > 0, a)), A, MASK),
    example(
        lambda a, m: (a[np.ix_([1, 0], m)], np.flatnonzero(a > 0), np.argwhere(a > 0)), A, MASK
    ),
    example(lambda a: (a[np.diag_indices(2)], a[np.diag_indices_from(a)]), SQUARE),
    example(lambda a: (a[np.tril_indices(2)], a[np.tril_indices_from(a, -1)]), A),
    example(lambda a: (a[np.triu_indices(2, 1, 3)], a[np.triu_indices_from(a)]), A),
    example(lambda a: a[np.mask_indices(3, np.triu, 1)], SQUARE),
    example(lambda k: (np.unravel_index(k, (2, 2), "F"), np.unravel_index(5, (2, 3))), PICKS),
    example(lambda k: np.ravel_multi_index((k, k + 1), (3, 2), ("raise", "wrap")), PICKS),
    example(lambda x, k: (x[np.setdiff1d(np.arange(4), k)], np.isin(k, [2, 5])), W, PICKS),
    example(visits, A),
    example(lambda a: np.apply_along_axis(lambda x, p: np.outer(x, x**p), 0, a, 2), A),
    example(lambda t: np.apply_over_axes(np.sum, t, (0, 2)), CUBE),
    example(lambda a, x: np.vectorize(ramp)(a, slope=x), A, U),
]

PRODUCTS = [
    example(
        lambda a, b: (np.vdot(a, b), np.inner(a, b), np.outer(a, b[0]), np.kron(a, b[0])), A, B
    ),
    example(
        lambda a, x: (np.vecdot(a, x), np.matvec(a, x), np.vecmat(a, a.T[None])),
        A,
        U,
        needs="numpy 2.2.0",
    ),
    example(lambda t, a: (np.tensordot(t, a, ([1, 0], [1, 0])), np.tensordot(t, a, 1)), CUBE, A),
    example(lambda a: (np.tensordot(a, a), np.tensordot(a[0], a, 0)), A),
    example(lambda x, y, a: (np.cross(x, y), np.cross(a.T, x, axis=0)), U, V, A),
    example(lambda a, t: (np.trace(a), t.trace(-1, 1, 2), np.trace(np.eye(2) * a[0, 0])), A, CUBE),
    example(lambda a, b: (np.einsum("ij,kj", a, b), np.einsum("...j,...j", a, b)), A, B),
    example(lambda a: (np.einsum("ii", a), np.einsum("ji", a), np.einsum(a, [0, 1], [1])), SQUARE),
    example(lambda t: np.einsum("bij,bkj->kbi", t, t[:1]), CUBE, tag="stacked"),
    example(lambda x, a, s: np.einsum("j,k,ij,ik,->i", x, x, a, a, s), SINGLE, A, 0.3, tag="many"),
]

EXAMPLES = [*CREATION, *CONVERSION, *VIEWS, *REPEATS, *JOINS, *INDEXING, *PRODUCTS]
