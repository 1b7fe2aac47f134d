"""The refusals that a generated program can earn. Any other error is a finding."""

import s2sad

RERUN = "a checkpointed loop runs twice"
# Limits that the manual states, by words of their reason.
VIEW = "a view or a copy"
PRINTED = "would have it again in a helper that cannot be read"
TIES_ON_A_GPU = "a GPU cannot put equal entries in the order"
# These two are for one exact point only.
SLOPE_LOST = "the function is smooth at this point, but its slope is lost"
UNCHECKED = "only the points around this one call a library"


def says(error, *reasons):
    """Not a subclass, so that a fault in s2sad never passes for a refusal."""
    return type(error) is s2sad.UnsupportedError and any(r in error.reason for r in reasons)


def is_stated_limit(error, source, backend):
    if type(error) is OverflowError:
        return backend != "numpy" and "2 ** 62" in source
    if says(error, TIES_ON_A_GPU):
        return backend == "cuda"
    return says(error, VIEW) or (says(error, PRINTED) and "print(" in error.location.text)


def is_for_a_point(error, is_kink):
    """At a true kink, such as that of ReLU, the conventions give a first derivative."""
    return says(error, UNCHECKED) or (says(error, SLOPE_LOST) and not is_kink())
