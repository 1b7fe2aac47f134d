"""Calls of SciPy's solvers, which find the values that generated code gives slopes to."""

import functools
from types import CellType, FunctionType
from typing import Any

import numpy as np

from s2sad.runtime.common.interface import UnsupportedError


def local_function(
    owner: Any, path: Any, defaults: Any, cells: Any, keyword_defaults: Any, attributes: Any
) -> Any:
    """A function that is defined inside `owner`, as it would be there."""
    owner = getattr(owner, "primal", owner)
    code = functools.reduce(lambda outer, k: outer.co_consts[k], path, owner.__code__)
    held = dict(zip(owner.__code__.co_freevars, owner.__closure__ or (), strict=True))
    held.update((name, CellType(value)) for name, value in cells.items())
    closure = tuple(held.get(name, CellType()) for name in code.co_freevars)
    made = FunctionType(code, owner.__globals__, None, defaults or None, closure)
    made.__kwdefaults__ = keyword_defaults or None
    vars(made).update(attributes, _copied_cells=[held[name] for name in cells])
    return made


def state_within(thing: Any, classes: Any) -> Any:
    """What the containers and local functions in `thing` hold now."""
    parts: Any = ()
    if type(thing) is np.ndarray:
        return thing.tobytes()
    if isinstance(thing, tuple | list | dict):
        parts = [*thing, *thing.values()] if isinstance(thing, dict) else thing
    elif type(thing) is functools.partial:
        parts = thing.func, thing.args, thing.keywords
    elif type(thing) is FunctionType and hasattr(thing, "_copied_cells"):
        parts = [thing.__defaults__, *(cell.cell_contents for cell in thing._copied_cells)]
    elif type(thing) in classes:
        parts = getattr(thing, "__dict__", {}).values()
    else:
        return repr(thing) if type(thing) in (int, float) else id(thing)
    return [state_within(part, classes) for part in parts]


def unchanging(classes: Any, solver: Any, /, *args: Any, **keywords: Any) -> Any:
    """The solver is given copies, so a change to them would be lost."""
    before = state_within((args, keywords), classes)
    result = solver(*args, **keywords)
    if state_within((args, keywords), classes) != before:
        raise UnsupportedError(
            "a function that this solver calls changes a variable or an object outside itself"
        )
    return result


def with_fields(result: Any, **fields: Any) -> Any:
    """The fields are those of `result` already. Naming them shows what it depends on."""
    return result


def solve_ivp_by_steps(solve_ivp: Any, base: Any, **options: Any) -> Any:
    """Also the times of its steps, and its arrays in shapes that do not depend on the outcome."""
    nodes, size = [float(options["t_span"][0])], len(options["y0"])

    def step(solver: Any) -> Any:
        message = base.step(solver)
        nodes.append(solver.t)
        return message

    found = solve_ivp(**options | {"method": type(base.__name__, (base,), {"step": step})})
    dtype = complex if np.iscomplexobj(options["y0"]) else float
    times = np.array(found.t, float)
    pairs = zip(found.t_events or (), found.y_events or (), strict=True)
    events = [(np.array(t, float), np.array(y, dtype).reshape(len(t), size)) for t, y in pairs]
    states = np.array(found.y, dtype).reshape(size, len(times))
    return found, found.status, int(found.njev), np.array(nodes), times, states, tuple(events)


def odeint_by_steps(odeint: Any, **options: Any) -> Any:
    """Also whether it succeeded, how many Jacobians it took, and some times of its steps."""
    states, report = odeint(**options | {"full_output": True})
    is_done = "successful" in report["message"] or len(states) == 1
    return states, report, is_done, int(np.max(report["nje"], initial=0)), report["tcur"].copy()
