"""Colorimetry and colour appearance."""

import colour
import numpy as np

from survey import Case

XYZ = np.array([0.2065, 0.1220, 0.0514])
RGB = np.array([[0.71, 0.23, 0.12], [0.18, 0.55, 0.83]])
D65 = np.array([0.9505, 1.0, 1.0888])
TUNGSTEN = np.array([1.0985, 1.0, 0.3558])

CASES = {
    "XYZ_to_Lab": Case(colour.XYZ_to_Lab, XYZ),
    "XYZ_to_xyY": Case(colour.XYZ_to_xyY, XYZ),
    "sRGB_to_XYZ": Case(colour.sRGB_to_XYZ, RGB),
    "XYZ_to_Oklab": Case(colour.XYZ_to_Oklab, XYZ),
    "RGB_to_HSV": Case(colour.RGB_to_HSV, RGB),
    "delta_E": Case(colour.delta_E, np.array([48.0, 12.0, 31.0]), np.array([52.0, 7.0, 24.0])),
    "chromatic_adaptation": Case(colour.chromatic_adaptation, XYZ, D65, TUNGSTEN),
    "XYZ_to_CIECAM02": Case(
        lambda xyz, adapting: colour.XYZ_to_CIECAM02(xyz, 100 * D65, adapting, 20.0).C,
        100 * XYZ,
        318.0,
    ),
    "planck_law": Case(colour.colorimetry.planck_law, np.array([450e-9, 550e-9, 650e-9]), 5500.0),
    "xy_to_CCT": Case(lambda xy: colour.xy_to_CCT(xy, "McCamy 1992"), np.array([0.3127, 0.329])),
}
