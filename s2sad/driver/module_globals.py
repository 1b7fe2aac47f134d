"""What a generated module is given when it runs here, in place of what it has for export."""

from collections.abc import Callable
from typing import Any

from s2sad.driver.memory import memory_limit
from s2sad.errors import Location, UnsupportedError

PLACE_OF = "__s2sad_place_of__"  # gives the user's line for each of the module's


def own_globals(place_of: Callable[[int], Location | None]) -> dict[str, Any]:
    return {"UnsupportedError": UnsupportedError, "memory_limit": memory_limit, PLACE_OF: place_of}
