"""`importlib`, by which a proxy finds the module that it stands for."""

import importlib
from typing import Any

from s2sad.frontend.core import operations
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.registry import implements, native
from s2sad.frontend.objects.constants import imported


@implements(importlib.import_module)
@native
def import_module(cx: Context, name: Any, package: Any = None) -> Any:
    return imported(cx, *operations.key_of(cx, (name, package), "a module's name"))
