"""Thermodynamic and transport properties."""

import chemicals

from survey import Case

CASES = {
    "Antoine": Case(chemicals.Antoine, 100.0, 8.7687, 395.744, -6.469),
    "Wagner": Case(chemicals.Wagner, 130.0, 190.55, 4.599e6, -6.02242, 1.26652, -0.5707, -1.366),
    "Lee_Kesler": Case(chemicals.Lee_Kesler, 347.2, 617.1, 3.6e6, 0.299),
    "COSTALD": Case(chemicals.COSTALD, 272.0, 369.8, 2.0e-4, 0.1532),
    "EQ107": Case(chemicals.EQ107, 300.0, 33363.0, 26790.0, 2610.5, 8896.0, 1169.0),
    "Lucas_gas": Case(chemicals.Lucas_gas, 550.0, 512.6, 80.9e5, 0.224, 32.042, 1.7),
    "Wilke": Case(chemicals.Wilke, [0.05, 0.95], [1.34e-5, 9.5e-6], [64.06, 46.07]),
    "Wassiljewa_Herning_Zipperer": Case(
        chemicals.Wassiljewa_Herning_Zipperer,
        [0.1, 0.4, 0.5],
        [0.010, 0.0115, 0.014],
        [40.0, 50.0, 60.0],
    ),
    "flash_inner_loop": Case(chemicals.flash_inner_loop, [0.5, 0.3, 0.2], [1.685, 0.742, 0.532]),
    "BVirial_Tsonopoulos": Case(chemicals.BVirial_Tsonopoulos, 510.0, 425.2, 38e5, 0.193),
    "iapws95_Psat": Case(chemicals.iapws95_Psat, 410.0),
    "mu_IAPWS": Case(chemicals.mu_IAPWS, 298.15, 998.0),
}
