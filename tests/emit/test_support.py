"""The runtime's files are indexed without being parsed, so the parser has to agree."""

import ast
from pathlib import Path

import pytest

from s2sad import runtime
from s2sad.emit import support


@pytest.mark.parametrize("backend", support._FILES)
def test_every_definition_and_import_is_found(backend):
    wanted = set()
    for file in support._FILES[backend].split():
        text = (Path(runtime.__file__).parent / f"{file}.py").read_text(encoding="utf-8")
        for node in ast.parse(text).body:
            targets = (inner for x in getattr(node, "targets", ()) for inner in ast.walk(x))
            wanted.update(target.id for target in targets if isinstance(target, ast.Name))
            wanted.update([node.name] if hasattr(node, "name") else [])
            if not str(getattr(node, "module", "")).startswith(("s2sad", "typing")):
                aliases = getattr(node, "names", ())
                wanted.update((each.asname or each.name).partition(".")[0] for each in aliases)
    found = support.helpers(backend)
    assert wanted <= found.keys()
    for helper in found.values():
        assert len(ast.parse(helper.source).body) == 1


@pytest.mark.parametrize("backend", ["numpy", "numba"])
def test_an_imported_helper_sees_what_its_copy_would(backend):
    for name, helper in support.imported(backend, support.helpers(backend)).items():
        scope = getattr(getattr(helper, "py_func", helper), "__globals__", {})
        if not support.helpers(backend)[name].is_import:
            needed = support.imported(backend, support.helpers(backend)[name].needs & scope.keys())
            assert [need for need, found in needed.items() if scope[need] is not found] == []
