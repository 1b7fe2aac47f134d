"""Geodesy."""

import numpy as np
import pymap3d
from pymap3d import latitude, lox, vincenty

from survey import Case

SITE = 42.3, -82.1, 210.0
LATITUDES = np.array([-33.9, 12.4, 51.5])

CASES = {
    "geodetic2ecef": Case(
        pymap3d.geodetic2ecef,
        LATITUDES,
        np.array([151.2, 77.6, -0.13]),
        np.array([58.0, 920.0, 11.0]),
    ),
    "ecef2geodetic": Case(pymap3d.ecef2geodetic, 660675.0, -4700949.0, 4245738.0),
    "geodetic2enu": Case(pymap3d.geodetic2enu, 43.4, -80.5, 1140.0, *SITE),
    "geodetic2aer": Case(pymap3d.geodetic2aer, 43.4, -80.5, 11400.0, *SITE),
    "aer2geodetic": Case(pymap3d.aer2geodetic, 33.0, 20.0, 45000.0, *SITE),
    "enu2aer": Case(
        pymap3d.enu2aer, np.array([186.0, -40.0]), np.array([287.0, 95.0]), np.array([940.0, 310.0])
    ),
    "vdist": Case(vincenty.vdist, 42.3, -82.1, 51.5, -0.13),
    "vreckon": Case(vincenty.vreckon, 42.3, -82.1, 3.2e5, 38.0),
    "loxodrome_inverse": Case(lox.loxodrome_inverse, 42.3, -82.1, 51.5, -0.13),
    "geodetic2conformal": Case(latitude.geodetic2conformal, LATITUDES),
}
