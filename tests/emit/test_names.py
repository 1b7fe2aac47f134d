"""The user's names and strings stay data in generated code, however they are spelled."""

import collections
import types

import numpy as np
import pytest

import s2sad
from tests.generated.interpreted import interpret_kernels
from tests.support.modules import imported

TEXTS = [
    *("ﬁ", "fi", "µ", "μ", "a b", "a_b", "class", "None", "__debug__", "_0", "1", "", "²"),
    *("{}", "{0}", "o[0]", "len", "'", '"""', "\\", "a\nb", "\0", "\ud800", "x) or print(1"),
]
TABLE = {text: k + 1.0 for k, text in enumerate(TEXTS)}
SPACE = types.SimpleNamespace(**TABLE)
WANTED = sum(np.sin(value) for value in TABLE.values())


def from_argument(a, table):
    return a * sum([np.sin(table[key]) for key in table])


def from_global(a):
    return a * sum([np.sin(TABLE[key]) for key in TABLE])


def from_attributes(a, space):
    return a * sum([np.sin(getattr(space, key)) for key in TABLE])


def from_global_attributes(a):
    return a * sum([np.sin(getattr(SPACE, key)) for key in TABLE])


def from_keywords(a, **table):
    return a * sum([np.sin(value) for value in table.values()])


@pytest.mark.parametrize(
    ("f", "args", "keywords"),
    [
        (from_argument, [TABLE], {}),
        (from_global, [], {}),
        (from_attributes, [SPACE], {}),
        (from_global_attributes, [], {}),
        (from_keywords, [], TABLE),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_keys(f, args, keywords):
    df = s2sad.grad(f, backend="numpy")
    assert df(2.0, *args, **keywords) == pytest.approx(WANTED)
    compile(df.source(backend="numba").encode(), "generated", "exec")


def test_gradient_by_keys():
    found = s2sad.grad(from_argument, 1, backend="numpy")(1.0, TABLE)
    assert found == pytest.approx({key: np.cos(value) for key, value in TABLE.items()})


def test_a_function_named_at_will():
    def f(a):
        return a * a

    for f.__name__ in TEXTS[::2]:
        assert s2sad.grad(f, backend="numpy")(2.0) == 4.0


def test_keywords_for_outside_code():
    def f(a):
        return a * collections.Counter(**TABLE).total()

    assert s2sad.grad(f, backend="numpy")(2.0) == pytest.approx(f(1.0))


def test_messages(capsys):
    def shout(a):
        for key in TABLE:
            print(ascii(key), f"{key!a}{a:.1f}")
        if a > 0:
            raise KeyError(*TABLE)
        return a

    with pytest.raises(KeyError) as wanted:
        shout(1.0)
    printed = capsys.readouterr().out
    with pytest.raises(KeyError) as found:
        s2sad.grad(shout, backend="numpy")(1.0)
    assert (found.value.args, capsys.readouterr().out) == (wanted.value.args, printed)


NAMES = [
    "_0, _1, _, größe, 数据, kernel, run, failure",
    "np, range, len, float, uint64, empty, math, sys",
    "site, shown, failed, dispatch, watcher, WATCHER, ValueError, type",
    "d_x, x, saved_x, x_len0, x_array, t1, result, grad_f",
]


@pytest.mark.parametrize("names", NAMES)
def test_parameters(names, tmp_path, monkeypatch):
    interpret_kernels(monkeypatch.setattr)
    a, b, *rest = names.split(", ")
    text = (
        f"from numpy import sin\ndef f({names}):\n    while {b} < 3:\n"
        f"        {a}, {b} = sin({a}), {b} + 1\n    return {a}[0] * ({' + '.join(rest)})\n"
    )
    args = np.array([0.5]), 2, *[1.0] * len(rest)
    with imported(text, tmp_path / "named.py") as module:
        for backend in ("numpy", "numba"):
            df = s2sad.grad(module.f, backend=backend)
            assert df(*args) == pytest.approx(len(rest) * np.cos(0.5))
            assert df(**dict(zip([a, b, *rest], args, strict=True))) == df(*args)
