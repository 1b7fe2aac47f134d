"""`logging`. Like `print`, a record is written once and in order, and may show any value."""

import logging
from typing import Any

from s2sad.frontend import texts
from s2sad.frontend.registry import implements, method, native, takes_choices, takes_objects
from s2sad.runtime.common.side_effects import log_to


def _define_level(name: str) -> None:
    @implements(getattr(logging, name))
    @takes_choices
    @takes_objects
    @native
    def through_root(*args: Any, **keywords: Any) -> None:
        texts.report(log_to, [None, name, *args], keywords)

    @method(logging.Logger, name)
    @native
    def through_logger(logger: logging.Logger, /, *args: Any, **keywords: Any) -> None:
        if logging.getLogger(logger.name) is logger:
            texts.report(log_to, [logger.name, name, *args], keywords)
        else:
            texts.report(getattr(logger, name), args, keywords)


for _name in ("debug", "info", "warning", "error", "critical", "log"):
    _define_level(_name)


@implements(logging.getLogger)
@native
def get_logger(name: Any = None) -> logging.Logger:
    return logging.getLogger(name and texts.spelled_out(name))
