"""Writes that NumPy starts before it has read all of their source, and their look-alikes."""

import itertools

import numpy as np
import pytest

import s2sad
from tests.support.case import Case
from tests.support.checks import assert_case_is_right

X = np.array([0.3, 1.1, 0.7, 1.4, 0.5, 0.9])
WEIGHTS = np.arange(1.0, 7.0) ** 2


def flat_slice(a):
    a.flat[1:] = a[:-1]


def flat_reversed(a):
    m = a.reshape(2, 3)
    m.flat[::-1] = m


def flat_positions(a):
    a.flat[np.array([1, -4, 3])] = a[:2]


def flat_from_flat(a):
    a.flat[1:] = a.flat


def flat_from_a_copy(a):
    a.flat[1:] = a.flat[:-1]


def flat_from_a_chosen_array(a):
    source = a if a[0] < 1 else 2 * a
    a.flat[1:] = source


def flat_from_a_carried_array(a):
    source = 2 * a
    for k in range(int(a[1] * 2)):
        a.flat[k + 1 :] = source
        source = a


def place(a):
    np.place(a, WEIGHTS > 5, a[:3])


def place_from_a_chosen_other(a):
    source = a + 1 if a[0] < 1 else 2 * a
    np.place(a[::2], WEIGHTS[:3] > 2, source)


def fill_diagonal(a):
    m = a[:4].reshape(2, 2)
    np.fill_diagonal(m, m[0, ::-1])


def concatenate(a):
    np.concatenate((a[3:], a[:3]), out=a)


def concatenate_flattened(a):
    m = a.reshape(2, 3)
    np.concatenate((m[1:], m[:1]), None, a)


def stack(a):
    m = a.reshape(2, 3)
    np.stack((m[1], m[0]), out=m)


def ptp(a):
    m = a.reshape(2, 3)
    np.ptp(m, axis=0, out=m[1])


def list_of_rows(a):
    m = a.reshape(2, 3)
    m[:] = [m[1], m[0]]


def nested_rows(a):
    m = a.reshape(1, 2, 3)
    m[...] = ([m[0, 1], m[0, 0]],)


def grown_list_of_rows(a):
    m = a.reshape(3, 2)
    m[:] = [m[k - 1] for k in range(int(a[1] * 3))]


def list_that_broadcasts(a):
    m = a.reshape(2, 3)
    m[:] = [m[0, ::-1]]


def list_through_copyto(a):
    m = a.reshape(2, 3)
    np.copyto(m, [m[1], m[0]])


def weighed_after(write):
    def weighed(x):
        a = x * x
        write(a)
        return a @ WEIGHTS

    return weighed


COMPILED = [flat_from_a_carried_array, concatenate, grown_list_of_rows]
INTERPRETED = [
    flat_slice,
    flat_reversed,
    flat_positions,
    flat_from_flat,
    flat_from_a_copy,
    flat_from_a_chosen_array,
    place,
    place_from_a_chosen_other,
    fill_diagonal,
    concatenate_flattened,
    stack,
    ptp,
    list_of_rows,
    nested_rows,
    list_that_broadcasts,
    list_through_copyto,
]


@pytest.mark.parametrize(
    ("write", "on"),
    [*((f, "numpy") for f in INTERPRETED + COMPILED), *((f, "numba") for f in COMPILED)],
)
def test_write_has_the_order_that_numpy_gives_it(write, on):
    assert_case_is_right(Case(weighed_after(write), (X,)), on)


def test_place_is_refused_where_the_strides_decide():
    def write(a):
        np.place(a, WEIGHTS > 5, a[::2])

    with pytest.raises(s2sad.UnsupportedError, match="a copy here") as caught:
        s2sad.grad(weighed_after(write), backend="numpy")(X)
    assert caught.value.location.line == write.__code__.co_firstlineno + 1


def between_slices(x, target, source, count):
    a = x * x
    other = a if x[0] > 0 else x  # so that only the run knows whether they share memory
    a[target[0] :: target[1]][:count] = other[source[0] :: source[1]][:count]
    return a


def through_a_mask(x, mask, start, step):
    a = x * x
    a.reshape(2, 3)[mask] = a[start::step][: np.sum(mask)]
    return a


def row_from_column(x, i, j):
    m = np.outer(x[:3], x[3:])
    m[i] = m[:, j]
    return m


def assert_right_unless_order_matters(compiled, want, read_first, args):
    if np.array_equal(want, read_first):
        np.testing.assert_allclose(compiled(*args), want, err_msg=str(args))
    else:
        with pytest.raises(s2sad.UnsupportedError, match="overwrite some entries"):
            compiled(*args)


def test_vectors_of_unequal_strides_are_refused_only_if_the_order_matters(backend):
    compiled = s2sad.jit(between_slices, backend=backend)
    slices = list(itertools.product(range(6), (1, 2, 3, -1, -2)))
    for x, target, source in itertools.product((X, -X), slices, slices):
        written, read = (np.arange(6)[start::step] for start, step in (target, source))
        count, read_first = min(len(written), len(read)), x * x
        read_first[written[:count]] = (read_first if x[0] > 0 else x)[read[:count]]
        args = x, target, source, count
        assert_right_unless_order_matters(compiled, between_slices(*args), read_first, args)


def test_mask_is_refused_if_the_order_matters():
    compiled, refusals = s2sad.jit(through_a_mask, backend="numpy"), 0
    for bits, start, step in itertools.product(range(64), range(6), (1, 2, -1)):
        mask = (bits >> np.arange(6) & 1).astype(bool).reshape(2, 3)
        if mask.sum() <= len(X[start::step]):
            want = through_a_mask(X, mask, start, step)
            try:
                np.testing.assert_allclose(compiled(X, mask, start, step), want)
            except s2sad.UnsupportedError as error:
                assert "overwrite some entries" in error.reason
                refusals += 1
    assert 0 < refusals < 200


@pytest.mark.parametrize("on", ["numpy", "cuda"])
def test_row_from_a_column_that_crosses_it(on, quick_turns):
    compiled = s2sad.jit(row_from_column, backend=on)
    for i, j in itertools.product(range(3), repeat=2):
        read_first = np.outer(X[:3], X[3:])
        read_first[i] = read_first[:, j].copy()
        assert_right_unless_order_matters(compiled, row_from_column(X, i, j), read_first, (X, i, j))


def test_gradient_passes_a_write_whose_order_does_not_matter(backend):
    def compact(a):
        a[:3] = a[::2]

    assert_case_is_right(Case(weighed_after(compact), (X,)), backend)


@pytest.mark.parametrize(
    ("options", "error"), [({}, ValueError), ({"dtype": np.float64}, TypeError)]
)
def test_unfit_output_of_concatenate_raises(options, error):
    def write(a):
        np.concatenate((a[:1], a[:2]), out=a, **options)

    for function in weighed_after(write), s2sad.grad(weighed_after(write), backend="numpy"):
        with pytest.raises(error):
            function(X)
