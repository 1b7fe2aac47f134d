"""Numbers and conditions. Every function is used well inside its domain."""

from .context import rule

BOUNDED = (
    "math.sin({})",
    "math.cos({})",
    "math.tanh({})",
    "math.atan({})",
    "np.sin({})",
    "np.tanh({})",
    "math.exp(-0.5 * {} ** 2)",
    "np.log(1.5 + np.cos({}))",
    "(1 / (1 + {} ** 2))",
)


@rule("scalar", 5, leaf=True)
def scalar_variable(c):
    return (v := c.find("scalar")) and v.name


@rule("scalar", 9, leaf=True)
def any_real(c):
    c.depth += 1  # only a change of sort, so it costs no depth
    return c.real()


@rule("scalar", 0.4, leaf=True)
def integer_as_scalar(c):
    return c.integer()


@rule("scalar", 4)
def arithmetic(c):
    return f"({c.scalar()} {c.pick('+', '-', '*', '*')} {c.scalar()})"


@rule("scalar")
def ternary(c):
    return f"({c.scalar()} if {c.condition()} else {c.scalar()})"


@rule("scalar")
def builtin_choice(c):
    return f"{c.pick('min', 'max')}({c.scalar()}, {c.scalar()} + {c.threshold()})"


@rule("scalar", 0.7)
def short_circuit_value(c):
    return f"(max({c.scalar()} - {c.threshold()}, 0.0) {c.pick('and', 'or')} {c.scalar()})"


@rule("real", 6, leaf=True)
def element(c):
    if v := c.find("array"):
        return v.name + "[" + c.pick(", ", ", ", "][").join(c.index(n) for n in v.shape) + "]"


@rule("real", 2, leaf=True)
def scaled_variable(c):
    return (v := c.find("scalar")) and f"({c.coefficient()} * {v})"


@rule("real", 5)
def bounded_function(c):
    return c.pick(*BOUNDED).format(c.scalar())


@rule("real", 1.5)
def growing_function(c):
    forms = "math.sqrt(1 + {} ** 2)", "abs({} - 0.2137)", "(0.2 * {} ** 3)", "(-float({}))"
    return c.pick(*forms).format(c.scalar())


@rule("real")
def quotient(c):
    return f"({c.scalar()} / (1.5 + math.sin({c.scalar()})))"


@rule("real", 0.4)
def general_power(c):
    return f"((1.5 + math.sin({c.scalar()})) ** math.cos({c.scalar()}))"


@rule("real", 3)
def reduction(c):
    forms = "np.sum({})", "{}.sum()", "np.max({})", "{}.max()", "np.min({})"
    return c.pick(*forms).format(c.array(c.shape()))


@rule("real", 1.5)
def inner_product(c):
    shape = c.shape(1)
    return c.pick("np.dot({}, {})", "({} @ {})").format(c.array(shape), c.array(shape))


@rule("real", 0.7)
def sum_of_masked(c):
    shape = c.shape()
    return f"np.sum({c.array(shape)}[{c.mask(shape)}])"


@rule("real", 0.7)
def sum_of_varying_length(c):
    if v := c.find("array"):
        bounds = c.pick("{}:", ":{}", "{}::-1", "{}::2").format(c.index(v.shape[0]))
        return f"np.sum({v}[{bounds}] ** 2)"


@rule("integer", 6, leaf=True)
def integer_variable(c):
    return (v := c.find("integer")) and v.name


@rule("integer", 1, leaf=True)
def integer_literal(c):
    return str(c.pick(0, 1, 2, 3))


@rule("integer", 0.7, leaf=True)
def extent(c):
    return (v := c.find("array")) and c.pick(f"len({v})", f"{v}.shape[-1]")


@rule("integer", 3)
def integer_arithmetic(c):
    forms = "({} + 1)", "(2 * {} - 1)", "({} // 2)", "({} % 3)", "(2 - {})"
    return c.pick(*forms).format(c.integer())


@rule("integer", 0.5)
def truncation(c):
    return f"int(2.0 * math.sin({c.scalar()}) + 2.137)"


@rule("condition", 6, leaf=True)
def comparison(c):
    other = c.threshold() if c.chance(0.6) else f"{c.scalar()} + {c.threshold()}"
    return f"({c.scalar()} {c.pick('<', '>', '<=', '>=')} {other})"


@rule("condition", 3, leaf=True)
def integer_test(c):
    return c.pick("({} % 2 == 0)", "({} > 1)", "({} != 2)", "({} == 1)").format(c.integer())


@rule("condition", 0.6, leaf=True)
def chained_comparison(c):
    return f"(-0.6137 < {c.scalar()} <= 0.8137)"


@rule("condition", 2.5)
def short_circuit_test(c):
    return f"({c.condition()} {c.pick('and', 'or', 'and not')} {c.condition()})"


@rule("condition", 0.6)
def guarded_read(c):
    if (v := c.find("array", lambda v: len(v.shape) == 1)) and (k := c.find("integer")):
        return f"(0 <= {k} + 1 < len({v}) and {v}[{k} + 1] > {c.threshold()})"
