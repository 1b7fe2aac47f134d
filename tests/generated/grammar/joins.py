"""Numbers whose type depends on the path taken (`joined`), and the uses that can tell."""

from .context import indent, rule

WHOLE = "2", "3", "True", "np.int64(3)", "np.int32(2)", "np.arange(4)[-1]", "np.True_"
FRACTIONAL = "2.5", "0.75", "np.float64(1.5)", "np.float32(0.5)"
CLASSES = "int", "int", "float", "float", "bool", "np.integer", "np.floating", "(int, np.integer)"


def join(c, sort, option):
    """Two options meet after a branch, a loop that may not run, a call, or `max`."""
    first, second, test, iterations = option(), option(), c.condition(), f"range({c.integer()} % 2)"
    v, form = c.define(sort), c.pick("ternary", "branch", "loop", "call", "builtin")
    if form == "call":
        name = c.module.name("either")
        body = ["if test:", "    return first", "return second"]
        c.module.definitions.append([f"def {name}(test, first, second):", *indent(body)])
        return [f"{v} = {name}({test}, {first}, {second})"]
    return {
        "ternary": [f"{v} = {first} if {test} else {second}"],
        "branch": [f"{v} = {first}", f"if {test}:", f"    {v} = {second}"],
        "loop": [f"{v} = {first}", f"for _ in {iterations}:", f"    {v} = {v} + {second}"],
        "builtin": [f"{v} = {c.pick('min', 'max')}({first}, {second})"],
    }[form]


@rule("statement", 1.2, leaf=True)
def join_of_numbers(c):
    return join(c, "joined", lambda: c.pick(c.pick(*WHOLE), c.pick(*FRACTIONAL), c.integer()))


@rule("statement", 0.8, leaf=True)
def join_of_integers(c):
    return join(c, "whole", lambda: c.pick(c.pick(*WHOLE[:-1]), c.integer()))


@rule("real", 6, leaf=True)
def joined_in_arithmetic(c):
    if v := c.find("joined") or c.find("whole"):
        forms = (
            "{}",
            "{} + {}",
            "{} // 2",
            "{} % 2",
            "{} / 2",
            "{} * {}",
            "abs({})",
            "round(1 * {})",
        )
        return f"(0.25 * float({c.pick(*forms).format(v, v)}))"


@rule("integer", 4, leaf=True)
def joined_as_integer(c):
    return (v := c.find("whole")) and c.pick(f"({v} % 3)", f"int({v})", f"({v} + 1)")


@rule("integer", 0.5, leaf=True)
def past_64_bits(c):
    """Vetting drops the programs in which NumPy's integers would wrap here."""
    return (v := c.find("whole")) and f"({v} * 2 ** 62 * 4 // 2 ** 62 % 5)"


@rule("condition", 4, leaf=True)
def type_test(c):
    if v := c.find("joined") or c.find("whole") or (c.chance(0.02) and c.find("scalar")):
        if c.chance(0.2):
            return f"(type({v}) is {c.pick('int', 'float')})"
        return f"isinstance({v}, {c.pick(*CLASSES)})"
