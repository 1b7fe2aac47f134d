"""Photovoltaic systems."""

import numpy as np
import pandas as pd
import pvlib

from survey import Case

ZENITH = np.array([62.0, 41.0, 28.0, 47.0])
AZIMUTH = np.array([97.0, 128.0, 186.0, 241.0])
DNI = np.array([520.0, 780.0, 860.0, 700.0])
DHI = np.array([85.0, 110.0, 120.0, 105.0])
GHI = DNI * np.cos(np.radians(ZENITH)) + DHI
AIRMASS = 1 / np.cos(np.radians(ZENITH))
CELSIUS = np.array([18.0, 31.0, 44.0, 38.0])
TIMES = pd.date_range("2021-06-01 08:00", periods=4, freq="2h", tz="UTC")
DIODE = 5.1, 8e-10, 0.9, 380.0, 2.6

CASES = {
    "get_relative_airmass": Case(pvlib.atmosphere.get_relative_airmass, ZENITH),
    "aoi": Case(pvlib.irradiance.aoi, 32.0, 175.0, ZENITH, AZIMUTH),
    "get_total_irradiance": Case(
        lambda tilt, azimuth, dni: pvlib.irradiance.get_total_irradiance(
            tilt, azimuth, ZENITH, AZIMUTH, dni, GHI, DHI, dni_extra=1361.0, model="haydavies"
        ),
        32.0,
        175.0,
        DNI,
    ),
    "perez": Case(
        lambda tilt, dhi, dni: pvlib.irradiance.perez(
            tilt, 175.0, dhi, dni, 1361.0, ZENITH, AZIMUTH, AIRMASS
        ),
        32.0,
        DHI,
        DNI,
    ),
    "erbs": Case(lambda ghi, zenith: pvlib.irradiance.erbs(ghi, zenith, 152), GHI, ZENITH),
    "ineichen": Case(pvlib.clearsky.ineichen, ZENITH, AIRMASS, 3.2, 450.0),
    "iam.physical": Case(pvlib.iam.physical, ZENITH, 1.526, 4.0, 0.002),
    "sapm_cell": Case(
        lambda a, b, rise: pvlib.temperature.sapm_cell(
            pd.Series(GHI, TIMES), 21.0, 2.5, a, b, rise
        ),
        -3.47,
        -0.0594,
        3.0,
    ),
    "calcparams_desoto": Case(
        pvlib.pvsystem.calcparams_desoto, GHI, CELSIUS, 0.0045, 2.6, 5.1, 8e-10, 380.0, 0.9
    ),
    "i_from_v": Case(pvlib.pvsystem.i_from_v, np.array([12.0, 35.0, 48.0]), *DIODE),
    "inverter.pvwatts": Case(pvlib.inverter.pvwatts, 4 * GHI, 5000.0, 0.96),
    "singleaxis": Case(
        lambda zenith, tilt, gcr: pvlib.tracking.singleaxis(zenith, AZIMUTH, tilt, 180.0, gcr=gcr),
        ZENITH,
        8.0,
        0.35,
    ),
}
