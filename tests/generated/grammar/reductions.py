"""Loops that threads could share, and near misses that they must not."""

from .context import indent, rule

# Some are sums or running extremes, whose shares can be joined. The others only look so.
UPDATES = (
    ["{r} += {e}"],
    ["{r} -= {e}"],
    ["{r} = {e} + {r}"],
    ["{r} = max({r}, {e})"],
    ["{r} = min({e}, {r})"],
    ["{r} = np.maximum({e}, {r})"],
    ["{r} = np.minimum({r}, {e})"],
    ["if {e} > {r} + {t}:", "    {r} = {e}"],
    ["{r} = {e} if {e} < {r} else {r}"],
    ["if {e} > {t}:", "    {r} += {e}"],
    *[["{r} = {e}"]] * 6,
    ["if {e} > {t}:", "    {r} = {e}"],
    ["{r} = max({e}, {t})"],
    ["{r} = np.minimum({e}, {t})"],
    ["{r} = max(-{r}, {e})"],
    ["{r} = max({r}, {e}) + {t}"],
    ["{r} = min(max({r}, {e}), {e} + 0.5137)"],
    ["{r} = {e} - {r}"],
    ["{r} = 0.5 * {r} + {e}"],
    ["{r} *= np.cos({e})"],
)
ROW_REDUCTIONS = "np.max({})", "np.min({})", "np.sum({})", "{}.max()", "{}.min()", "max({})"


def loop_over(c, array):
    """The header of a loop along `array`, whose length no pass knows, and its counter."""
    k = c.new("integer", fixed=True, below=array.shape[0])
    limits = c.pick("len({})", "len({})", "1, len({})", "len({}) - 1, -1, -1", "0, len({}), 2")
    return f"for {k} in {c.pick('range', 'prange')}({limits.format(array)}):", k


def without_calls(c, *variables):
    """A context for an iteration's own terms. A closure could write what keeps them independent."""
    inner = c.inside(*variables)
    inner.variables = [v for v in inner.variables if v.sort != "closure"]
    inner.depth = 1
    return inner


def term(c, array, k):
    """A number that is this iteration's own, often a reduction itself."""
    own = c.pick("{}", "np.sin({})", "np.log(1.5 + np.cos({}))", "np.exp(-{} ** 2)")
    own = own.format(f"{array}[{k}]")
    if len(array.shape) == 1 and c.chance(0.3):
        return c.pick(own, f"({own} * {c.real()})")
    if len(array.shape) == 1:
        own = f"({own} * {c.array(c.shape(1))})"
    return c.pick(*ROW_REDUCTIONS).format(own)


@rule("statement", 4, leaf=True)
def reduction_in_a_loop(c):
    if not (array := c.find("array")):
        return None
    header, k = loop_over(c, array)
    inner, lines, body, results = without_calls(c, k), [], [], []
    for _ in range(c.pick(1, 1, 2)):
        result, value = c.new("scalar"), c.new("scalar")
        lines.append(f"{result} = {c.pick('0.0', '0', '1.0', c.scalar())}")
        body.append(f"{value} = {term(inner, array, k)}")
        body += [line.format(r=result, e=value, t=c.threshold()) for line in c.pick(*UPDATES)]
        results.append(result)
        if c.chance(0.15):  # a later term reads the running value
            inner.variables.append(result)
    if c.chance(0.2):
        trail = c.define("array", array.shape[:1])
        lines.append(f"{trail} = np.zeros(len({array}))")
        body.insert(c.pick(0, len(body)), f"{trail}[{k}] = {c.pick(*results)}")
    elif c.chance(0.15):
        body += [f"if {results[0]} > {c.threshold()}:", "    break"]
    c.variables += results
    return [*lines, header, *indent(body)]


@rule("statement", 1, leaf=True)
def search_for_an_extreme(c):
    if not (array := c.find("array")):
        return None
    header, k = loop_over(c, array)
    value, text = c.new("scalar"), term(without_calls(c, k), array, k)
    best, place = c.define("scalar"), c.define("integer", below=array.shape[0], fixed=True)
    start, test = c.pick(("-np.inf", ">"), ("math.inf", "<"), ("-9.0", ">"), ("9", "<"))
    # Rounded, so that places tie and the order of the iterations decides.
    body = [
        f"{value} = np.floor(2 * {text} + 0.137)",
        f"if {value} {test}{c.pick('', '=')} {best}:",
    ]
    body += indent([f"{best}, {place} = {value}, {k}"])
    return [f"{best}, {place} = {start}, 0", header, *indent(body)]


@rule("statement", 1.2, leaf=True)
def array_reduced_in_a_loop(c):
    if not (array := c.find("array")):
        return None
    header, k = loop_over(c, array)
    inner, shape = without_calls(c, k), array.shape[1:] or c.shape(1)
    row = f"np.sin({array}[{k}] * {inner.array(shape)})"
    start = c.pick(f"np.zeros({shape})", c.fresh(shape))
    forms = "{r} += {e}", "{r} = {r} + {e}", "{r} = np.maximum({r}, {e})", "{r} = {e}"
    forms += "{r}[:] = {e}", "np.minimum({r}, {e}, out={r})", "{r}[0] += np.max({e})"
    result = c.define("array", shape)
    return [f"{result} = {start}", header, "    " + c.pick(*forms).format(r=result, e=row)]


@rule("statement", 3, leaf=True)
def loop_that_fills(c):
    """Its target may be new, or a view of what the iterations read."""
    if not (array := c.find("array")):
        return None
    header, k = loop_over(c, array)
    inner, length = without_calls(c, k), array.shape[0]
    start = (c.chance(0.4) and c.view((length,))) or f"np.zeros(len({array}))"
    lines, body, value = [], [], term(inner, array, k)
    if c.chance(0.3):  # scratch space, which is each iteration's own only if made in the iteration
        shape = c.shape(1)
        scratch, filling = c.new("array", shape), f"np.cos({inner.array(shape)} + {value})"
        is_own = c.chance(0.5)
        (body if is_own else lines).append(f"{scratch} = np.zeros({shape})")
        body.append(f"{scratch}[{c.pick(':', '::-1')}] {c.pick('=', '+=')} {filling}")
        value = c.pick(*ROW_REDUCTIONS).format(scratch)
        c.variables += [] if is_own else [scratch]
    places = [k, k, k, f"{k} - 1", f"-1 - {k}", f"{k} // 2", f"2 * {k} % {length}", 0]
    places.append(f"{c.indices(length, length)}[{k}]")
    target = c.define("array", (length,))
    if c.chance(0.2):
        value += f" + 0.5 * {target}[{c.pick(*places)}]"
    for _ in range(c.pick(1, 1, 1, 2)):
        cell = f"{target}[{c.pick(*places)}]"
        forms = "{0} = {1}", "{0} = {1}", "{0} += {1}", "{0} += {1}", "{0} = max({0}, {1})"
        body.append(c.pick(*forms).format(cell, value))
    return [*lines, f"{target} = {start}", header, *indent(body)]


@rule("statement", 1, leaf=True)
def loop_over_pairs(c):
    if not (u := c.find("array", lambda v: len(v.shape) == 1 and v.shape[0] < 10)):
        return None
    total, force = c.define("scalar"), c.define("array", u.shape)
    updates = [line.format(r=total, e="pull", t=c.threshold()) for line in c.pick(*UPDATES)]
    body = [f"pull = np.exp(-({u}[i] - {c.coefficient()} * {u}[j]) ** 2)", *updates]
    body += [f"{force}[i] += pull", f"{force}[j] -= pull"][: c.pick(1, 2)]
    inner = [f"for j in range({c.pick('i', f'i + 1, len({u})', f'len({u})')}):", *indent(body)]
    reset = [f"{total} = 0.0"] * c.chance(0.3)
    return [
        f"{total}, {force} = 0.0, np.zeros(len({u}))",
        f"for i in {c.pick('range', 'prange')}(len({u})):",
        *indent([*reset, *inner]),
    ]
