"""`logging`. Like `print`, a record is written once and in order, and may show any value."""

import logging
from typing import Any

from s2sad.frontend.core import host
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.registry import implements, method, native, takes_choices, takes_objects
from s2sad.frontend.objects.strings import spelled_out
from s2sad.runtime.common.side_effects import log_to


def _define_level(name: str) -> None:
    @implements(getattr(logging, name))
    @takes_choices
    @takes_objects
    @native
    def through_root(cx: Context, /, *args: Any, **keywords: Any) -> None:
        host.report(cx, log_to, [None, name, *args], keywords)

    @method(logging.Logger, name)
    @native
    def through_logger(cx: Context, logger: logging.Logger, /, *args: Any, **keywords: Any) -> None:
        if logging.getLogger(logger.name) is logger:
            host.report(cx, log_to, [logger.name, name, *args], keywords)
        else:
            host.report(cx, getattr(logger, name), args, keywords)


for _name in ("debug", "info", "warning", "error", "critical", "log"):
    _define_level(_name)


@implements(logging.getLogger)
@native
def get_logger(cx: Context, name: Any = None) -> logging.Logger:
    return logging.getLogger(name and spelled_out(cx, name))
