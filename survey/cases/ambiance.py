"""The ICAO standard atmosphere."""

import numpy as np
from ambiance import Atmosphere

from survey import Case

HEIGHTS = np.array([850.0, 8200.0, 15500.0, 27000.0])

CASES = {
    "temperature": Case(lambda h: Atmosphere(h).temperature, 3200.0),
    "pressure": Case(lambda h: Atmosphere(h).pressure, HEIGHTS),
    "density": Case(lambda h: Atmosphere(h).density, 9500.0),
    "speed_of_sound": Case(lambda h: Atmosphere(h).speed_of_sound, HEIGHTS),
    "kinematic_viscosity": Case(lambda h: Atmosphere(h).kinematic_viscosity, HEIGHTS),
    "grav_accel": Case(lambda h: Atmosphere(h).grav_accel, HEIGHTS),
    "geom2geop_height": Case(Atmosphere.geom2geop_height, HEIGHTS),
    "from_pressure": Case(lambda p: Atmosphere.from_pressure(p).h, 54000.0),
}
