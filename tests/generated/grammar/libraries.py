"""Calls of outside code, alone or inside helpers that cannot be read, and what they print."""

from .context import indent, rule

# Each is given a small integer, which is never differentiated.
NUMBERS = (
    "statistics.NormalDist().inv_cdf(0.6 + 0.1 * ({} % 3))",
    "statistics.median([0.3, 0.2 * {}, 0.9])",
    "float(fractions.Fraction(int({}), 7))",
    "statistics.harmonic_mean([0.5, 2.0 + {} % 2])",
)
# Each returns `{}` from a statement that the front end cannot lower.
UNREADABLE = (
    ["with np.errstate(over='call', call=max):", "    return {}"],
    ["class Local:", "    pass", "return {}"],
)


def unreadable(c, parameters, result, writes=()):
    """It gets as far as some library calls before it proves unreadable."""
    name, body = c.module.name("unreadable"), [f"z = {c.pick(*NUMBERS).format('k')}"]
    if c.chance(0.3):
        body += ["if k > 1:", f"    z += {c.pick(*NUMBERS).format('(k + 1)')}"]
    if c.chance(0.3):
        body.insert(c.pick(0, 1), f"print({name!r}, int(k))")
    body += [*writes, *(line.format(result) for line in c.pick(*UNREADABLE))]
    c.module.definitions.append([f"def {name}({parameters}):", *indent(body)])
    return name


@rule("real", 0.3, leaf=True, compiles=False)
def library_call(c):
    return c.pick(*NUMBERS).format(c.integer())


@rule("real", 0.3, leaf=True, compiles=False)
def number_from_an_unreadable_helper(c):
    name = unreadable(c, "k", c.pick("2.0 * z", "z - 0.7", "math.cos(z)", "z if k else 0.25"))
    if c.chance(0.3):
        inner, name = name, c.module.name("readable")
        value = f"{c.pick(*NUMBERS).format('k')} * {inner}(k) + {inner}(k + 1)"
        c.module.definitions.append([f"def {name}(k):", f"    return {value}"])
    return f"{name}({c.integer()})"


@rule("fresh", 0.2, compiles=False)
def array_from_an_unreadable_helper(c, shape):
    return f"{unreadable(c, 'k', f'z * {c.module.literal(shape)}')}({c.integer()})"


@rule("statement", 0.4, leaf=True, compiles=False)
def unreadable_helper_that_writes(c):
    shape, k = c.shape(1), c.integer()
    name = unreadable(c, "k, out", "z + out[0]", [f"out[{c.pick(':', 0, '1:')}] += z"])
    array, number = c.define("array", shape), c.define("scalar")
    return [f"{array} = np.ones({shape})", f"{number} = {name}({k}, {array})"]


@rule("statement", 0.4, leaf=True, compiles=False)
def printing(c):
    return [f"print({c.module.name('line')!r}, int({c.integer()}))"]
