"""What attempts at lowering have learnt.

Lowering is optimistic: a list is taken to have a fixed length, a number not to decide a shape,
a function not to recurse. When that proves false, the fact is noted and lowering starts again.
Every fact is learnt through the functions here.
"""

from __future__ import annotations

import copy
import enum
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeVar

from s2sad.errors import Location, S2sadError
from s2sad.frontend.core import forms
from s2sad.frontend.core.values import Site

_Key = TypeVar("_Key")
_Fact = TypeVar("_Fact")


class Restart(Exception):  # noqa: N818
    """A fact has been learnt that changes code already lowered."""


class Need(enum.Enum):
    TYPE_TAGS = "something depends on which type a mixed number has"
    NAMED_VIEWS = "something depends on which object an array is"
    HOST_DRAWS = "a host call may draw from one of the program's random generators"
    NOTHING_SHOWN = "a host call may bring back what an earlier one was shown"
    HOST_FILTERS = "a warning is given inside `warnings.catch_warnings`"


Line = tuple[str, int] | None


def line_of(loc: Location | None) -> Line:
    return (loc.file, loc.line) if loc else None


@dataclass
class Runs:
    """What runs of the program have shown. Only this outlives a specialisation."""

    results: dict[Site, Any] = field(default_factory=dict)  # see `results.Seen`
    kinds: dict[Site, Hashable] = field(default_factory=dict)  # equal for calls that are alike
    reached: set[Site] = field(default_factory=set)  # branches that had been left unexplored
    raised: dict[Line, list[type]] = field(default_factory=dict)  # under a `try` or a `with`


@dataclass
class Facts:
    runs: Runs = field(default_factory=Runs)
    needs: set[Need] = field(default_factory=set)

    # Of calls.
    unreadable: dict[Site, S2sadError] = field(default_factory=dict)  # so they are host calls
    # Not worth reading if they are constant: sites, and the ids of callees.
    left_to_host: set[Site | int] = field(default_factory=set)
    must_read: set[Site] = field(default_factory=set)  # those that proved not to be constant
    exact_results: set[Site] = field(default_factory=set)  # their integers shape the code
    unexplored: dict[Site, S2sadError] = field(default_factory=dict)  # branches that are refused

    # Of objects from outside, by their ids.
    hosted: set[int] = field(default_factory=set)  # a package's, that host calls are given
    opened: set[int] = field(default_factory=set)  # those that must be read whole

    # Of inputs, by the keys of their origins.
    static: set[Hashable] = field(default_factory=set)  # their value shapes the code
    integers: set[Hashable] = field(default_factory=set)  # differentiated, but used as integers
    append_only: set[Hashable] = field(default_factory=set)  # lists that are only added to
    streamed: set[Hashable] = field(default_factory=set)  # those added to in a loop
    read_lists: set[Hashable] = field(default_factory=set)  # added to, but read as well
    # Objects with `__array__` that are not read as arrays, each with the use that prevents it.
    left_alone: dict[Hashable, Location | None] = field(default_factory=dict)
    watched: dict[int, Any] = field(default_factory=dict)  # the arrays in any `params`, by id

    # Of places in the source.
    whole_powers: set[Site] = field(default_factory=set)  # of integers, and used as integers
    unrolled: set[Site] = field(default_factory=set)
    peeled: set[Site] = field(default_factory=set)  # batches whose first example gives the shapes
    drivers: dict[Site, int] = field(default_factory=dict)  # the source that each zip loops over
    growing: dict[Site, forms.Form] = field(default_factory=dict)  # lists, with their entries' form
    fixed_lists: set[Hashable] = field(default_factory=set)  # those that must not grow
    # The keys and attributes that are first set in a loop; None if that was tried in vain.
    late_keys: dict[Site | None, tuple[Any, ...] | None] = field(default_factory=dict)

    # Of functions, by the ids of their nodes.
    outlined: set[int] = field(default_factory=set)  # they stay calls
    inlined: set[int] = field(default_factory=set)  # they proved unable to
    returns: dict[Hashable, forms.Form] = field(default_factory=dict)

    def copy(self) -> Facts:
        own = {name: copy.copy(x) for name, x in vars(self).items() if x is not self.runs}
        return Facts(self.runs, **own)

    def fix_length(self, site: Site | None) -> None:
        """Start again and unroll the loops that fill the list from `site`, if that is untried."""
        if site in self.growing and site not in self.fixed_lists:
            del self.growing[site]
            self._forget_lists_holding(site)
            learn(self.fixed_lists, site)

    def widen_entries(self, site: Site, form: forms.Form) -> NoReturn:
        self._forget_lists_holding(site)
        revise(self.growing, site, form)

    def _forget_lists_holding(self, site: Site) -> None:
        """The type of the list from `site` changes, and so does that of any list of such lists."""
        for outer, form in self.growing.items():
            if outer != site and forms.Fixed(site) in forms.subforms(form):
                self.growing[outer] = forms.NOTHING
                self._forget_lists_holding(outer)


def learn(known: set[_Fact], *facts: _Fact) -> NoReturn:
    """Start again, knowing these."""
    known.update(facts)
    raise Restart


def ensure(known: set[_Fact], *facts: _Fact) -> None:
    """The same, unless they are known already."""
    if not known.issuperset(facts):
        learn(known, *facts)


def revise(known: dict[_Key, _Fact], key: _Key, fact: _Fact) -> NoReturn:
    known[key] = fact
    raise Restart
