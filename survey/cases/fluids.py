"""Pipe flow, drag and fittings."""

import fluids

from survey import Case

CASES = {
    "friction_factor": Case(fluids.friction_factor, 1.3e5, 2e-4),
    "Churchill_1977": Case(fluids.Churchill_1977, 4.1e3, 1e-3),
    "one_phase_dP": Case(fluids.one_phase_dP, 10.0, 998.0, 1e-3, 0.1, 4.5e-5, 25.0),
    "drag_sphere": Case(fluids.drag_sphere, 230.0),
    "v_terminal": Case(fluids.v_terminal, 7e-4, 2600.0, 998.0, 1e-3),
    "Friedel": Case(fluids.Friedel, 0.6, 0.1, 915.0, 2.67, 180e-6, 14e-6, 0.0487, 0.05, 1e-5, 1.2),
    "Ergun": Case(fluids.Ergun, 8e-4, 0.4, 1e-3, 998.0, 1e-3),
    "bend_rounded": Case(
        lambda Di, angle, rc, Re: fluids.bend_rounded(Di, angle, rc=rc, Re=Re), 0.1, 63.0, 0.42, 1e5
    ),
    "isothermal_gas": Case(
        lambda rho, fd, P1, P2, L, D: fluids.isothermal_gas(rho, fd, P1=P1, P2=P2, L=L, D=D),
        11.3,
        0.00185,
        1e6,
        9e5,
        1000.0,
        0.5,
    ),
    "C_Reader_Harris_Gallagher": Case(
        lambda D, Do, rho, mu, m: fluids.C_Reader_Harris_Gallagher(D, Do, rho, mu, m, "flange"),
        0.074,
        0.022,
        1.165,
        1.85e-5,
        0.12,
    ),
    "ATMOSPHERE_1976": Case(lambda Z, dT: fluids.ATMOSPHERE_1976(Z, dT).rho, 5200.0, 3.0),
    "TANK.V_from_h": Case(
        lambda D, L, h: fluids.TANK(
            D=D, L=L, sideA="spherical", sideB="conical", sideA_a=0.3, sideB_a=0.4
        ).V_from_h(h),
        1.4,
        4.0,
        0.5,
    ),
}
