"""What each command does. Each returns the text that it has to show."""

from __future__ import annotations

import argparse
import inspect
from collections.abc import Callable
from typing import Any

from s2sad.cli import arguments
from s2sad.cli.errors import CommandFailed, describe
from s2sad.cli.targets import find_functions
from s2sad.driver.cache.store import cache_dir, cache_info, clear_cache
from s2sad.errors import S2sadError
from s2sad.transforms.api import forward_derivative, grad
from s2sad.transforms.checks import check_grad
from s2sad.transforms.checks.comparison import CheckReport
from s2sad.transforms.derivative import Derivative


def dump(options: argparse.Namespace) -> str:
    examples = arguments.examples_of_types(options.args or "")
    pieces = []
    for function in find_functions(options.target):
        if examples:
            arguments.require_fit(_primal(function), examples, "--args")
        try:
            derivative = _derivative(function, options.wrt, options.mode)
            if options.stage == "ssa":
                text = derivative.ir(*examples)
            elif options.stage == "ptx":
                text = derivative.ptx(*examples)
            elif options.stage == "saved":
                text = derivative.saved(*examples, backend=options.backend)
            else:
                text = derivative.source(*examples, backend=options.backend)
        except S2sadError as error:
            if examples:
                raise
            note = "parameters with no annotation were taken to be floats; --args gives their types"
            raise CommandFailed(f"{error}\n  note: {note}") from error
        except (TypeError, ValueError) as error:
            raise CommandFailed(describe(error, _file(function))) from error
        pieces.append(text.rstrip("\n") + "\n")
    return "\n\n".join(pieces)


def check(options: argparse.Namespace) -> str:
    functions = find_functions(options.target)
    return "".join(f"{_check(function, options.at, options.wrt)}\n" for function in functions)


def cache(options: argparse.Namespace) -> str:
    if options.action == "clear":
        return f"entries removed from {cache_dir()}: {clear_cache()}\n"
    info = cache_info()
    rows = [
        f"directory: {info.directory}",
        f"entries:   {info.entries}",
        f"size:      {info.size / 2**20:.1f} MiB of at most {info.size_limit / 2**20:.0f} MiB",
    ]
    if info.problem:
        rows.append(f"not in use, because {info.problem}: every process compiles afresh")
    return "\n".join(rows) + "\n"


def _check(function: Callable[..., Any], at: str, wrt: str | None) -> CheckReport:
    point = arguments.values(at)
    arguments.require_fit(_primal(function), point, "--at")
    argnums = _argnums(function, wrt)
    try:
        return check_grad(function, *point, argnums=argnums)
    except S2sadError:
        raise
    except Exception as error:  # the user's function may raise anything
        is_report = any(isinstance(argument, CheckReport) for argument in error.args)
        message = str(error) if is_report else describe(error, _file(function))
        raise CommandFailed(message) from error


def _derivative(function: Callable[..., Any], wrt: str | None, mode: str) -> Derivative:
    if mode == "forward":
        return forward_derivative(_primal(function), _argnums(function, wrt))
    if isinstance(function, Derivative) and wrt is None:
        return function
    return grad(_primal(function), argnums=_argnums(function, wrt))


def _argnums(function: Callable[..., Any], wrt: str | None) -> Any:
    if wrt is not None:
        return arguments.chosen_positions(wrt, _primal(function))
    return function.request.argnums if isinstance(function, Derivative) else 0


def _primal(function: Callable[..., Any]) -> Callable[..., Any]:
    return function.primal if isinstance(function, Derivative) else function


def _file(function: Callable[..., Any]) -> str | None:
    return getattr(inspect.getmodule(_primal(function)), "__file__", None)
