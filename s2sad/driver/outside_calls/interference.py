"""Refuses a run in which outside code changes what the program reads by a way of its own.

Captured values are fetched as the call starts, and the passes take an array to be unchanged
unless the program writes it or hands it over.
"""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from s2sad.driver.dispatch import guarded
from s2sad.errors import UnsupportedError
from s2sad.frontend.guards import reach
from s2sad.frontend.program import Call, Program
from s2sad.library.pandas import array_likes
from s2sad.markers import MISS
from s2sad.runtime.common.interface import overlap


class Exposure:
    """What each outside call of a program is in a position to change."""

    def __init__(self, program: Program, call: Call) -> None:
        inputs = program.inputs
        self.origins = [parameter.origin for parameter in inputs.parameters]
        self.fetch = guarded(program, call, lambda *values: values, self.origins)
        self.locs = [site.loc for site in program.host_calls]
        self.read = [k for k, p in enumerate(inputs.parameters) if p.var not in inputs.unread]
        self.written = set(program.interface.shared)
        self.runs_users_code = [inputs.shares_state(reached.owners) for reached in inputs.reached]
        self.arrays: list[list[int]] = []  # by site
        arrays = {
            k: p
            for k, p in enumerate(inputs.parameters)
            if p.var.type.is_array and isinstance(p.example, np.ndarray)
        }
        regions: dict[int, reach.Region] = {}  # by the id of the object that leads there
        for reached in inputs.reached:
            # A pullback runs again from the start, where a change before the first use is lost too.
            count = None if program.pullback else reached.inputs_before
            at_risk = {k: p for k, p in arrays.items() if count is None or k < count}
            things = reached.things if at_risk else ()
            for thing in things:
                if id(thing) not in regions:
                    regions[id(thing)] = reach.Region([x for x, _ in reach.arrays_from(thing)])
            within_reach = [regions[id(thing)] for thing in things]
            others = {k: p.example for k, p in at_risk.items() if p.var not in reached.given}
            self.arrays.append(
                [k for k, array in others.items() if any(r.overlaps(array) for r in within_reach)]
            )


class Watch:
    """Compares what a program has read with what is there after its outside calls, in one run."""

    def __init__(self, exposure: Exposure, args: Any, keywords: Any) -> None:
        self._exposure = exposure
        self._fetch: Callable[[], Any] = lambda: exposure.fetch(*args, **keywords)
        self._values, self._are_apart = self._fetch(), False
        self._sums: dict[int, tuple[int, int]] = {}  # by input, each with the site it was taken at

    def _checksum(self, k: int) -> int:
        return zlib.crc32(self._values[k].ravel("K"))

    def is_needed(self, site: int) -> bool:
        return self._exposure.runs_users_code[site] or bool(self._exposure.arrays[site])

    def before(self, site: int) -> None:
        for k in self._exposure.arrays[site]:
            if k not in self._sums:
                self._sums[k] = self._checksum(k), site

    def after(self, site: int) -> None:
        exposure = self._exposure
        self.require_entries([k for k in exposure.arrays[site] if k in exposure.written])
        if exposure.runs_users_code[site]:
            self.require_bindings(site)

    def require_entries(self, positions: list[int] | None = None) -> None:
        """An array that the program does not write itself is compared only once, at the end."""
        for k in list(self._sums) if positions is None else positions:
            checksum, site = self._sums.pop(k)
            if self._checksum(k) != checksum:
                what = f"wrote into `{self._exposure.origins[k].name}`"
                self._refuse(what, site, "give that call the array as an argument")

    def require_apart(self, site: int) -> None:
        """After a call that has written an array: no other input may be that memory too."""
        arrays = [x for x in self._values if isinstance(x, np.ndarray)]
        if not self._are_apart and any(overlap(*x) for x in itertools.combinations(arrays, 2)):
            reason = "this call writes an array, and two that this function is given share memory"
            raise UnsupportedError(reason, self._exposure.locs[site], "pass a copy of one")
        self._are_apart = True

    def require_bindings(self, site: int = 0) -> None:
        now = self._fetch()
        if now is MISS or any(self._differs(k, now[k]) for k in self._exposure.read):
            self._refuse("changed a global or an attribute", site, "pass that value as an argument")

    def _differs(self, k: int, new: Any) -> bool:
        old = self._values[k]
        is_made = array_likes.is_made_at_each_fetch(old, self._exposure.origins[k].step)
        if (
            is_made
            or old is not new
            and isinstance(new, np.ndarray)
            and new is not self._fetch()[k]
        ):
            return not array_likes.are_equal(old, new)
        return old is not new and not (np.isscalar(old) and old == new) and not callable(old)

    def _refuse(self, what: str, site: int, hint: str) -> NoReturn:
        reason = f"outside code {what} that this function also reads"
        raise UnsupportedError(reason, self._exposure.locs[site], hint)
