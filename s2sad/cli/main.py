"""The command line's grammar and its exit statuses."""

from __future__ import annotations

import argparse
import contextlib
import sys
from collections.abc import Callable, Sequence

from s2sad.cli import commands, output
from s2sad.cli.usage import UsageError
from s2sad.errors import S2sadError

_TARGET_HELP = (
    "path.py:function or package.module:function; a bare path.py means every derivative in it"
)
_WRT_HELP = "parameters to differentiate with respect to, such as x,y (default: the first)"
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
            output.save(text, options.output)
        else:
            output.show(text, is_code=options.run is commands.dump)
    except (UsageError, commands.CommandFailed, S2sadError) as error:
        print(f"s2sad: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
    return 0


def _with_values_attached(argv: Sequence[str]) -> list[str]:
    """argparse would take the values in `--at -1.0,2` for an option."""
    words = iter(argv)
    return [f"--at={next(words, '')}" if word == "--at" else word for word in words]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="s2sad",
        description="Source-to-source automatic differentiation for Python and NumPy.",
        epilog=_epilog(_DUMP_EXAMPLES + _CHECK_EXAMPLES),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add_command(
        run: Callable[[argparse.Namespace], str], summary: str, examples: str
    ) -> argparse.ArgumentParser:
        command = subparsers.add_parser(
            run.__name__,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=_epilog(examples),
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        command.set_defaults(run=run)
        return command

    dump = add_command(commands.dump, "print the source of a derivative", _DUMP_EXAMPLES)
    dump.add_argument("target", metavar="TARGET", help=_TARGET_HELP)
    dump.add_argument(
        "--args",
        metavar="TYPES",
        help='argument types, such as "float64[:, :], int" (default: annotations, else floats)',
    )
    dump.add_argument("--wrt", metavar="NAMES", help=_WRT_HELP)
    dump.add_argument(
        "--mode",
        choices=["reverse", "forward"],
        default="reverse",
        help="a gradient (the default), or a Jacobian-vector product",
    )
    dump.add_argument(
        "--stage",
        choices=["ssa", "source", "saved", "ptx"],
        default="source",
        help="the function's SSA, its derivative's source (the default), what that saves, "
        "or the PTX of its CUDA kernels",
    )
    dump.add_argument(
        "--backend",
        choices=["numpy", "numba", "cuda"],
        default="numpy",
        help="source to read (the default), or exactly what Numba compiles for a CPU or a GPU",
    )
    dump.add_argument("-o", "--output", metavar="FILE", help="write to FILE")

    check = add_command(
        commands.check, "compare a gradient with finite differences", _CHECK_EXAMPLES
    )
    check.add_argument("target", metavar="TARGET", help=_TARGET_HELP)
    check.add_argument(
        "--at",
        metavar="VALUES",
        required=True,
        help='the arguments, such as "[1.0, 2.0], 3"; lists of numbers become arrays',
    )
    check.add_argument("--wrt", metavar="NAMES", help=_WRT_HELP)

    cache = add_command(commands.cache, "show or empty the cache of compiled code", _CACHE_EXAMPLES)
    cache.add_argument("action", choices=["info", "clear"])
    return parser


def _epilog(examples: str) -> str:
    return f"examples:\n{examples}\n{_EXIT_STATUS}"
