"""Printing trees. The oracle is Python's parser: what is printed must read back the same."""

import ast
import inspect
import math
import random

import gast
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from s2sad.emit.unparse import print_source, quote, unparse, verbatim
from s2sad.errors import Location
from s2sad.gast_conversion import ast_to_gast

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)
awkward_text = st.text(st.sampled_from("\"'\\{}\n\r\t\f\0#N:! a\u2028\ud800é"), max_size=8)
LOAD = ast.Load()


def printed(tree):
    return unparse(ast_to_gast(tree))


def comment(text, gap=False):
    return quote(Location("model.py", 1, 0, 1, text, "f"), gap)


def instances(base):
    return st.sampled_from([kind() for kind in base.__subclasses__() if kind.__module__ == "ast"])


def compound(inner):
    optional = st.none() | inner
    items = st.lists(inner | st.builds(ast.Starred, inner, st.just(LOAD)), max_size=2)
    index = inner | st.builds(ast.Slice, optional, optional, optional)
    indexes = st.lists(index, max_size=2).map(lambda parts: ast.Tuple(parts, LOAD))
    target = ast.Name("i", ast.Store())
    no_parameters = ast.arguments([], [], None, [], [], None, [])
    return st.one_of(
        st.builds(ast.BinOp, inner, instances(ast.operator), inner),
        st.builds(ast.BinOp, inner, st.sampled_from([ast.Pow(), ast.Sub(), ast.Mult()]), inner),
        st.builds(ast.UnaryOp, instances(ast.unaryop), inner),
        st.builds(lambda op, a, b: ast.BoolOp(op, [a, b]), instances(ast.boolop), inner, inner),
        st.builds(lambda a, op, b: ast.Compare(a, [op], [b]), inner, instances(ast.cmpop), inner),
        st.builds(ast.IfExp, inner, inner, inner),
        st.builds(lambda body: ast.Lambda(no_parameters, body), inner),
        st.builds(lambda value: ast.NamedExpr(target, value), inner),
        st.builds(lambda value: ast.Attribute(value, "real", LOAD), inner),
        st.builds(lambda f, args, k: ast.Call(f, args, [ast.keyword("k", k)]), inner, items, inner),
        st.builds(lambda value, at: ast.Subscript(value, at, LOAD), inner, index | indexes),
        st.builds(lambda parts: ast.Tuple(parts, LOAD), items),
        st.builds(lambda key, value: ast.Dict([key], [value]), optional, inner),
        st.builds(
            lambda a, b, c: ast.ListComp(a, [ast.comprehension(target, b, [c], 0)]),
            *[inner] * 3,
        ),
    )


leaves = st.one_of(
    st.just(ast.Name("x", LOAD)),
    st.sampled_from([1, 2.5, 1e-30, 2j, None, True, ..., b"'"]).map(ast.Constant),
    awkward_text.map(ast.Constant),
)


@quick
@given(st.recursive(leaves, compound, max_leaves=10))
def test_expressions_read_back_the_same(tree):
    assert ast.dump(ast.parse(printed(tree), mode="eval").body) == ast.dump(tree)


@pytest.mark.parametrize("module", [ast, inspect, np.lib._function_base_impl])
def test_real_modules_read_back_the_same(module):
    tree = ast.parse(inspect.getsource(module))
    # Docstrings are re-indented, and an f-string may become a call; both have their own tests.
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value = ast.Constant("text")
        elif isinstance(node, ast.JoinedStr):
            node.values = []
    assert ast.dump(ast.parse(printed(tree))) == ast.dump(tree)


@pytest.mark.parametrize(
    "text",
    [
        "a + b + c - (d + e) * f / (g * h)",
        "-a ** -b ** c + (-a) ** (b * c) + (a ** b) ** c",
        "not a < b and (c or d)",
        "x[1:, :-1] + x[::2,] + x[()] + x[i, ..., None]",
        "a, b = b, a",
        "(a,) = b",
        "sum(a for a, b in c)",
        "f\"{a!r:>{width}} {{}} {b['k']}\\n\"",
        "for i, x in y:\n    return i, x",
        "if a:\n    b\nelif c:\n    d\nelse:\n    e",
        '@njit(cache=True)\ndef f(a, /, b=1, *c, d="x", **e) -> int:\n    """Text."""',
    ],
)
def test_tidy_source_is_left_as_it_is(text):
    assert unparse(gast.parse(text).body[0]) == text


@pytest.mark.parametrize("value", [-2, -2.0, -0.0, math.inf, -math.inf, math.nan, -2j, 1 + 2j])
def test_constants_with_no_literal(value):
    constant = ast.Constant(value)
    for tree, expected in [
        (constant, value),
        (ast.BinOp(constant, ast.Pow(), ast.Constant(2)), value**2),
        (ast.BinOp(ast.Constant(2), ast.Pow(), constant), 2**value),
        (ast.Attribute(constant, "imag", LOAD), value.imag),
        (ast.Constant((value,)), (value,)),
    ]:
        assert repr(eval(printed(tree), {"np": np})) == repr(expected)


class Echo:
    def __format__(self, spec):
        return f"<{spec}>"


def f_strings(values, specs):
    field = st.builds(ast.FormattedValue, values, st.just(-1), specs)
    converted = st.builds(ast.FormattedValue, leaves, st.sampled_from(b"rsa"), st.none())
    parts = field | converted | awkward_text.map(ast.Constant)
    return st.lists(parts, max_size=3).map(ast.JoinedStr)


echo = st.just(ast.Name("x", LOAD))
flat_f_strings = f_strings(echo, st.none())


@quick
@given(f_strings(echo, f_strings(echo, flat_f_strings)) | f_strings(flat_f_strings, st.none()))
def test_f_strings_keep_their_value(tree):
    code = compile(ast.fix_missing_locations(ast.Expression(tree)), "<tree>", "eval")
    namespace = {"x": Echo()}
    assert eval(printed(tree), namespace) == eval(code, namespace)


@quick
@given(awkward_text)
def test_docstrings_and_comments_stay_text(text):
    module = gast.parse("def f(): pass")
    docstring = gast.Expr(gast.Constant(text, None))
    module.body[0].body = [docstring, comment(text + "\nraise SystemExit")]
    module.body[:0] = [comment(text), docstring]
    outer, function = ast.parse(unparse(module).encode()).body
    (inner,) = function.body
    assert outer.value.value == text
    assert inner.value.value.replace("\n    ", "\n") == text


def test_comment_cannot_declare_an_encoding():
    module = gast.parse("x = 'é'")
    module.body.insert(0, comment("encoding=latin-1"))
    assert ast.parse(unparse(module).encode()).body[0].value.value == "é"


def test_block_of_comments_gets_pass():
    branch = gast.parse("if a: b\nelse: c").body[0]
    branch.body, branch.orelse = [], [comment("nothing")]
    assert ast.dump(ast.parse(unparse(branch))) == ast.dump(ast.parse("if a: pass\nelse: pass"))


def test_commented_elif_chain_stays_flat():
    text = "if x == 0: y = 0\n" + "".join(f"elif x == {i}: y = {i}\n" for i in range(1, 150))
    module = ast_to_gast(ast.parse(text))
    for node in list(gast.walk(module)):
        if isinstance(node, gast.If) and node.orelse:
            node.orelse.insert(0, comment("the next case"))
    namespace = {"x": 149}
    exec(unparse(module), namespace)
    assert namespace["y"] == 149


def test_vertical_spacing():
    module = gast.parse("import a\ndef f():\n    b\n    c\nd")
    body = module.body[1].body
    body[:] = [comment("one", True), body[0], comment("", True), comment("two", True), body[1]]
    module.body.insert(1, verbatim("\ndef g():  return  1\n"))
    function = "def f():\n    # one\n    b\n\n    # two\n    c"
    assert unparse(module).split("\n\n\n") == ["import a", "def g():  return  1", function, "d\n"]


SHAPES = [
    *("({} + {})", "({} * {})", "({} if {} else {})", "({} and {} <= {})", "(-{})", "(not {})"),
    *("f({}, k={})", "({},)", "[{}, {}, {}]", "{{'a, b': {}}}", "x[1:, {}]", "x[{}]", "g({}).T"),
]
LEAVES = [
    *("x", "a_name_of_some_length", "a_rather_longer_name_than_that", "f()", "1e-30"),
    *(
        repr("\"it's (\\\n\x00 é, " * 9),
        repr(b"\x80'" * 50),
        "f'" + "{x!r:>8} = {d[1, 2]} " * 9 + "'",
    ),
    "f'}} {x + 1} {{'",
]


def random_expression(rng, depth):
    parts = (random_expression(rng, depth - 1) for _ in range(3))
    return rng.choice(SHAPES).format(*parts) if depth and rng.random() < 0.8 else rng.choice(LEAVES)


@pytest.mark.parametrize("statement", ["a, b = {}", "y[0] += {}", "return {}", "if {}: pass", "{}"])
def test_wrapping_shortens_lines_and_changes_no_meaning(statement):
    rng, widths = random.Random(0), []
    for _ in range(40):
        tree = ast.parse(statement.format(f"f({random_expression(rng, 3)})"[len(statement) > 2 :]))
        text = print_source(ast_to_gast(tree), for_reading=True).text
        assert ast.dump(ast.parse(text)) == ast.dump(tree), text
        widths += map(len, text.splitlines())
        assert max(widths) <= 100, text
    assert max(widths) > 90


def test_long_signature_is_wrapped():
    parameters = [f"parameter_{i}={i}" for i in range(9)]
    tree = ast.parse(f"def f({', '.join(parameters)}, *, last): pass")
    text = printed(tree)
    assert [line.strip(" ,") for line in text.splitlines()[1:-2]] == [*parameters, "*", "last"]
    assert ast.dump(ast.parse(text)) == ast.dump(tree)


def test_long_sum():
    text = " + ".join(["x"] * 2000)
    assert printed(ast.parse(text, mode="eval").body) == text
