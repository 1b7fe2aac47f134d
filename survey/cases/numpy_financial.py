"""Loans and cash flows."""

import numpy as np
import numpy_financial as npf

from survey import Case

FLOWS = np.array([-1000.0, 320.0, 410.0, -90.0, 380.0, 290.0])

CASES = {
    "fv": Case(npf.fv, np.array([0.003, 0.004, 0.006]), 120.0, -100.0, -2500.0),
    "pv": Case(npf.pv, 0.004, 120.0, -100.0, 15000.0),
    "pmt": Case(npf.pmt, 0.00625, 180.0, 2e5),
    "nper": Case(npf.nper, 0.0058, -150.0, 8000.0),
    "ipmt": Case(lambda rate, pv: npf.ipmt(rate, np.arange(1, 13), 12, pv), 0.0069, 2500.0),
    "ppmt": Case(lambda rate, pv: npf.ppmt(rate, 5, 24, pv), 0.0069, 2500.0),
    "rate": Case(npf.rate, 10.0, -120.0, -3500.0, 10000.0),
    "npv": Case(npf.npv, 0.08, FLOWS),
    "irr": Case(npf.irr, FLOWS),
    "mirr": Case(npf.mirr, FLOWS, 0.1, 0.12),
}
