"""The command line's grammar, its output and its exit statuses."""

from __future__ import annotations

import argparse
import contextlib
import io
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from s2sad.cli import commands
from s2sad.cli.errors import CommandFailed, UsageError
from s2sad.errors import S2sadError
from s2sad.transforms.display import for_stdout

_TARGET_HELP = (
    "path.py:function or package.module:function; a bare path.py means every derivative in it"
)
_WRT_HELP = "parameters to differentiate with respect to, such as x,y (default: the first)"
_ARGS_HELP = 'argument types, such as "float64[:, :], int" (default: annotations, else floats)'
_MODE_HELP = "a gradient (the default), or a Jacobian-vector product"
_STAGE_HELP = (
    "the function's SSA, its derivative's source (the default), what that saves, "
    "or the PTX of its CUDA kernels"
)
_BACKEND_HELP = "source to read (the default), or exactly what Numba compiles for a CPU or a GPU"
_AT_HELP = 'the arguments, such as "[1.0, 2.0], 3"; lists of numbers become arrays'
_DUMP_EXAMPLES = """\
  s2sad dump model.py:loss --args "float64[:], float64[:, :], int"
  s2sad dump model.py:loss --wrt weights,bias -o gradient.py
  s2sad dump model.py:loss --stage ssa
"""
_CHECK_EXAMPLES = """\
  s2sad check model.py:loss --at "[1.0, 2.0], 3"
  s2sad check model.py:energy --at "0.5, 2.0" --wrt x,k
"""
_CACHE_EXAMPLES = """\
  s2sad cache info
  S2SAD_CACHE_DIR=.cache s2sad cache clear
"""
_EXIT_STATUS = "exit status: 0; 1 for a refusal or a failed check; 2 for wrong usage"


def main(argv: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(_with_values_attached(sys.argv[1:] if argv is None else argv))
    try:
        # What the user's module prints must not end up in generated source.
        with contextlib.redirect_stdout(sys.stderr):
            text = options.run(options)
        if getattr(options, "output", None):
            _save(text, options.output)
        else:
            _show(text, is_code=options.run is commands.dump)
    except (UsageError, CommandFailed, S2sadError) as error:
        print(f"s2sad: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
    return 0


def _save(text: str, file: str) -> None:
    try:
        Path(file).write_text(text, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {file}: {error.strerror}") from error


def _show(text: str, *, is_code: bool) -> None:
    if is_code and isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        # Redirected source must be UTF-8, as Python will read it, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        print(for_stdout(text) if is_code else text, end="", flush=True)
    except BrokenPipeError:
        # `head` has seen enough. Without this, Python complains again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _with_values_attached(argv: Sequence[str]) -> list[str]:
    """argparse would take the values in `--at -1.0,2` for an option."""
    words = iter(argv)
    return [f"--at={next(words, '')}" if word == "--at" else word for word in words]


def _help(description: str, examples: str) -> dict[str, Any]:
    epilog, raw = f"examples:\n{examples}\n{_EXIT_STATUS}", argparse.RawDescriptionHelpFormatter
    return {"description": description, "epilog": epilog, "formatter_class": raw}


def _parser() -> argparse.ArgumentParser:
    about = "Source-to-source automatic differentiation for Python and NumPy."
    parser = argparse.ArgumentParser("s2sad", **_help(about, _DUMP_EXAMPLES + _CHECK_EXAMPLES))
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(run: Callable[..., str], summary: str, examples: str) -> Callable[..., Any]:
        """Gives the function that adds an argument to it."""
        texts = _help(f"{summary.capitalize()}.", examples)
        own = subparsers.add_parser(run.__name__, help=summary, **texts)
        own.set_defaults(run=run)
        return own.add_argument

    add = command(commands.dump, "print the source of a derivative", _DUMP_EXAMPLES)
    add("target", metavar="TARGET", help=_TARGET_HELP)
    add("--args", metavar="TYPES", help=_ARGS_HELP)
    add("--wrt", metavar="NAMES", help=_WRT_HELP)
    add("--mode", choices=["reverse", "forward"], default="reverse", help=_MODE_HELP)
    add("--stage", choices=["ssa", "source", "saved", "ptx"], default="source", help=_STAGE_HELP)
    add("--backend", choices=["numpy", "numba", "cuda"], default="numpy", help=_BACKEND_HELP)
    add("-o", "--output", metavar="FILE", help="write to FILE")

    add = command(commands.check, "compare a gradient with finite differences", _CHECK_EXAMPLES)
    add("target", metavar="TARGET", help=_TARGET_HELP)
    add("--at", metavar="VALUES", required=True, help=_AT_HELP)
    add("--wrt", metavar="NAMES", help=_WRT_HELP)

    add = command(commands.cache, "show or empty the cache of compiled code", _CACHE_EXAMPLES)
    add("action", choices=["info", "clear"])
    return parser
