"""Arrays of a requested shape: views of what is in scope, and fresh results."""

import math

from .context import rule

ELEMENTWISE = (
    "np.sin({})",
    "np.cos({})",
    "np.tanh({})",
    "np.exp(-0.5 * {} ** 2)",
    "np.sqrt(1.0 + {} ** 2)",
    "np.log(1.5 + np.sin({}))",
    "np.abs({} - 0.2137)",
    "(0.5 * {} ** 2)",
    "(-{})",
)


def span(c, wanted, length):
    """A slice that takes `wanted` of `length` entries."""
    step = c.pick(*(s for s in (1, 1, 1, 2, -1, -2) if (wanted - 1) * abs(s) < length))
    reach = (wanted - 1) * abs(step)
    low = c.rng.randrange(length - reach)
    high = low + reach
    if step > 0:
        start, stop = low or "", "" if high == length - 1 else c.pick(high + 1, high + 1 - length)
    else:
        start, stop = "" if high == length - 1 else high, "" if low == 0 else low - 1
    return f"{start}:{stop}" + ("" if step == 1 else f":{step}")


def holds(variable, shape):
    return len(variable.shape) == len(shape) and all(
        have >= wanted for have, wanted in zip(variable.shape, shape, strict=True)
    )


@rule("view", 10, leaf=True)
def whole_array(c, shape):
    return (v := c.find("array", lambda v: v.shape == shape)) and v.name


@rule("view", 3, leaf=True)
def sliced(c, shape):
    if v := c.find("array", lambda v: holds(v, shape)):
        return f"{v}[{', '.join(span(c, *pair) for pair in zip(shape, v.shape, strict=True))}]"


@rule("view", 1.5, leaf=True)
def moving_window(c, shape):
    v = c.find("array", lambda v: v.shape[1:] == shape[1:] and v.shape[0] > shape[0])
    if v and (k := c.find("integer")):
        start = f"{k} % {v.shape[0] - shape[0] + 1}"
        return f"{v}[{start} : {start} + {shape[0]}]"


@rule("view", 3, leaf=True)
def row_or_column(c, shape):
    v = c.find("array", lambda v: len(v.shape) == 2 and shape in (v.shape[:1], v.shape[1:]))
    if v is None:
        return None
    if v.shape[1:] == shape and (v.shape[:1] != shape or c.chance(0.5)):
        return f"{v}[{c.index(v.shape[0])}]"
    return c.pick("{}[:, {}]", "{}.T[{}]").format(v, c.index(v.shape[1]))


@rule("view", 1.5)
def reversed_view(c, shape):
    forms = ["{}[::-1]", "{}[:, ::-1]"][: len(shape)]
    return (base := c.view(shape)) and c.pick(*forms).format(base)


@rule("view", 3)
def transposed(c, shape):
    return f"{base}.T" if len(shape) == 2 and (base := c.view(shape[::-1])) else None


@rule("view", 1)
def reshaped(c, shape):
    """A view or a copy, as the layout decides."""
    size = math.prod(shape)
    if len(shape) == 2:
        base = c.view(c.pick((size,), shape[::-1]))
        return base and f"{base}.reshape({c.pick(shape[0], -1)}, {shape[1]})"
    if v := c.find("array", lambda v: len(v.shape) == 2 and math.prod(v.shape) >= size):
        flat = c.pick("{}.ravel()", "{}.reshape(-1)").format(v)
        return f"{flat}[{span(c, size, math.prod(v.shape))}]"


@rule("view", 1.2)
def chosen_at_run_time(c, shape):
    return (first := c.view(shape)) and f"({first} if {c.condition()} else {c.array(shape)})"


@rule("fresh", 3, leaf=True)
def scaled_view(c, shape):
    return (base := c.view(shape)) and f"({c.coefficient()} * {base})"


@rule("fresh", 1.5, leaf=True)
def copied(c, shape):
    return (base := c.view(shape)) and f"{base}.copy()"


@rule("fresh", 1, leaf=True)
def scaled_global(c, shape):
    factor = c.view(shape) or c.scalar()
    return f"({c.module.constant('TABLE', c.module.literal(shape))} * {factor})"


@rule("fresh", 6)
def elementwise(c, shape):
    return c.pick(*ELEMENTWISE).format(c.array(shape))


@rule("fresh", 8)
def broadcast_arithmetic(c, shape):
    operands = [c.array(shape), c.operand(shape)]
    c.rng.shuffle(operands)
    return "(" + c.pick(" + ", " - ", " * ", " * ").join(operands) + ")"


@rule("fresh")
def array_quotient(c, shape):
    return f"({c.operand(shape)} / (1.5 + np.sin({c.array(shape)})))"


@rule("fresh", 2)
def outer_broadcast(c, shape):
    if len(shape) == 2:
        return f"({c.array(shape[:1])}[:, None] {c.pick('*', '-')} {c.array(shape[1:])})"


@rule("fresh")
def elementwise_choice(c, shape):
    if c.chance(0.5):
        return f"np.where({c.mask(shape)}, {c.array(shape)}, {c.operand(shape)})"
    name = c.pick("maximum", "minimum")
    return f"np.{name}({c.array(shape)}, {c.operand(shape)} + {c.threshold()})"


@rule("fresh", 2)
def matrix_product(c, shape):
    inner = (c.pick(2, 3),)
    left, right = shape[:1] + inner, inner + shape[1:]
    if len(shape) == 1 and c.chance(0.4):
        left, right = inner, inner + shape
    return c.pick("({} @ {})", "np.dot({}, {})").format(c.array(left), c.array(right))


@rule("fresh", 1.2)
def reduction_along_an_axis(c, shape):
    if len(shape) == 1:
        axis, other = c.pick(0, 1, -1), (c.pick(2, 3),)
        matrix = c.array(shape + other if axis else other + shape)
        forms = "np.sum({}, axis={})", "{}.sum(axis={})", "np.max({}, axis={})"
        return c.pick(*forms).format(matrix, axis)


@rule("fresh", 1.5)
def gathered(c, shape):
    if v := c.find("array", lambda v: v.shape[1:] == shape[1:]):
        return f"{v}[{c.indices(shape[0], v.shape[0])}]"


@rule("fresh", 0.5)
def gathered_cells(c, shape):
    if len(shape) == 1 and (v := c.find("array", lambda v: len(v.shape) == 2)):
        return f"{v}[{', '.join(c.indices(shape[0], n) for n in v.shape)}]"


@rule("fresh")
def from_scalars(c, shape):
    if len(shape) == 1 and shape[0] <= 4:
        return f"np.array([{', '.join(c.real() for _ in range(shape[0]))}])"
