"""The refusals that a generated program can earn. Any other error is a finding."""

import s2sad

RERUN = "a checkpointed loop runs twice"
# Limits that the manual states, by words of their reason.
STATED = ("a view or a copy",)
# For one point only, by the order of the derivative.
AT_A_POINT = {1: (), 2: ()}


def says(error, *reasons):
    """Not a subclass, so that a fault in s2sad never passes for a refusal."""
    return type(error) is s2sad.UnsupportedError and any(r in error.reason for r in reasons)


def is_stated_limit(error, source, backend):
    if type(error) is OverflowError:
        return backend != "numpy" and "2 ** 62" in source
    return says(error, *STATED)


def is_for_a_point(error, order):
    return says(error, *AT_A_POINT[order])
