"""Shrink a failing program by deleting statements and unwrapping blocks and expressions."""

import ast
import builtins
import itertools

from .vetting import vet

BLOCKS = ("body", "orelse")


def reduce(source, still_fails, attempts=300):
    """A smaller program that is still fit to test, after at most `attempts` calls."""
    seen = {source}
    while True:
        before = source
        for edits in (statement_edits, expression_edits):
            position = 0
            while attempts > 0:
                tree = ast.parse(source)
                edit = next(itertools.islice(edits(tree), position, None), None)
                if edit is None:
                    break
                edit()
                candidate = ast.unparse(without_unused(tree)) + "\n"
                if candidate not in seen and is_fit(candidate):
                    attempts -= 1
                    if still_fails(candidate):
                        source = candidate
                        position -= 1  # the next edit has moved into this place
                seen.add(candidate)
                position += 1
        if source == before:
            return source


def is_fit(source):
    try:
        vet(source)
    except Exception:  # most edits leave a name undefined, a shape wrong or a loop endless
        return False
    return not unbound_names(ast.parse(source))


def unbound_names(tree):
    """On a path that never runs, these would pass vetting yet might change the failure."""
    read, bound = set(), set(dir(builtins))
    for node in ast.walk(tree):
        match node:
            case ast.Name(id=name, ctx=ast.Load()):
                read.add(name)
            case ast.Name(id=name) | ast.arg(arg=name) | ast.FunctionDef(name=name):
                bound.add(name)
            case ast.alias():
                bound.add(node.asname or node.name)
    return read - bound


def nodes(tree):
    """Outer before inner, so that large pieces go first."""
    for definition in reversed(tree.body):
        if isinstance(definition, ast.FunctionDef) and not definition.name.endswith("points"):
            yield from ast.walk(definition)


def statement_edits(tree):
    def splice(block, i, replacement):
        block[i : i + 1] = replacement
        if not block:
            block.append(ast.Pass())

    for node in nodes(tree):
        for block in (getattr(node, name, None) for name in BLOCKS):
            # Last first: a definition can go only after its uses.
            for i in reversed(range(len(block))) if isinstance(block, list) else ():
                inner = [getattr(block[i], name, None) for name in BLOCKS]
                for replacement in [[], *filter(None, inner)]:
                    yield lambda b=block, i=i, r=replacement: splice(b, i, r)


def expression_edits(tree):
    """Replace an expression with one of its operands."""
    for node in nodes(tree):
        for field, value in ast.iter_fields(node):
            for i, child in enumerate(value if isinstance(value, list) else [value]):
                for operand in operands(child):
                    if isinstance(value, list):
                        yield lambda v=value, i=i, new=operand: v.__setitem__(i, new)
                    else:
                        yield lambda n=node, f=field, new=operand: setattr(n, f, new)


def operands(node):
    match node:
        case ast.BinOp():
            return [node.left, node.right]
        case ast.IfExp():
            return [node.body, node.orelse]
        case ast.BoolOp():
            return node.values
        case ast.Call():
            return node.args[:2]
    return []


def without_unused(tree):
    """Drop the helpers and tables that `f` no longer reaches, and every idle `else`."""

    def name_of(node):
        return node.targets[0].id if isinstance(node, ast.Assign) else getattr(node, "name", None)

    wanted, count = {None, "f", "points", "exact_points", "ARGNUMS", "DERIVATIVE", "THREADS"}, 0
    while count != len(wanted):
        count = len(wanted)
        kept = [node for node in tree.body if name_of(node) in wanted]
        wanted |= {n.id for node in kept for n in ast.walk(node) if isinstance(n, ast.Name)}
    tree.body = kept
    for node in ast.walk(tree):
        if isinstance(node, ast.If | ast.For | ast.While):
            node.orelse = [line for line in node.orelse if not isinstance(line, ast.Pass)]
    return tree
