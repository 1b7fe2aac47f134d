"""Loops over lazy iterators, whose bodies may write the arrays that those read."""

from .context import indent, rule
from .control import loop


@rule("statement", 1.5)
def for_zipped_generator(c):
    if not (source := c.view(shape := c.shape())):
        return None
    name, state, partner = c.module.name("states"), c.new("array", shape), c.new("scalar")
    step = c.pick("u *= 0.9", "u[0] += 0.3 * u[-1]", "u = np.sin(u)", "u = 0.5 * u + start")
    handed = c.pick("yield u", "yield u", "yield np.cos(u)")
    others = c.pick(c.array(c.shape(1)), "range(3)")
    if c.chance(0.3):
        others = f"({c.real()}, {c.real()})"
    elif c.chance(0.4):  # beside a tuple, a source that the data makes shorter is refused
        handed = f"if np.sum(u) > {c.threshold()}: {handed}"
    iterations = indent([f"for _ in range({c.pick(3, 'len(u)')}):", *indent([step, handed])])
    pairs = [(state, f"{name}({source})"), (partner, others)][:: c.pick(1, -1)]
    targets, sources = (", ".join(map(str, side)) for side in zip(*pairs, strict=True))
    definition = [f"def {name}(start):", "    u = start", *iterations]
    return [*definition, *loop(c, f"for {targets} in zip({sources}):", state, partner)]


@rule("statement", 1)
def for_itertools(c):
    first, second, source = c.new("scalar"), c.new("scalar"), c.array(c.shape(1))
    pairs = c.pick(
        f"itertools.pairwise({source})",
        f"itertools.pairwise(map(np.sin, {source}))",
        f"zip(itertools.accumulate({source}), {c.array(c.shape(1))})",
        f"itertools.zip_longest({source}, {c.array(c.shape(1))}, fillvalue=0.5)",
        f"enumerate(itertools.islice({source}, 1, None))",
    )
    return loop(c, f"for {first}, {second} in {pairs}:", first, second)
