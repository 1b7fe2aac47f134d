"""Names for outlined functions, their parameters and their results, in the user's words."""

from __future__ import annotations

import re
from collections.abc import Sequence

from s2sad.errors import Location
from s2sad.ir.call_sites import CallSite
from s2sad.ir.nodes import Function, Value
from s2sad.primitives import extents

_VARIABLE = re.compile(r"\b[A-Za-z_]\w*\b(?![.(])")


def function_name(definition: Location) -> str:
    """`Planet.velocity` gives `planet_velocity`."""
    parts = definition.function.rpartition("<locals>.")[2].split(".")[-2:]
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", parts[0]).lower() if parts[1:] else ""
    return "_".join(filter(None, (words.strip("_"), parts[-1].strip("_")))) or "helper"


def common_name(variables: Sequence[Value]) -> str | None:
    """`layers_0_weight` and `layers_1_weight` give `layers_weight`."""
    if length := variables[0].made_by(extents.dim):
        return variables[0].name or (length.args[0].name and f"len_{length.args[0].name}")
    columns = zip(*((var.name or "").split("_") for var in variables), strict=False)
    name = "_".join(words[0] for words in columns if len(set(words)) == 1)
    return name if name.isidentifier() else variables[0].name


def assigned_names(site: CallSite) -> list[str]:
    """`["h", "c"]` for the call in `h, c = cell(x)`."""
    targets = re.fullmatch(r"\s*(\w+(?:, \w+)*) = ", site.text[: site.column])
    is_whole = not site.text[site.end_column :].partition("#")[0].strip()
    return targets[1].split(", ") if targets and is_whole else []


def stored_name(result: Value) -> str | None:
    """`state` for the result of `self.state += ...`."""
    line = result.op.loc.text if result.op and result.op.loc else ""
    return (target := re.match(r"\s*\w+\.(\w+) \W?= ", line)) and target[1]


def name_by_use(function: Function) -> None:
    """A parameter with no name takes the one that its first use has for it: `self.half`."""
    taken = {var.name for var in function.body.all_defined()}
    for op in function.body.walk():
        for position, arg in enumerate(op.args):
            if arg in function.params and not arg.name and op.loc:
                words = set(_VARIABLE.findall(op.loc.text[op.loc.column : op.loc.end_column]))
                found = {op.callee.params[position].name} if op.is_call else words - taken
                arg.name = found.pop() if len(found) == 1 else None
                taken.add(arg.name)
