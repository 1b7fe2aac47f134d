"""Python's builtins, `math`, the ufuncs that are primitives, and the `core_*` modules."""

import collections
import copy
import dataclasses
import functools
import math
import operator

import numba
import numpy as np

import s2sad
from tests.library.example import draw, example

Point = collections.namedtuple("Point", "x y")


@dataclasses.dataclass(frozen=True)
class Spring:
    stiffness: float
    rest: float

    def __post_init__(self):
        object.__setattr__(self, "rest", abs(self.rest))


class Body:
    def __init__(self, mass):
        self.mass = mass


class Ball(Body):
    def __init__(self, mass):
        super(Ball, self).__init__(2 * mass)  # noqa: UP008  (a bare super() is no call)


def each(functions, *args, **options):
    """One example for each function, called on the same arguments."""

    def calling(function):
        def call(*args):
            return function(*args)

        return call

    return [example(calling(f), *args, tag=f.__name__, **options) for f in functions]


def together(functions, *args, tag):
    """One example for them all; for functions whose derivative rules are tested elsewhere."""

    def calls(*args):
        return tuple([function(*args) for function in functions])

    return example(calls, *args, tag=tag)


def named(module, names):
    return tuple(getattr(module, name) for name in names.split())


def iterators(a, b):
    total = 0.0
    for k, (x, y) in enumerate(zip(a, reversed(b), strict=True), 1):
        total += k * x * y
    for x in iter(map(math.sin, a)):
        total += x
    return total


def parallel_range(a):
    total = 0.0
    for k in numba.prange(len(a)):
        total += a[k] ** 3
    return total


def slices(a):
    part = slice(1, 3)
    return a[part] * a[part.start] * a[part.stop]


def list_methods(x, y):
    items = list((x, y))  # noqa: C410
    items.append(x * y)
    items.extend([x * x, y * y])
    items.insert(0, x - y)
    items.reverse()
    duplicate = items.copy()
    return duplicate.pop() * items[0], tuple(items)


def growing_list(a):
    items = []
    for k in range(len(a)):
        items.append(a[k] * a[k])
    items[0] = items[1] * items[-1]
    return items.pop() * len(items) + np.array(items)


def dict_methods(x, y):
    table = dict(x=x)  # noqa: C408
    table.update(y=y * y)
    table.setdefault("z", x * y)
    duplicate = table.copy()
    total = duplicate.pop("x") * table.get("y") + sum(table.values())
    return (
        total
        + sum([len(key) * value for key, value in duplicate.items()])
        + len(list(duplicate.keys()))
    )


def attributes(x):
    ball = Ball(x)
    setattr(ball, "speed", x * x)  # noqa: B010
    if hasattr(ball, "speed") and isinstance(ball, Body) and type(ball) is Ball:
        return getattr(ball, "speed", 0.0) * ball.mass * callable(math.sin)
    return 0.0


def records(x, y):
    spring = dataclasses.replace(Spring(x, y), stiffness=x * y)
    return spring.stiffness * spring.rest, Point(x, y)._replace(y=x * x)._asdict()


def wrappers(x, y):
    @functools.wraps(operator.mul)
    def times(p, q):
        return p * q

    return functools.reduce(times, (x, y, x)) + functools.partial(times, y)(y)


def texts(x):
    print("x is", x)
    return x * x * len(str(12) + repr(3) + "{}".format(4))  # noqa: UP032


def filled_in(a, x):
    out, like = np.empty(3), np.empty_like(a)
    out.fill(x)
    like[...] = a * out
    return like


def scattered(a, b):
    out = a * a
    np.add.at(out, np.array([0, 2, 0]), b * b)
    out[np.array([1, 0])] = out[:2] * b[1:]
    out[0] += a[1]
    return out


def into_out(a, b):
    out = np.ones(3)
    np.multiply(a, b, out=out, where=np.array([True, False, True]))
    return out


def power_by_recursion(x, n):
    return 1.0 if n == 0 else x * power_by_recursion(x, n - 1)


def halved_until_small(x):
    while x > 0.1:
        x = 0.5 * math.sin(x)
    if x < 0:
        raise ValueError("the sine changed sign")
    return x


ANYWHERE = "sin cos tan arctan sinh cosh tanh arcsinh exp exp2 expm1 cbrt negative absolute"
INTEGERS = np.array([12, 5, 7]), np.array([3, 1, 2])
MATRIX = draw(2, 3)

UFUNCS = [
    *each(named(np, f"{ANYWHERE} conjugate"), draw(3)),
    *each(named(np, "arcsin arccos arctanh"), draw(3, low=-0.8, high=0.8)),
    *each(named(np, "sqrt log log2 log10 log1p arccosh"), draw(3, low=1.5, high=3)),
    *each(named(np, "floor ceil trunc rint sign"), 3 * draw(4)),
    *each(named(np, "add subtract multiply maximum minimum copysign"), MATRIX, draw(3)),
    *each(named(np, "arctan2 hypot logaddexp logaddexp2"), draw(2, 1), draw(3)),
    *each(named(np, "divide floor_divide remainder fmod"), 5 * MATRIX, draw(3, low=1, high=2)),
    example(lambda a, b: np.power(a, b), draw(3, low=0.5, high=2), draw(3)),
    example(lambda a, x: np.exp(a) * x + 1, np.float32(draw(3)), draw(), tag="float32"),
    example(into_out, draw(3), draw(3)),
    together(named(np, "isnan isinf isfinite signbit"), np.array([-1, np.inf, np.nan]), tag="is"),
    together(
        named(np, "less less_equal equal not_equal greater greater_equal"),
        *(INTEGERS[0], np.array([13, 5, 1])),
        tag="comparisons",
    ),
    together(
        named(np, "bitwise_and bitwise_or bitwise_xor left_shift right_shift gcd lcm"),
        *INTEGERS,
        tag="integers",
    ),
    together(named(np, "logical_and logical_or logical_xor"), MATRIX > 0, draw(3) > 0, tag="logic"),
    example(lambda n: (np.invert(n), np.logical_not(n)), INTEGERS[0]),
]

MATH = [
    together(named(math, "sin cos tan asin acos atan"), 0.4, tag="circular"),
    together(named(math, "sinh cosh tanh asinh atanh erf erfc"), 0.4, tag="hyperbolic"),
    together(named(math, "exp exp2 expm1 cbrt fabs degrees radians"), -0.7, tag="exponential"),
    together(named(math, "sqrt log log2 log10 log1p acosh"), 1.7, tag="logarithmic"),
    together(named(math, "floor ceil trunc isnan isinf isfinite"), -1.7, tag="steps"),
    together(named(math, "atan2 copysign log pow fmod hypot isclose"), 3.7, 1.6, tag="binary"),
    example(lambda a: math.prod(a), draw(3)),
]

BUILTINS = [
    together(named(operator, "add sub mul truediv floordiv mod pow"), 3.7, 1.6, tag="arithmetic"),
    together(named(operator, "lt le eq ne gt ge"), 3.7, 1.6, tag="order"),
    together((*named(operator, "neg abs truth"), abs, float, int, bool, round), -2.3, tag="unary"),
    together((pow, divmod, max, min), 3.7, 1.6, tag="two_numbers"),
    together((len, sum, max, min), draw(4), tag="sequence"),
    example(lambda a, b: operator.matmul(a, b), MATRIX, draw(3)),
    example(lambda a: (any(a > 0), all(a > 0)), draw(3)),
    example(lambda x, y: abs(complex(x, y) * 2j), draw(), draw()),
    example(lambda a: (copy.copy(a), copy.deepcopy((a, 1))[0]), draw(3)),
    example(iterators, draw(3), draw(3)),
    example(parallel_range, draw(3)),
    example(slices, draw(4)),
    example(list_methods, draw(), draw()),
    example(growing_list, draw(4)),
    example(dict_methods, draw(), draw()),
    example(attributes, draw()),
    example(records, draw(), draw()),
    example(wrappers, draw(), draw()),
    example(texts, draw()),
    example(power_by_recursion, draw(), 3),
    example(halved_until_small, 0.9),
    example(lambda n: 0.5 * math.factorial(n), 3),
    example(lambda x: x * x * s2sad.stop_gradient(x), draw(), smooth=False),
    example(lambda x, n: x * (n * n), draw(), 3, tag="checked_integers"),
]

ARRAYS = [
    example(filled_in, draw(3), draw()),
    example(lambda x: (np.zeros((2, 3), order="F") + x, np.ones(2, np.float32)), draw()),
    example(lambda x, a: (np.full(2, x), np.full((2, 3), a)), draw(), draw(3)),
    example(lambda a, x: (np.zeros_like(a), np.ones_like(a), np.full_like(a, x)), MATRIX, draw()),
    example(lambda x, n: x * np.arange(n), draw(), 3),
    example(lambda x, y: np.array([[x, y], [x * y, 1]]), draw(), draw()),
    example(lambda a, b: np.array([a, a * b]), draw(3), draw(3), tag="rows"),
    *each((np.array, np.asarray, np.asanyarray, np.transpose, np.ravel, np.real), MATRIX),
    example(lambda a: np.asarray(a, np.float32), MATRIX),
    example(lambda a, b: (np.copy(a), a.dot(b), np.imag(b)), MATRIX, draw(3)),
    example(lambda a: np.ravel(a[::2]) ** 2, draw(4), tag="strided"),
    example(lambda a: (a.astype(np.float32), np.astype(a, float, copy=False)), MATRIX),
    example(lambda a: (a.T, a.transpose(1, 0), a.copy(), a.ravel()), MATRIX),
    example(lambda a: (a.reshape(3, -1), np.reshape(a, (6,), order="F")), MATRIX),
    example(lambda a: np.broadcast_to(a, (2, 3)), draw(3)),
    example(lambda a: a.item(1) * a[:1].item(), draw(3)),
    example(lambda a: (a.shape, a.ndim, a.size, a.itemsize, a.dtype == float), MATRIX),
    together((np.shape, np.ndim, np.size, np.isscalar), MATRIX, tag="questions"),
    example(lambda a, n: a.astype(np.result_type(a, n)), np.float32(draw(3)), INTEGERS[0]),
    example(
        lambda a, b: ((z := (a + 1j * b) ** 2).real, z.imag, np.imag(z * b)),
        draw(3),
        draw(3),
    ),
    together(named(np, "bool int8 int16 int32 int64"), 3.7, tag="signed"),
    together(named(np, "uint8 uint16 uint32 uint64"), 3.7, tag="unsigned"),
    together(named(np, "float32 float64"), 3.7, tag="floats"),
    example(lambda x: np.float16(x) * x, 0.7, compiled=False),
    example(lambda x: (np.complex64(x) * np.complex128(x)).real, 0.7),
    example(lambda a: (a[0], a[:, ::-2], a[None, ..., 1], a[1, 2]), MATRIX, tag="views"),
    example(lambda a, k: (a[:, k], a[a > 0]), MATRIX, np.array([2, 2, 0]), tag="gathers"),
    example(lambda a, n: a[n:] * a[:-n], draw(5), 2, tag="computed_slices"),
    example(scattered, draw(3), draw(3)),
]

OPERATIONS = [
    *each((np.sum, np.max, np.min), MATRIX),
    together((np.sum, np.amax, np.amin), MATRIX, 1, tag="along_an_axis"),
    example(lambda a: (a.sum(0, keepdims=True), a.max(-1), a.min((0, 1))), MATRIX),
    example(lambda a, x: np.sum(a * a, where=a > 0, initial=x), MATRIX, draw()),
    example(lambda a, x: np.max(a, 0, initial=x), MATRIX, 0.0, tag="initial"),
    example(lambda a, b: np.where(a > 0, a * a, b), MATRIX, draw(3)),
    example(lambda a: np.where(a > 0, np.sqrt(a), 0.0), MATRIX, tag="discarded_nan"),
    example(lambda mask: (np.nonzero(mask), mask.nonzero(), np.where(mask)), MATRIX > 0),
    example(lambda a, b: np.matmul(a, b), MATRIX, draw(3, 2)),
    example(lambda a, b: a @ b, draw(3), draw(3), tag="vectors"),
    example(lambda a, b: a @ b, draw(2, 1, 2, 3), draw(2, 3, 2), tag="stacks"),
]

EXAMPLES = [*UFUNCS, *MATH, *BUILTINS, *ARRAYS, *OPERATIONS]
