"""Statements that bind names or write into arrays."""

from .arrays import span
from .context import rule
from .scalars import element


def free(c, sort, fits=lambda v: True):
    return c.find(sort, lambda v: not v.fixed and fits(v))


def store(c, target, value):
    return [f"{target} {c.pick('=', '=', '+=', '+=', '-=', '*=')} {value}"]


def written_value(c, shape):
    """At times a view, which may overlap the target with other strides."""
    return c.scalar() if c.chance(0.25) else c.array(shape) if c.chance(0.3) else c.fresh(shape)


@rule("statement", 2, leaf=True)
def define_scalar(c):
    value = c.scalar()
    return [f"{c.define('scalar')} = {value}"]


@rule("statement", 2, leaf=True)
def define_scalar_as_int(c):
    return [f"{c.define('scalar')} = {c.pick(0, 1)}"]


@rule("statement", 7, leaf=True)
def update_scalar(c):
    if v := free(c, "scalar"):
        forms = "{v} += {e}", "{v} -= {e}", "{v} *= {e}", "{v} = {e}", "{v} = math.sin({v}) + {e}"
        return [c.pick(*forms).format(v=v, e=c.scalar())]


@rule("statement", 2, leaf=True)
def rotate_scalars(c):
    if (first := free(c, "scalar")) and (second := free(c, "scalar", lambda v: v != first)):
        return [f"{first}, {second} = {second}, 0.5 * {first} + {c.scalar()}"]


@rule("statement", 1.5, leaf=True)
def counter(c):
    if (v := free(c, "integer")) and c.chance(0.7):
        return [c.pick(f"{v} += 1", f"{v} = ({v} + {c.integer()}) % 5")]
    value = c.integer()
    return [f"{c.define('integer')} = {value}"]


@rule("statement", 3, leaf=True)
def define_array(c):
    value = c.fresh(shape := c.shape())
    return [f"{c.define('array', shape)} = {value}"]


@rule("statement", 1, leaf=True)
def define_constant_array(c):
    """It carries no derivative until something is written into it."""
    shape = c.shape()
    value = c.pick(f"np.zeros({shape})", f"np.ones({shape})", f"np.zeros_like({c.array(shape)})")
    return [f"{c.define('array', shape)} = {value}"]


@rule("statement", 3, leaf=True)
def define_alias(c):
    value = c.view(shape := c.shape())
    return value and [f"{c.define('array', shape)} = {value}"]


@rule("statement", 2.5, leaf=True)
def rebind_array(c):
    return (v := free(c, "array")) and [f"{v} = {c.array(v.shape)}"]


@rule("statement", 1.5, leaf=True)
def swap_arrays(c):
    first = free(c, "array")
    second = first and free(c, "array", lambda v: v != first and v.shape == first.shape)
    return second and [f"{first}, {second} = {second}, {first}"]


@rule("statement", 5, leaf=True)
def write_element(c):
    return (target := element(c)) and store(c, target, c.scalar())


@rule("statement", 0.7, leaf=True)
def swap_elements(c):
    if c.find("array"):
        first, second = element(c), element(c)
        return [f"{first}, {second} = {second}, {first} * {c.scalar()}"]


@rule("statement", 3, leaf=True)
def write_view(c):
    if target := c.view(shape := c.shape()):
        value = c.operand(shape) if len(shape) == 2 else written_value(c, shape)
        return [f"{target}[{c.pick(':', ':', '...')}] = {value}"]


@rule("statement", 3, leaf=True)
def update_view(c):
    if target := c.view(shape := c.shape()):
        if c.chance(0.15):
            return [f"{target}[:] /= 1.0 + {c.operand(shape)} ** 2"]
        return [f"{target}[:] {c.pick('+=', '-=', '*=')} {c.operand(shape)}"]


@rule("statement", 2.5, leaf=True)
def update_whole_array(c):
    return (v := free(c, "array")) and [f"{v} {c.pick('+=', '-=', '*=')} {c.operand(v.shape)}"]


@rule("statement", 2, leaf=True)
def write_slice(c):
    if v := c.find("array"):
        shape = tuple(c.rng.randint(1, n) for n in v.shape)
        where = ", ".join(span(c, *pair) for pair in zip(shape, v.shape, strict=True))
        return store(c, f"{v}[{where}]", written_value(c, shape))


@rule("statement", 2, leaf=True)
def write_overlapping(c):
    if v := c.find("array"):
        pairs = [("[1:]", "[:-1]"), ("[:-1]", "[1:]"), ("[:]", "[::-1]")]
        if len(v.shape) == 2:
            pairs += [("[:, 1:]", "[:, :-1]"), ("[:]", "[0]"), ("[0]", "[-1]")]
            pairs += [("[:]", ".T")] * (v.shape[0] == v.shape[1])
        target, source = c.pick(*pairs)
        form = c.pick("{0}", "{0}", "np.sin({0})", "0.5 * {0} * {0}")
        return store(c, f"{v}{target}", form.format(f"{v}{source}"))


@rule("statement", 1.5, leaf=True)
def write_masked(c):
    if v := c.find("array"):
        if c.chance(0.4):
            return store(c, f"{v}[{c.mask(v.shape)}]", c.scalar())
        mask = c.module.name("mask")
        value = f"{c.array(v.shape)}[{mask}]"
        return [f"{mask} = {c.mask(v.shape)}", *store(c, f"{v}[{mask}]", value)]


@rule("statement", 1.5, leaf=True)
def write_scattered(c):
    if v := c.find("array"):
        count = c.pick(2, 3, 4)
        index, value = c.indices(count, v.shape[0]), written_value(c, (count, *v.shape[1:]))
        if c.chance(0.2):
            return [f"np.add.at({v}, {index}, {value})"]
        return store(c, f"{v}[{index}]", value)


@rule("statement", 0.7, leaf=True)
def write_with_out(c):
    if target := c.view(shape := c.shape()):
        if c.chance(0.4):
            return [f"np.sin({c.array(shape)}, out={target})"]
        name = c.pick("add", "multiply")
        return [f"np.{name}({c.array(shape)}, {c.operand(shape)}, out={target})"]


@rule("statement", 0.7, leaf=True)
def permute_into_itself(c):
    if v := c.find("array"):
        order = f"np.array({c.rng.sample(range(v.shape[0]), v.shape[0])})"
        source = c.pick(f"{v}", f"{v}", f"{v}[::-1]")
        if c.chance(0.2):
            return [f"np.add.at({v}, {order}, {source})"]
        return store(c, f"{v}[{order}]", source)
