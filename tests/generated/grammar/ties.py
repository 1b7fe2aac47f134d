"""Ties and exact zeros: in keys that are rounded, and at the exact points of a program."""

from .context import indent, rule
from .scalars import element

# Smooth as a whole, though written through a kink or a root at 0.
SMOOTH_OF_ARRAYS = (
    "(0.2 * np.linalg.norm({0}) ** 2)",
    "(0.2 * np.sqrt(np.sum({0} ** 2)) ** 2)",
    "np.cos(np.linalg.norm({0}))",
    "(0.2 * np.sum(np.abs({0}) ** 2))",
    "np.sum(np.cbrt({0}) ** 3)",
    "(np.std({0}) ** 2)",
    "np.sum(np.sin(np.sort({0})))",
)
SMOOTH_OF_NUMBERS = (
    "abs({0}) ** 2",
    "math.cos(abs({0}))",
    "math.hypot({0}, {1}) ** 2",
    "np.maximum({0}, {1}) + np.minimum({0}, {1})",
    "max({0}, {1}) + min({1}, {0})",
    "max({0}, 0.0) - max(-{0}, 0.0)",
    "max({0}, 0.0) + math.log1p(math.exp(-abs({0})))",
    "{0} * {1} if {0} != 0 else 0.0",
    "{0} and {0} * {1}",
    "{0} if {0} == {1} else 0.5 * ({0} + {1})",
    "1.0 if {0} == 0 else math.exp(math.sin({0}))",
    "math.sin({0}) / {0} if {0} else 1.0",
)
KINKS = "np.abs({0})", "np.maximum({0}, 0.0)", "np.clip({0}, 0.0, 0.7137)", "({0} * ({0} > 0))"
TESTS = (
    *("{0} == 0", "{0} != 0", "{0} == {1}", "{0} != {1}", "{0} - {1} == 0", "{0} * {1} != 0"),
    *("abs({0}) > 0", "{0} ** 2 + {1} ** 2 > 0", "{0} == 0 and {1} == 0", "{0} != 0 or {1} != 0"),
    *("max({0} - 0.3137, 0.0) == 0", "{0} == min({0}, 0.3137)", "{0} == abs({0})"),
)
SIDES = "0.0", "{0}", "2 * {0}", "np.sin({0})", "{0} * {1}", "{0} ** 2", "{0} - {1}", "{1}"
GUARDED = (
    "np.where({0} != 0, {0} * {1}, 0.0)",
    "np.where({0} == 0, {1}, np.sin({0}) + {1})",
    "np.where({0} == 0, {1}, np.cos({0}))",
    "np.where({0} > 0, {0}, np.expm1(np.minimum({0}, 0.0)))",
    "(np.sign({0}) * np.abs({0}))",
    "(({0} != 0) * {0})",
)


def keys(c, length):
    """A vector with few values, which carries no derivative."""
    if c.chance(0.5):
        return f"np.floor(1.5 * {c.array((length,))} + 0.137)"
    values = [c.pick(0, 1, 1, 2) for _ in range(length)]
    return c.module.constant("KEYS", f"np.array({values}, {c.pick('int', 'float')})")


@rule("fresh", 1.2)
def in_the_order_of_tied_keys(c, shape):
    kind = c.pick("", "", ", kind='stable'")
    return f"{c.array(shape)}[np.argsort({c.pick('', '-')}{keys(c, shape[0])}{kind})]"


@rule("integer", 0.5)
def place_among_tied_keys(c):
    forms = "np.argmax({})", "{}.argmin()", "np.searchsorted(np.sort({}), 1)"
    return f"(int({c.pick(*forms).format(keys(c, c.shape(1)[0]))}) % 5)"


@rule("condition", 0.6, leaf=True)
def key_equals(c):
    (length,) = c.shape(1)
    return f"({keys(c, length)}[{c.index(length)}] {c.pick('==', '!=')} {c.pick(0, 1)})"


@rule("condition", 0.8, leaf=True)
def exact_test(c):
    if first := element(c):
        return f"({first} {c.pick('==', '==', '!=', '!=', '>', '<=')} {c.pick(0, 0.0, element(c))})"


@rule("fresh", 0.6)
def guarded_entries(c, shape):
    if base := c.find("array", lambda v: v.shape == shape):
        return c.pick(*GUARDED).format(base, c.array(shape))


@rule("fresh", 0.8)
def kink_at_zero(c, shape):
    return (base := c.find("array", lambda v: v.shape == shape)) and c.pick(*KINKS).format(base)


@rule("real", 0.8)
def smooth_function_of_an_array(c):
    return c.pick(*SMOOTH_OF_ARRAYS).format(c.array(c.shape()))


@rule("statement", 1.5, leaf=True)
def smooth_function_of_numbers(c):
    values = [c.real(), c.real()]
    first, second = c.new("scalar"), c.new("scalar")
    text = c.pick(*SMOOTH_OF_NUMBERS).format(first, second)
    return [f"{first}, {second} = {', '.join(values)}", f"{c.define('scalar')} = {text}"]


@rule("statement", 1, leaf=True)
def sides_that_meet_at_zero(c):
    """Which has the slope depends on whether the equality holds only there, or all around."""
    if not (u := c.find("array", lambda v: len(v.shape) == 1)):
        return None
    lines, names = [], []
    for entry in (f"{u}[j]", f"{c.array(u.shape)}[j]" if c.chance(0.7) else c.real()):
        is_named = c.chance(0.5) or not entry.endswith("[j]")
        names.append(c.new("scalar") if is_named else entry)
        lines += [f"{names[-1]} = {entry}"] * is_named
    test, first, second = (c.pick(*forms).format(*names) for forms in (TESTS, SIDES, SIDES))
    total = c.define("scalar")
    lines += c.pick(
        [f"{total} += {first} if {test} else {second}"],
        [f"if {test}:", f"    {total} += {first}"],
        [f"if {test}:", "    continue", f"{total} = {first} + np.sin({total})"],
        [f"{total} += np.where({test}, {first}, {second})"],
    )
    return [f"{total} = 0.0", f"for j in range(len({u})):", *indent(lines)]


@rule("statement", 1.2, leaf=True)
def loop_that_skips_zeros(c):
    if not (u := c.find("array", lambda v: len(v.shape) == 1)):
        return None
    shape = c.pick((), c.shape(1))
    factor = c.new("array", shape) if shape else c.new("scalar")
    lines = [f"{factor} = {c.array(shape) if shape else c.real()}"]
    total = c.define("array", shape) if shape else c.define("scalar")
    lines.append(f"{total} = {f'np.zeros({shape})' if shape else '0.0'}")
    step = f"{total} += {c.pick('{}', 'np.sin({})', '{} ** 2').format(f'{u}[j]')} * {factor}"
    body = c.pick(
        [f"if {u}[j] != 0:", f"    {step}"],
        [f"if {u}[j]:", f"    {step}"],
        [f"if {u}[j] == 0.0:", "    continue", step],
    )
    return [*lines, f"for j in range(len({u})):", *indent(body)]
