"""Makes the Numba backend start threads for loops that are far too short to repay them."""

from s2sad.emit import wrapper
from s2sad.lowering import threads


def force_threads(set_attribute, every_loop=True):
    """Three threads share each loop that would be shared if it were long, or every one that can."""
    set_attribute(threads, "_WORK_FOR_A_THREAD", 1e-3)
    set_attribute(threads, "_COPYING", 0.0)
    set_attribute(wrapper, "_SETTINGS", {**wrapper._SETTINGS, "threads": "3"})
    if every_loop:
        set_attribute(threads, "_is_worthwhile", lambda *_: True)
