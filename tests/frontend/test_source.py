"""Finding source. The oracle is Python: the tree that is found must compute what the code does."""

import ast
import doctest
import functools
import gc
import importlib.util
import linecache
import math
import sys
import textwrap
import warnings
import weakref
import zipfile
import zipimport

import gast
import pytest

from s2sad.frontend.source.definitions import SourceUnavailable, function_source


def source_of(function):
    return function_source(function.__code__, function.__globals__)


def rebuilt(function, **free_variables):
    """A new function, made from nothing but the tree that was found."""
    node = gast.gast_to_ast(source_of(function).node)
    namespace = {**function.__globals__, **free_variables}
    if isinstance(node, ast.Lambda):
        return eval(ast.unparse(node), namespace)
    node.decorator_list = []
    exec(ast.unparse(node), namespace)
    return namespace[node.name]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.py"


def load(path, text, encoding="utf-8"):
    path.write_bytes(textwrap.dedent(text).encode(encoding))
    spec = importlib.util.spec_from_file_location("model", path)
    module = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    return module


def test_lambdas_on_one_line(path):
    line = "fs = [lambda x: x + 1, lambda x: x + 1.0, lambda x: 7, lambda x: -x, lambda x: x + 1]"
    functions = load(path, line).fs
    assert [repr(rebuilt(f)(2)) for f in functions] == ["3", "3.0", "7", "-2", "3"]
    columns = [source_of(f).node.col_offset for f in functions]
    assert columns == [i for i in range(len(line)) if line.startswith("lambda", i)]


def test_lambdas_inside_one_another(path):
    outer = load(path, "f = lambda x, g=lambda x: x * 3: lambda x: x - 1").f
    assert rebuilt(outer)(0)(5) == 4
    assert rebuilt(outer(0))(5) == 4
    assert rebuilt(outer.__defaults__[0])(5) == 15


def test_redefined_function(path):
    module = load(path, "def f(x): return x + 1\nfirst = f\ndef f(x): return x + 2\n")
    assert (rebuilt(module.first)(0), rebuilt(module.f)(0)) == (1, 2)


def test_wrapper_is_not_mistaken_for_what_it_wraps():
    def tripled(f):
        @functools.wraps(f)
        def wrapper(x):
            return 3 * f(x)

        return wrapper

    @tripled
    def square(x):
        return x * x

    assert rebuilt(square, f=square.__wrapped__)(2) == 12
    assert rebuilt(square.__wrapped__)(2) == 4


TEXT = 'def f(x):\n    """Größe."""\n    é = 2 * \\\n        x  # déjà vu\n    return é\n'
FORMATS = {
    "crlf": (TEXT.replace("\n", "\r\n"), "utf-8"),
    "cr": (TEXT.replace("\n", "\r"), "utf-8"),
    "tabs": (TEXT.replace("    ", "\t"), "utf-8"),
    "bom": (TEXT, "utf-8-sig"),
    "latin-1": ("# coding: latin-1\n" + TEXT, "latin-1"),
    "separators": ("\f\n# \u2028 \x85\n" + TEXT.rstrip(), "utf-8"),
}


@pytest.mark.parametrize("name", FORMATS)
def test_file_formats(path, name):
    f = load(path, *FORMATS[name]).f
    source = source_of(f)
    place = source.location(source.node.body[-1].value, "f", None)
    assert rebuilt(f)(4) == 8
    assert place.text[place.column : place.end_column] == "é"
    assert place.line == max(line for _, _, line in f.__code__.co_lines())


def test_location_counts_characters_and_is_clipped_to_one_line(path):
    source = source_of(load(path, "def f(α):\n    ωω = α + g(α,\n  1)\n").f)
    caller = source.location(source.node, "g", None)
    place = source.location(source.node.body[0].value.right, "f", caller)
    assert place.text[place.column : place.end_column] == "g(α,"
    assert (place.file, place.line, place.function, place.caller) == (str(path), 2, "f", caller)


ORIGINAL = """\
import math
def f(a, b):
    g = lambda t: t + 0.0
    return 2.0 * math.sin(a) + g(b)
"""
EDITS = [
    ("2.0", "5.0"),
    ("2.0", "2  "),
    (" 0.0", "-0.0"),
    ("+ g", "- g"),
    ("sin", "cos"),
    ("sin(a)", "sin(b)"),
    ("(a, b)", "(b, a)"),
    ("(a, b)", "(a, *, b)"),
    ("g(b)", "g(b"),
]


@pytest.mark.parametrize(("old", "new"), EDITS)
def test_edited_function_is_refused(path, old, new):
    f = load(path, ORIGINAL).f
    path.write_text(ORIGINAL.replace(old, new))
    with pytest.raises(SourceUnavailable, match="has been edited"):
        source_of(f)


def test_function_that_only_moved_is_still_found(path):
    f = load(path, ORIGINAL).f
    path.write_text("def f(a, b):\n    return 0\n" + ORIGINAL)
    assert rebuilt(f)(1.0, 2.0) == 2 * math.sin(1.0) + 2


def test_reloaded_function_is_found_despite_stale_lines(path):
    load(path, ORIGINAL)
    linecache.getlines(str(path))
    f = load(path, ORIGINAL.replace("sin", "cos")).f
    assert rebuilt(f)(0.0, 1.0) == 3.0


def test_missing_source_is_explained(path):
    f = load(path, ORIGINAL).f
    path.unlink()
    for function in (f, eval("lambda x: x")):
        with pytest.raises(SourceUnavailable, match="no source"):
            source_of(function)


def test_coroutine_is_refused(path):
    with pytest.raises(SourceUnavailable, match="async"):
        source_of(load(path, "async def f(x): return x").f)


def test_notebook_cell_compiled_one_statement_at_a_time(monkeypatch):
    cell, name, namespace = "import math\ndef f(x):\n    return math.cos(x)\n", "<cell 1>", {}
    monkeypatch.setitem(linecache.cache, name, (len(cell), None, cell.splitlines(True), name))
    for statement in ast.parse(cell).body:
        exec(compile(ast.Module([statement], []), name, "exec"), namespace)
    assert rebuilt(namespace["f"])(0.0) == 1.0


def test_doctest():
    text = ">>> def f(x):\n...     return x + 1\n>>> rebuilt(f)(1)\n2\n"
    example = doctest.DocTestParser().get_doctest(text, {"rebuilt": rebuilt}, "page", None, 0)
    assert tuple(doctest.DocTestRunner(verbose=False).run(example)) == (0, 2)


def test_zip_archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "models.zip", "w") as archive:
        archive.writestr("zipped.py", TEXT.replace("\n", "\r\n"))
    spec = zipimport.zipimporter(str(tmp_path / "models.zip")).find_spec("zipped")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    assert rebuilt(module.f)(4) == 8


def test_asserts_rewritten_by_pytest():
    def guarded(x):
        assert x > 0 and math.isfinite(x), "positive"
        return 2 * x

    assert rebuilt(guarded)(2) == 4
    assert rebuilt(lambda x: x + 1)(1) == rebuilt(lambda x: x * 2)(1) == 2


@pytest.mark.parametrize(("old", "new"), [("x > 0", "x < 0"), ("2 * x", "3 * x")])
def test_edited_pytest_module_is_refused(path, monkeypatch, old, new):
    text = "def f(x):\n    assert x > 0\n    return 2 * x\n"
    path = path.with_name("test_edited_later.py")
    path.write_text(text)
    monkeypatch.syspath_prepend(path.parent)
    f = importlib.import_module(path.stem).f
    del sys.modules[path.stem]
    assert "@pytest_ar" in f.__code__.co_names
    path.write_text(text.replace(old, new))
    with pytest.raises(SourceUnavailable, match="has been edited"):
        source_of(f)


def test_long_sum(path):
    f = load(path, "def f(x):\n    return " + " + ".join(["x"] * 2000)).f
    assert sum(isinstance(node, gast.BinOp) for node in gast.walk(source_of(f).node)) == 1999


def test_private_names_are_mangled(path):
    text = """
        _Model__offset = 1
        __offset = 50
        class _Model:
            __gain = 2
            def f(self, __x):
                def __helper(): return self.__gain * __x
                class Inner:
                    def g(me): return me.__other
                Inner._Inner__other = 100
                return __helper() + __offset + Inner().g(), dict(__key=self.__class__)
    """
    model = load(path, text)._Model
    assert rebuilt(model.f)(model(), _Model__x=3) == model().f(3) == (107, {"__key": model})


def test_warnings_of_the_import_are_not_repeated(path):
    with pytest.warns(SyntaxWarning):
        f = load(path, "def f(x):\n    return x is 1\n").f
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert source_of(f).node.name == "f"


def test_source_lives_as_long_as_its_code(path):
    module = load(path, ORIGINAL)
    source = weakref.ref(source_of(module.f))
    assert source() is source_of(module.f)
    del module
    gc.collect()
    assert source() is None
