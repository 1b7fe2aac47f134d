"""Helpers, closures and recursion. Any of them may write into the arrays that it can reach."""

import dataclasses
import typing

from .context import Context, indent, rule


class Callee(typing.NamedTuple):
    name: str
    parameters: list
    result: tuple  # "none", "real", "view" or "pair", and the shape of any array in it
    depth: bool = False  # takes a last argument that bounds its recursion


def returns(result):
    kind, shape = result
    return {
        "none": lambda c: "",
        "real": lambda c: f"{c.real()} + {c.scalar()}",
        "view": lambda c: c.view(shape) or c.fresh(shape),
        "pair": lambda c: f"{c.real()}, {c.array(shape)}",
    }[kind]


def parameters_for(c, result):
    shape = result[1] or c.shape()
    if result[0] == "view" and c.chance(0.6):
        shape = (shape[0] + 1, *shape[1:])
    parameters = [c.new("array", shape), c.new("scalar")]
    if c.chance(0.5):
        parameters.append(c.new("array", c.pick(shape, c.shape())))
    if c.chance(0.3):
        parameters.append(c.new("integer"))
    return parameters


def call(c, callee, depth=None):
    def argument(p):
        if p.sort == "array":
            return c.array(p.shape)
        return c.scalar() if p.sort == "scalar" else c.integer()

    words = [argument(p) for p in callee.parameters]
    if callee.depth:
        words.append(depth or c.pick("2", "3", f"{c.integer()} % 4"))
    elif c.chance(0.2):
        words[-1] = f"{callee.parameters[-1]}={words[-1]}"
    return f"{callee.name}({', '.join(words)})"


def definition(callee, body):
    names = [p.name for p in callee.parameters] + ["depth"] * callee.depth
    return [f"def {callee.name}({', '.join(names)}):", *indent(body)]


def plain_body(inner, result):
    lines = inner.statements(inner.pick(0, 1, 2) + (result[0] == "none"))
    if result[0] == "none":
        target = inner.find("array")
        return [*lines, f"{target}[:] += {inner.operand(target.shape)}"]
    return [*lines, f"return {inner.result(inner)}"]


def define_helper(c, result):
    callee = Callee(c.module.name("helper"), parameters_for(c, result), result)
    inner = Context(c.module, list(callee.parameters), returns(result), nesting=c.pick(1, 2))
    c.module.definitions.append(definition(callee, plain_body(inner, result)))
    return callee


def define_cycle(c, result, length):
    """`length` functions, of which each calls the next and the last calls the first."""
    cycle = [
        Callee(c.module.name("recurse"), parameters_for(c, result), result, depth=True)
        for _ in range(length)
    ]
    for callee, following in zip(cycle, cycle[1:] + cycle[:1], strict=True):
        inner = Context(c.module, list(callee.parameters), returns(result), depth=1, nesting=1)
        body = ["if depth <= 0:", f"    return {inner.result(inner)}"]
        body += inner.statements(c.pick(0, 1))
        for _ in range(c.pick(1, 1, 1, 2)):
            body += bind(inner, call(inner, following, "depth - 1"), result)
        latest = inner.variables[-1]
        body += inner.statements(c.pick(0, 1))
        if result[0] == "real":
            body.append(f"return math.sin({latest}) * {inner.scalar()} + {inner.real()}")
        else:
            body.append(f"return {inner.result(inner)}")
        c.module.definitions.append(definition(callee, body))
    return cycle[0]


def bind(c, text, result):
    kind, shape = result
    targets = [c.define("scalar")] if kind in ("real", "pair") else []
    targets += [c.define("array", shape)] if kind in ("view", "pair") else []
    return [f"{', '.join(map(str, targets))} = {text}" if targets else text]


def any_result(c):
    kind = c.pick("none", "real", "real", "view", "pair")
    return kind, c.shape() if kind in ("view", "pair") else ()


def known(c, fits=lambda callee: True):
    """A function whose definition is complete, so that calling it makes no unbounded cycle."""
    closures = [v.callee for v in c.variables if v.sort == "closure"]
    found = [callee for callee in c.module.helpers + 3 * closures if fits(callee)]
    return c.pick(*found) if found else None


def new(c, define, *args):
    if c.module.helpers_left > 0:
        c.module.helpers_left -= 1
        c.module.helpers.append(callee := define(c, *args))
        return callee


def call_statement(c, callee):
    return callee and bind(c, call(c, callee), callee.result)


@rule("statement", 4, leaf=True)
def call_new_helper(c):
    return call_statement(c, new(c, define_helper, any_result(c)))


@rule("statement", 1.8, leaf=True)
def self_recursion(c):
    return call_statement(c, new(c, define_cycle, any_result(c), 1))


@rule("statement", 1.2, leaf=True)
def mutual_recursion(c):
    return call_statement(c, new(c, define_cycle, any_result(c), 2))


@rule("statement", 4, leaf=True)
def call_again(c):
    return call_statement(c, known(c))


@rule("real", 2.5)
def call_in_an_expression(c):
    """Its writes make the order of evaluation matter."""
    result = "real", ()
    callee = known(c, lambda callee: callee.result == result)
    if callee is None and c.chance(0.2):
        callee = new(c, define_helper, result)
    return callee and call(c, callee)


@rule("view", 2)
def view_from_a_call(c, shape):
    result = "view", shape
    callee = known(c, lambda callee: callee.result == result)
    if callee is None and c.chance(0.2):
        callee = new(c, define_helper, result)
    return callee and call(c, callee)


@rule("statement", 2)
def closure(c):
    """It sees later rebindings of what it captures."""
    result = any_result(c) if c.chance(0.7) else ("real", ())
    callee = Callee(c.module.name("closure"), [c.new("scalar")], result)
    captured = [
        dataclasses.replace(v, fixed=True)
        for v in c.variables
        if v.sort in ("scalar", "integer", "array")
    ]
    inner = Context(c.module, captured + callee.parameters, returns(result), nesting=1)
    if result[0] == "real" and c.chance(0.5):
        lines = [f"{callee.name} = lambda {callee.parameters[0]}: {inner.result(inner)}"]
    else:
        lines = definition(callee, plain_body(inner, result))
    c.define("closure", callee=callee)
    return lines + c.statements(c.pick(0, 1)) + call_statement(c, callee)
