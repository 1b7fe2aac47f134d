"""Passes ask a primitive what it is, or match the object. None of them tests its name."""

import ast
import re
from pathlib import Path

import pytest

import s2sad
import s2sad.driver.pipeline
from s2sad.ir.primitive import PRIMITIVES

PACKAGE = Path(s2sad.__file__).parent
# These emit by name the primitives that are defined above them, and so cannot be imported.
BELOW_PRIMITIVES = ("ir/", "primitives/")


def is_name(node):
    return isinstance(node, ast.Attribute) and node.attr == "name"


def is_name_of_operation(node):
    return is_name(node) and re.search(r"(^|[._])(op|prim)$", ast.unparse(node.value))


def spells_a_primitive(node):
    return any(isinstance(n, ast.Constant) and n.value in PRIMITIVES for n in ast.walk(node))


def goes_by_name(node, may_emit_by_name):
    match node:
        case ast.Compare(left, _, others):
            sides = [left, *others]
            is_spelled = any(map(is_name, sides)) and spells_a_primitive(node)
            return is_spelled or any(map(is_name_of_operation, sides))
        case ast.Match(subject) | ast.Subscript(_, subject):
            return is_name_of_operation(subject)
        case ast.Call(ast.Attribute(owner, "startswith" | "endswith")):
            return is_name_of_operation(owner)
        case ast.Call(ast.Attribute(_, "get"), [key, *_]):
            return is_name_of_operation(key)
        case ast.Call(ast.Attribute(_, "apply"), [first, *_]):
            return not may_emit_by_name and spells_a_primitive(first)
    return False


def lines_that_go_by_name(source, may_emit_by_name=False):
    nodes = ast.walk(ast.parse(source))
    return [node.lineno for node in nodes if goes_by_name(node, may_emit_by_name)]


@pytest.mark.parametrize(
    "source",
    [
        "user.name == 'copy'",
        "op.name in TABLE",
        "value.op.name.startswith('list_')",
        "TABLE[op.prim.name]",
        "TABLE.get(op.name)",
        "b.apply('where', c, p, q)",
        "match op.name:\n case 'load': pass",
    ],
)
def test_the_scan_finds_each_form(source):
    assert lines_that_go_by_name(source) == [1]


def test_no_pass_goes_by_name():
    files = {path.relative_to(PACKAGE).as_posix(): path for path in PACKAGE.rglob("*.py")}
    found = [
        f"{name}:{line}"
        for name, path in files.items()
        for line in lines_that_go_by_name(
            path.read_text("utf-8"), name.startswith(BELOW_PRIMITIVES)
        )
    ]
    assert not found
