"""Water, steam, ice and sea water. The package exports its correlations with an underscore."""

import iapws

from survey import Case

CASES = {
    "IAPWS97.h": Case(lambda T, P: iapws.IAPWS97(T=T, P=P).h, 650.0, 3.0),
    "IAPWS97.saturated": Case(lambda T, x: iapws.IAPWS97(T=T, x=x).s, 420.0, 0.6),
    "IAPWS97.T": Case(lambda P, h: iapws.IAPWS97(P=P, h=h).T, 3.0, 500.0),
    "IAPWS95.P": Case(lambda T, rho: iapws.IAPWS95(T=T, rho=rho).P, 700.0, 40.0),
    "Ice": Case(iapws._Ice, 255.0, 0.4),
    "Viscosity": Case(iapws._Viscosity, 998.0, 298.15),
    "ThCond": Case(iapws._ThCond, 998.0, 298.15),
    "Tension": Case(iapws._Tension, 320.0),
    "Dielectric": Case(iapws._Dielectric, 999.2, 298.15),
    "Sublimation_Pressure": Case(iapws._Sublimation_Pressure, 240.0),
}
