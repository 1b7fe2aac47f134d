"""Branches, loops and exits. Every loop has a small bound that its body cannot change."""

import dataclasses

from .context import indent, rule


def loop(c, header, *variables, first=(), last=()):
    """A loop over a body that often leaves early, and sometimes has an `else`."""
    inner = c.inside(*variables, loop=True)
    body = inner.statements(c.pick(1, 1, 2, 3))
    if c.chance(0.3):
        body += break_or_continue(inner) + inner.statements(1)
    lines = [header, *indent([*first, *body, *last])]
    return [*lines, "else:", *c.block()] if c.chance(0.15) else lines


def iterations(c, limits):
    if c.chance(0.15):
        return f"checkpointed(range({limits}), {c.pick(None, 1, 2)})"
    return f"{c.pick('range', 'range', 'prange')}({limits})"


def item_of(c, shape):
    return c.new("array", shape[1:]) if len(shape) == 2 else c.new("scalar")


@rule("statement", 8)
def branch(c):
    lines = [f"if {c.condition()}:", *c.block()]
    if c.chance(0.25):
        lines += [f"elif {c.condition()}:", *c.block()]
    return [*lines, "else:", *c.block()] if c.chance(0.55) else lines


@rule("statement", 1.2)
def define_on_both_branches(c):
    v = c.new("array", c.shape()) if c.chance(0.6) else c.new("scalar")
    lines = []
    for header in (f"if {c.condition()}:", "else:"):
        inner = c.inside()
        body = inner.statements(c.pick(0, 1))
        value = inner.array(v.shape) if v.shape else inner.scalar()
        lines += [header, *indent([*body, f"{v} = {value}"])]
    c.variables.append(v)
    return lines


@rule("statement", 6, leaf=True)
def break_or_continue(c):
    if c.in_loop:
        before = c.inside().statements(c.pick(0, 0, 1))
        return [f"if {c.condition()}:", *indent([*before, c.pick("break", "continue")])]


@rule("statement", 2, leaf=True)
def early_return(c):
    return [f"if {c.condition()} and {c.condition()}:", f"    return {c.result(c)}"]


@rule("statement", 8)
def for_range(c):
    stop = c.pick(2, 3, 3, 4)
    forms = [f"{stop}", f"1, {stop}", f"0, {stop}, 2", f"{stop - 1}, -1, -1", f"{stop - 1}, 0, -2"]
    forms += [f"{c.integer()} % {stop + 1}", f"{c.integer()} % 2, {stop}"]
    text = c.pick(*forms)
    if (v := c.find("array")) and c.chance(0.4):
        stop = v.shape[0]
        text = c.pick(f"len({v})", f"1, {v}.shape[0]", f"len({v}) - 1, -1, -1")
    k = c.new("integer", fixed=True, below=stop)
    return loop(c, f"for {k} in {iterations(c, text)}:", k)


@rule("statement", 0.7)
def counter_used_after_loop(c):
    k = c.new("integer", fixed=True, below=3)
    lines = loop(c, f"for {k} in range(3):", k)
    c.variables.append(k)
    return lines


@rule("statement", 2)
def for_each(c):
    item = item_of(c, shape := c.shape())
    return loop(c, f"for {item} in {c.array(shape)}:", item)


@rule("statement", 1)
def for_enumerate(c):
    item = item_of(c, shape := c.shape())
    k = c.new("integer", fixed=True, below=shape[0])
    return loop(c, f"for {k}, {item} in enumerate({c.array(shape)}):", k, item)


@rule("statement", 1)
def for_zip(c):
    shapes = c.shape(), c.shape()
    first, second = (item_of(c, shape) for shape in shapes)
    header = f"for {first}, {second} in zip({', '.join(map(c.array, shapes))}):"
    return loop(c, header, first, second)


@rule("statement", 4)
def while_loop(c):
    """The counter steps first, so `continue` cannot skip it."""
    iterations = c.pick(2, 3, 4)
    k = c.new("integer", fixed=True, below=iterations + 1)
    test, first = f"{k} < {iterations}", [f"{k} += 1"]
    if c.chance(0.25):
        test, first = "True", [f"if {k} >= {iterations}:", "    break", *first]
    elif c.chance(0.6):
        test += f" and ({k} < 1 or {c.condition()})"
    lines = [f"{k} = 0", *loop(c, f"while {test}:", k, first=first)]
    c.variables.append(k)
    return lines


@rule("statement", 0.7)
def while_on_a_float(c):
    level = c.new("scalar", fixed=True)
    start = f"{level} = 1.2 + math.tanh({c.scalar()})"
    lines = [start, *loop(c, f"while {level} > 0.4137:", level, first=[f"{level} *= 0.55"])]
    c.variables.append(dataclasses.replace(level, fixed=False))
    return lines


@rule("statement", 1.2)
def double_buffer(c):
    shape = c.shape()
    old, new = (c.new("array", shape, fixed=True) for _ in range(2))
    lines = [f"{old} = {c.fresh(shape)}", f"{new} = np.zeros_like({old})"]
    c.variables += [old, new]
    k = c.new("integer", fixed=True, below=4)
    step = c.pick(
        [f"{new}[1:] = {old}[1:] + 0.3 * np.sin({old}[:-1] * {c.scalar()})"],
        [f"{new}[:] = np.tanh({old} * {c.operand(shape)})"],
        [f"for j in range(len({old})):", f"    {new}[j] += 0.4 * {old}[j] * np.cos({old}[j - 1])"],
    )
    step.append(f"{old}, {new} = {new}, {old}" if c.chance(0.8) else f"{old}[:] = {new}")
    return lines + loop(c, f"for {k} in {iterations(c, f'{c.integer()} % 3 + 1')}:", k, last=step)


@rule("statement", 1)
def recurrence_over_a_table(c):
    table = c.new("array", c.pick((3, 3), (3, 4)), fixed=True)
    start = f"{table} = np.ones((len({c.array((3,))}), {table.shape[1]})) * {c.array(table.shape)}"
    rows = c.pick(f"1, len({table})", f"1, len({table}) - 1")
    cells = [f"{table}[i - 1, j]", f"{table}[i, j - 1]", f"{table}[i - 1, j - 1]"]
    cells += [f"{table}[i - 1, j + 1]", f"{table}[i, j + 1]", f"{table}[i][j]"]
    first, second = c.pick(*cells), c.pick(*cells)
    update = c.pick(f"0.4 * ({first} + {second})", f"np.tanh({first}) * np.cos({second})")
    c.variables.append(table)
    return [
        start,
        f"for i in range({rows}):",
        f"    for j in range(1, {table}.shape[1] - 1):",
        f"        {table}[i, j] {c.pick('=', '+=')} {update} - 0.3 * {cells[1]}",
    ]


@rule("statement", 1)
def substitution(c):
    """Reads each entry more often than it writes it."""
    known = c.array(shape := (c.pick(4, 5),))
    x, s = c.new("array", shape, fixed=True), c.new("scalar", fixed=True)
    lines = [
        f"{x} = 1.0 * {known}",
        f"for i in range(len({x})):",
        f"    {s} = {x}[i]",
        f"    for j in range({c.pick('i', f'len({x})')}):",
        f"        {s} {c.pick('+=', '-=')} 0.2 * {c.pick(f'{x}[j] * {x}[i]', f'np.sin({x}[j])')}",
        f"    {x}[i] = np.tanh({s})",
    ]
    c.variables.append(x)
    return lines


@rule("statement", 1, leaf=True)
def stencil(c):
    u = c.find("array")
    if u and u.shape[0] > 2:
        window = f"({u}[2:] {c.pick('+', '-')} {c.scalar()} * {u}[1:-1] + {u}[:-2])"
        return [f"{u}[1:-1] += 0.2 * {c.pick(window, f'np.tanh{window}')}"]
