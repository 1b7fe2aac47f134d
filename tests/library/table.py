"""Writes docs/functions.md from the registry: `python -m tests.library.table`."""

import collections
import inspect
import re
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from tests.library import reach
from tests.library.example import all_examples
from tests.library.names import public_name

PAGE = Path(__file__).resolve().parents[2] / "docs" / "functions.md"
VERSIONS = "Python {}.{} and NumPy {}.{}".format(*sys.version_info[:2], *np.__version__.split("."))

_ALL, _BOTH, _PLAIN, _REFUSED = "cuda, numba, numpy", "numba, numpy", "numpy", "refused"
_UFUNC_METHODS = "2 Methods of ufuncs"
_NAMESPACES = {"np": np, "np.linalg": np.linalg, "np.fft": np.fft, "ndarray": np.ndarray}
_INTRODUCTION = f"""\
# Supported functions

`python -m tests.library.table` writes this page from the compiler's registry, here with
{VERSIONS}.

| backends | meaning |
| --- | --- |
| {_ALL} | differentiated in both modes and, with [few exceptions](scipy.md), to any order, and compiled for the CPU and for a GPU, where linear algebra and Fourier transforms need CuPy |
| {_BOTH} | the same, but `backend="cuda"` refuses it, or some of its uses |
| {_PLAIN} | differentiated likewise, but `backend="auto"` falls back to NumPy source |
| {_REFUSED} | an `UnsupportedError` if it is given a differentiated value; a function is called as it is on constants, and the derivative may then not compile |

A function counts as compiled when one of its examples in `tests/library/` is. Some arguments
still need the NumPy backend, such as float16 ones, and a rarely used option may be
refused. [Adding a function](adding-a-function.md) takes a few lines.
"""  # noqa: E501


def _section(name: str) -> str:
    """The heading for `name`. Its number orders the page."""
    owner, _, last = name.rpartition(".")
    if owner == "np":
        return "1 NumPy ufuncs" if isinstance(getattr(np, last, None), np.ufunc) else "3 NumPy"
    if name.startswith("np.") and isinstance(getattr(np, owner[3:], None), np.ufunc):
        return _UFUNC_METHODS
    if owner == "ndarray":
        return "4 Methods and attributes of arrays"
    if name.startswith(("np.", "scipy.")):
        return f"5 {'.'.join(name.split('.')[:2])}"
    return "6 math" if owner == "math" else "7 Builtins and other modules"


def _public_names() -> dict[str, str]:
    """NumPy's functions, each with the name that the registry knows it by: `abs` is `absolute`."""
    found = {}
    for prefix, space in _NAMESPACES.items():
        for name in getattr(space, "__all__", None) or vars(space):
            value = vars(space).get(name)
            if name.startswith("_") or name == "test":
                continue
            if space is np.ndarray:
                found[f"{prefix}.{name}"] = f"{prefix}.{name}"
            elif callable(value) and not inspect.isclass(value):
                found[f"{prefix}.{name}"] = public_name(value)
    return found


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _by_methods(names: list[str]) -> list[str]:
    """One cell for all the ufuncs that have the same methods."""
    methods, owners = collections.defaultdict(list), collections.defaultdict(list)
    for name in names:
        ufunc, _, method = name.rpartition(".")
        methods[ufunc].append(method)
    for ufunc, own in methods.items():
        owners[_listed(own)].append(ufunc)
    return [f"{own} of {_listed(ufuncs)}" for own, ufuncs in owners.items()]


def page(reached: dict[str, set[str]]) -> str:
    """`reached` has what each example reaches."""
    supported, examples = reach.entries(), all_examples()
    best = dict.fromkeys(supported, _PLAIN) | dict.fromkeys(reach.with_tests_of_their_own(), _BOTH)
    for label, fits in ((_BOTH, lambda each, _: each.compiled), (_ALL, reach.runs_on_cuda)):
        for name, own in reached.items():
            best |= dict.fromkeys(own & supported if fits(examples[name], own) else (), label)
    sections: dict[str, dict[str, list[str]]] = {}
    for name, entry in sorted((_public_names() | {name: name for name in supported}).items()):
        backends = best.get(entry, _REFUSED)
        sections.setdefault(_section(name), {}).setdefault(backends, []).append(name)
    parts = [_INTRODUCTION]
    for heading, rows in sorted(sections.items()):
        lines = [f"## {heading[2:]}", "", "| backends | functions |", "| --- | --- |"]
        for backends, names in sorted(rows.items()):
            cells = _by_methods(names) if heading == _UFUNC_METHODS else [_listed(names)]
            lines += [f"| {backends} | {cell} |" for cell in cells]
        parts.append("\n".join(lines) + "\n")
    return "\n".join(parts)


def backends_listed(text: str) -> dict[str, str]:
    rows = re.findall(r"^\| ([a-z, ]+) \| (`.*`) \|$", text, re.MULTILINE)
    plain = [(backends, names) for backends, names in rows if " of " not in names]
    return {name: backends for backends, names in plain for name in names.split(", ")}


def main() -> None:
    reached = {}
    for name, example in all_examples().items():
        try:
            reached[name] = reach.reached_by(example)
        except Exception as error:
            raise SystemExit(f"the example {name} fails: {error!r}") from error
    PAGE.write_text(page(reached), encoding="utf-8")


if __name__ == "__main__":
    main()
