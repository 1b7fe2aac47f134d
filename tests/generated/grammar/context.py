"""What a rule can see and ask for while it writes its piece of a program.

A rule returns source text (a list of lines, for a statement), or None where it does not apply.

    scalar     a Python or NumPy number, perhaps an int
    real       a scalar that is never an int, so that arrays made of it have one dtype
    integer    a small int
    condition  something to branch on
    view       an array that may be written, and usually shares memory with a variable
    fresh      an array that shares memory with nothing
"""

import collections
import dataclasses
import itertools

import numpy as np

Rule = collections.namedtuple("Rule", "name write weight leaf compiles")
RULES = collections.defaultdict(list)
EXPRESSION_DEPTH = 2


def rule(sort, weight=1.0, leaf=False, compiles=True):
    """Only leaves are tried at the bottom of an expression or of a nest of blocks.

    A rule that needs the interpreter says `compiles=False`, and serves only the NumPy backend.
    """

    def register(write):
        RULES[sort].append(Rule(write.__name__, write, weight, leaf, compiles))
        return write

    return register


def rules_that_do_not_compile():
    return {r.name for rules in RULES.values() for r in rules if not r.compiles}


def indent(lines):
    return ["    " + line for line in lines]


@dataclasses.dataclass(frozen=True)
class Variable:
    name: str
    sort: str
    shape: tuple = ()
    fixed: bool = False  # loop counters and captured names must not be rebound
    below: int | None = None  # an integer known to lie in range(below)
    callee: object = None

    def __str__(self):
        return self.name


class Module:
    """What the functions of one program share."""

    def __init__(self, rng, factors):
        """`factors` scales the weights of the rules that it names."""
        self.rng, self.constants, self.definitions, self.helpers = rng, [], [], []
        self.helpers_left = rng.choice([0, 1, 2, 3])
        self.outside_left = rng.choice([0, 0, 0, 1, 2, 3])  # each such call costs a lowering
        self.used = set()
        self._numbers = itertools.count(1)
        # Uneven weights make each program dwell on a few constructs, which then interact.
        self.weights = {
            r.name: factors.get(r.name, 1) * r.weight * rng.choice([0.2, 1, 1, 3])
            for sort in sorted(RULES)
            for r in RULES[sort]
        }

    def calls_outside(self):
        return not self.used.isdisjoint(rules_that_do_not_compile())

    def name(self, stem):
        return f"{stem}{next(self._numbers)}"

    def literal(self, shape):
        """Six decimals, so that no two entries tie."""
        values = [self.rng.choice([-1, 1]) * self.rng.uniform(0.2, 1.5) for _ in np.ndindex(shape)]
        return f"np.array({np.reshape(values, shape).round(6).tolist()})"

    def constant(self, stem, text):
        name = self.name(stem)
        self.constants.append(f"{name} = {text}")
        return name


@dataclasses.dataclass
class Context:
    module: Module
    variables: list
    result: object  # writes what this function returns, given a context
    depth: int = EXPRESSION_DEPTH
    nesting: int = 3
    in_loop: bool = False

    @property
    def rng(self):
        return self.module.rng

    def pick(self, *options):
        return self.rng.choice(options)

    def chance(self, probability):
        return self.rng.random() < probability

    def make(self, sort, *args):
        """Apply a rule for `sort`, trying them in a weighted random order."""
        if sort == "statement":
            inner, bottom = self, self.nesting <= 0
        else:
            inner, bottom = dataclasses.replace(self, depth=self.depth - 1), self.depth <= 0
        weights = self.module.weights
        rules = [r for r in RULES[sort] if weights[r.name] and (r.leaf or not bottom)]
        for r in sorted(rules, key=lambda r: self.rng.expovariate(weights[r.name])):
            if not r.compiles and self.module.outside_left <= 0:
                continue
            if (text := r.write(inner, *args)) is not None:
                self.module.used.add(r.name)
                self.module.outside_left -= not r.compiles
                return text
        return None

    def scalar(self):
        return self.make("scalar") or self.coefficient()

    def real(self):
        return self.make("real") or self.coefficient()

    def integer(self):
        return self.make("integer") or "2"

    def condition(self):
        return self.make("condition") or f"({self.scalar()} > {self.threshold()})"

    def view(self, shape):
        return self.make("view", shape)

    def fresh(self, shape):
        return self.make("fresh", shape) or self.module.literal(shape)

    def array(self, shape):
        return (self.chance(0.65) and self.view(shape)) or self.fresh(shape)

    def operand(self, shape):
        """Something that broadcasts to `shape`."""
        if self.chance(0.3):
            return self.scalar()
        if len(shape) == 2 and self.chance(0.5):
            row, column = shape[1:], shape[:1]
            return self.array(row) if self.chance(0.5) else f"{self.array(column)}[:, None]"
        return self.array((1,) if self.chance(0.05) else shape)

    def coefficient(self):
        return f"({self.pick(1, 1, -1) * self.rng.randint(20, 95) / 100})"

    def threshold(self):
        """Unlike any coefficient, so that rounding never decides a comparison."""
        return f"({self.rng.randint(-500, 600) / 1000 + 0.000137:.6f})"

    def index(self, length):
        """An integer that is valid for an axis of `length`."""
        known = self.find("integer", lambda v: v.below is not None and v.below <= length)
        if known and self.chance(0.7):
            return self.pick(f"{known}", f"{known}", f"({known} - 1)", f"(-1 - {known})")
        if self.chance(0.3):
            return f"({self.integer()} % {length})"
        return str(self.rng.randrange(-length, length))

    def indices(self, count, length):
        """An index array, often with repeats."""
        text = f"np.array({[self.rng.randrange(-1, length) for _ in range(count)]})"
        if self.chance(0.25):
            return f"(({text} + {self.integer()}) % {length})"
        return self.module.constant("INDEX", text) if self.chance(0.5) else text

    def mask(self, shape):
        test = f"({self.array(shape)} {self.pick('<', '>', '>=')} {self.threshold()})"
        if self.chance(0.2):
            return f"({test} {self.pick('&', '|')} ~({self.array(shape)} > {self.threshold()}))"
        return test

    def shape(self, rank=None):
        """A shape that the arrays in scope, or parts of them, can supply."""
        rank = rank or self.pick(1, 1, 2)
        like = self.find("array", lambda v: len(v.shape) == rank) or self.find("array")
        if like is None or len(like.shape) < rank:
            return (3,) if rank == 1 else (2, 3)
        if len(like.shape) > rank:
            return (self.pick(*like.shape),)
        if self.chance(0.7):
            return like.shape
        return tuple(max(2, n - self.pick(0, 1, 2)) for n in reversed(like.shape))

    def find(self, sort, fits=lambda v: True):
        """A variable in scope, more often a recent one, so that data flows in long chains."""
        found = [v for v in self.variables if v.sort == sort and fits(v)]
        if not found:
            return None
        return self.rng.choices(found, weights=range(2, len(found) + 2))[0]

    def new(self, sort, shape=(), **facts):
        stem = {"scalar": "t", "integer": "k", "array": "a" if len(shape) == 1 else "g"}
        return Variable(self.module.name(stem.get(sort, sort)), sort, shape, **facts)

    def define(self, sort, shape=(), **facts):
        self.variables.append(self.new(sort, shape, **facts))
        return self.variables[-1]

    def statements(self, count):
        return [line for _ in range(count) for line in self.make("statement") or ["pass"]]

    def inside(self, *variables, loop=False):
        """The context of a nested block. What the block defines is not used after it."""
        return dataclasses.replace(
            self,
            variables=[*self.variables, *variables],
            nesting=self.nesting - 1,
            in_loop=self.in_loop or loop,
        )

    def block(self, *variables, loop=False):
        count = self.pick(1, 2, 2, 3) if loop else self.pick(1, 1, 2)
        return indent(self.inside(*variables, loop=loop).statements(count))
