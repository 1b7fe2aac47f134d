"""Memory layouts and dtypes. A gradient has its argument's shape and float dtype in all of them."""

import numpy as np

from tests.support.case import Case

rng = np.random.default_rng(2102)


def draw(*shape, dtype=np.float64):
    return (rng.uniform(0.3, 1.4, shape) * rng.choice([-1, 1], shape)).astype(dtype)


def padded(*shape, dtype=np.float64):
    """A view with gaps along every axis."""
    backing = draw(*(2 * n + 1 for n in shape), dtype=dtype)
    return backing[tuple(slice(1, None, 2) for _ in shape)]


def read_only(a):
    a.flags.writeable = False
    return a


class Tagged(np.ndarray):
    pass


COUNTS = np.array([[3, -1, 4], [2, 7, -5]], dtype=np.int32)
STRETCHED = np.broadcast_to(draw(3), (2, 3))
RAW = np.array([9, 4, -2, 6, 1], dtype=np.int32).tobytes()


def mixed_work(a, b):
    """Elementwise, reduced, flattened, multiplied and indexed: each reads memory its own way."""
    return np.sin(a) * b, a.sum(axis=0), a.reshape(-1), a @ b.T, a[1, 2] * b[0, 1]


def swap_leading_axes(t):
    return np.ascontiguousarray(t).reshape(t.shape[0], -1) * t.ravel()[1], t.copy()


def updates_argument(a, b):
    a += b
    a[:, 1] *= a[:, 0]
    a /= 3.0
    return a


def reshape_copies_when_it_must(a):
    flat = a.T.reshape(-1)
    flat[0] = 0.0
    return a * a, flat


def stretched_global(a):
    return a * STRETCHED, a @ STRETCHED.T


def from_constant_bytes(x):
    return x * np.frombuffer(RAW, dtype=np.int32, count=3, offset=4)


def from_active_buffer(a):
    return np.frombuffer(a, a.dtype, count=3, offset=a.itemsize) ** 2


def scale_and_shift(a, b):
    return a * b + b


def zero_dimensional(s, x):
    return s * x, np.exp(s), s[()] * s.sum(), s.reshape(1)


def with_empty(empty, x):
    joined = np.concatenate((empty.ravel(), x))
    return np.sum(empty * empty) + np.prod(empty) * joined, empty.T @ empty


def stretch_decided_by_slice(x, y, n):
    return x[:n] * y


def accumulates_in_loop(x):
    total = x[0]
    for v in x[1:]:
        total = total * v + v
    return total


def elementwise(a, b):
    return np.tanh(a) * b + a / 2


def narrows_then_widens(a):
    return 3 * a.astype(np.float32).astype(np.float64) + np.asarray(a, dtype="float32")


def integer_data(a, counts):
    return (
        a * counts,
        a @ counts.T,
        a / counts,
        a * (counts // 2),
        a * (counts / 4).astype(counts.dtype),
    )


def converts_data(a, data):
    return a * np.ascontiguousarray(data, dtype=np.float64) + a * np.array(data, dtype="float32")


def boolean_data(a, flags):
    return a * flags, a * (flags + flags), a[flags], a * flags.sum(), a * flags.astype(np.int8)


def integer_polynomial(k, m):
    return (k + 2) * 3 * 2 + k * m * np.ones_like(m) + np.zeros_like(k) * m


def integer_select(flags, k, m):
    return np.where(flags, k, m * m) + k // m


def larger_of(k, m):
    if k > m:
        return k * m
    return m + m


def advance_counter(counter, step):
    counter += 3 * step
    counter -= step
    counter += 1
    return counter


def any_array(a):
    return np.asanyarray(a) * np.asarray(a).sum()


BOTH = (0, 1)
F32, F16 = np.float32, np.float16

CASES = [
    Case(mixed_work, (padded(2, 3), padded(2, 3)), BOTH, tag="padded"),
    Case(mixed_work, (draw(3, 2).T, draw(2, 3)), BOTH, tag="transposed"),
    Case(
        mixed_work,
        (np.asfortranarray(draw(2, 3)), np.asfortranarray(draw(2, 3))),
        BOTH,
        tag="Fortran",
    ),
    Case(mixed_work, (draw(2, 3)[::-1, ::-1], draw(2, 6)[:, ::-2]), BOTH, tag="negative strides"),
    Case(mixed_work, (STRETCHED, np.broadcast_to(draw(2, 1), (2, 3))), BOTH, tag="zero strides"),
    Case(mixed_work, (read_only(draw(2, 3)), read_only(padded(2, 3))), BOTH, tag="read-only"),
    Case(
        mixed_work,
        (np.frombuffer(draw(7).tobytes(), offset=8).reshape(2, 3), draw(2, 3)),
        tag="frombuffer",
    ),
    Case(swap_leading_axes, (draw(2, 3, 2).transpose(1, 0, 2),)),
    Case(updates_argument, (padded(2, 3), draw(3, 2).T), BOTH),
    Case(reshape_copies_when_it_must, (draw(2, 3),)),
    Case(stretched_global, (draw(2, 3),)),
    Case(from_constant_bytes, (draw(3),), outcome="right"),
    Case(
        from_active_buffer, (draw(2, 3),), outcome="either", reason="frombuffer` has no derivative"
    ),
    Case(zero_dimensional, (np.array(0.7), draw(3)), BOTH),
    Case(with_empty, (np.zeros((0, 2)), draw(3)), BOTH),
    Case(scale_and_shift, (np.zeros((2, 0)), draw(2, 1)), BOTH, tag="stretched to empty"),
    Case(scale_and_shift, (draw(2, 3), draw(1, 3)), BOTH, tag="one row"),
    Case(scale_and_shift, (draw(1, 3), draw(2, 1)), BOTH, tag="both stretched"),
    Case(scale_and_shift, (draw(2, 1, 2, 3), draw(1)), BOTH, tag="one number against four axes"),
    Case(stretch_decided_by_slice, (draw(4), draw(4), 1), BOTH),
    Case(
        mixed_work, (padded(2, 3, dtype=F32), draw(2, 3, dtype=F32)), BOTH, rtol=1e-3, tag="float32"
    ),
    Case(accumulates_in_loop, (draw(5, dtype=F32),), rtol=1e-3, tag="float32"),
    Case(
        elementwise,
        (padded(2, 3, dtype=F16), draw(3, dtype=F16)),
        BOTH,
        outcome="right",
        rtol=2e-2,
        tag="float16",
    ),
    Case(
        mixed_work, (draw(2, 3, dtype=F32), draw(2, 3)), BOTH, rtol=1e-3, tag="float32 with float64"
    ),
    Case(elementwise, (draw(3, dtype=F32), F32(0.6)), BOTH, rtol=1e-3, tag="float32 scalar"),
    Case(narrows_then_widens, (draw(4),), expect=(np.full(4, 4.0),), rtol=1e-3),
    Case(integer_data, (draw(2, 3), COUNTS)),
    Case(converts_data, (draw(2, 3), np.arange(24, dtype=np.uint8).reshape(4, 6)[::2, 1::2])),
    Case(boolean_data, (draw(2, 3), COUNTS > 2)),
    Case(integer_polynomial, (COUNTS, 2 * COUNTS), BOTH, expect=(6.0 + 2 * COUNTS, 1.0 * COUNTS)),
    Case(
        integer_select,
        (np.array([True, False]), np.array([7, -8]), np.array([2, 3])),
        (1, 2),
        expect=(np.array([1.0, 0.0]), np.array([0.0, 6.0])),
    ),
    Case(
        larger_of,
        (np.array([5], np.int32), np.array([2], np.int32)),
        BOTH,
        expect=(np.array([2.0]), np.array([5.0])),
        tag="size one",
    ),
    Case(larger_of, (np.array(4, np.int32), np.int64(4)), BOTH, expect=(0.0, 2.0), tag="0-d"),
    Case(
        advance_counter,
        (np.array([4]), np.array([25])),
        BOTH,
        expect=(np.array([1.0]), np.array([2.0])),
    ),
    Case(any_array, (draw(2, 3).view(Tagged),), outcome="right", tag="subclass"),
]
