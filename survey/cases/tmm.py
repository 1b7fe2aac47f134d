"""Thin-film optics, which is complex throughout."""

import numpy as np
import tmm

from survey import Case

INDICES = [1.0, 1.46, 2.3 + 0.04j, 1.52]


def stack(top, bottom):
    return [np.inf, top, bottom, np.inf]


def solve(top, bottom, angle):
    return tmm.coh_tmm("p", INDICES, stack(top, bottom), angle, 633.0)


CASES = {
    "snell": Case(lambda n, k, angle: tmm.snell(1.0, n + 1j * k, angle), 2.3, 0.04, 0.5),
    "interface_r": Case(
        lambda n, k, incoming, outgoing: tmm.interface_r("s", 1.0, n + 1j * k, incoming, outgoing),
        2.3,
        0.04,
        0.5,
        0.21,
    ),
    "interface_T": Case(
        lambda n, incoming, outgoing: tmm.interface_T("p", 1.0, n, incoming, outgoing),
        1.5,
        0.5,
        0.325,
    ),
    "coh_tmm": Case(lambda a, b, angle: solve(a, b, angle)["R"], 95.0, 60.0, 0.4),
    "ellips": Case(
        lambda n, d, angle: tmm.ellips([1.0, n, 3.87 + 0.02j], [np.inf, d, np.inf], angle, 633.0),
        1.46,
        85.0,
        1.2,
    ),
    "unpolarized_RT": Case(
        lambda a, b, wavelength: tmm.unpolarized_RT(INDICES, stack(a, b), 0.4, wavelength),
        95.0,
        60.0,
        550.0,
    ),
    "position_resolved": Case(
        lambda a, depth: tmm.position_resolved(2, depth, solve(a, 60.0, 0.4)), 95.0, 22.0
    ),
    "absorp_in_each_layer": Case(
        lambda a, b: tmm.absorp_in_each_layer(solve(a, b, 0.4)), 95.0, 60.0
    ),
    "inc_tmm": Case(
        lambda a, b: tmm.inc_tmm("s", INDICES, stack(a, b), ["i", "c", "i", "i"], 0.4, 633.0)["T"],
        95.0,
        900.0,
    ),
}
