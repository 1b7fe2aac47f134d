"""Lists: of a fixed length (`items`), or appended to in loops (`log`, `history`)."""

from .assignments import store
from .context import rule
from .control import loop


def loop_that_appends(c, target, value):
    k = c.new("integer", fixed=True, below=4)
    inner = c.inside(k)
    append = [f"{target}.append({value(inner)})"]
    if c.chance(0.4):
        append = [f"if {inner.condition()}:", "    " + append[0]]
    return loop(c, f"for {k} in range({c.integer()} % 3 + 2):", k, last=append)


@rule("statement", 0.8, leaf=True)
def define_small_list(c):
    values = [c.real() for _ in range(c.pick(2, 3))]
    return [f"{c.define('items', (len(values),))} = [{', '.join(values)}]"]


@rule("statement", 8, leaf=True)
def write_list_item(c):
    return (v := c.find("items")) and store(c, f"{v}[{c.index(v.shape[0])}]", c.real())


@rule("real", 8, leaf=True)
def list_item(c):
    return (v := c.find("items")) and f"{v}[{c.index(v.shape[0])}]"


@rule("statement", 1.5)
def list_grown_in_a_loop(c):
    log = c.new("log")
    if c.chance(0.5):
        lines = [f"{log} = []", *loop_that_appends(c, log, lambda inner: inner.real())]
        lines.append(f"{log}.append({c.real()})")  # never empty when it is read
        c.variables.append(log)
        return lines
    start = f"{log} = [{c.real()}]"
    c.variables.append(log)
    return [start, *loop_that_appends(c, log, lambda inner: inner.real())]


@rule("statement", 8, leaf=True)
def append(c):
    return (v := c.find("log")) and [f"{v}.append({c.real()})"]


@rule("real", 8, leaf=True)
def read_grown_list(c):
    if v := c.find("log"):
        forms = f"{v}[-1]", f"{v}[{c.integer()} % len({v})]", f"(sum({v}) / len({v}))"
        return c.pick(*forms, f"np.sum(np.sin(np.array({v})))")


@rule("statement", 4)
def for_each_in_list(c):
    if v := c.find("log") or c.find("items"):
        item = c.new("scalar")
        hidden = c.inside()
        hidden.variables.remove(v)  # appending to it here would never end
        hidden.nesting = c.nesting
        return loop(hidden, f"for {item} in {v}:", item)


@rule("statement", 0.6)
def history_of_arrays(c):
    shape = c.shape()
    start = c.fresh(shape)
    history = c.define("history", shape)
    grown = loop_that_appends(c, history, lambda inner: inner.fresh(shape))
    return [f"{history} = [{start}]", *grown]


@rule("fresh", 8, leaf=True)
def read_history(c, shape):
    if v := c.find("history", lambda v: v.shape == shape):
        return f"np.sin({v}[{c.pick('-1', '0', f'len({v}) // 2')}])"


@rule("real", 0.5)
def comprehension(c):
    item = c.new("scalar", fixed=True)
    return f"sum([{c.inside(item).real()} * {item} for {item} in {c.array(c.shape(1))}])"
