"""Heat transfer."""

import ht

from survey import Case

CASES = {
    "LMTD": Case(ht.LMTD, 373.0, 333.0, 303.0, 313.4),
    "turbulent_Gnielinski": Case(ht.turbulent_Gnielinski, 1e5, 1.2, 0.0185),
    "Nu_conv_internal": Case(ht.Nu_conv_internal, 1e5, 0.7, 1e-4),
    "Nu_external_cylinder": Case(ht.Nu_external_cylinder, 6071.0, 0.7),
    "Nu_vertical_plate_Churchill": Case(ht.Nu_vertical_plate_Churchill, 0.69, 2.63e9),
    "effectiveness_from_NTU": Case(
        lambda NTU, Cr: ht.effectiveness_from_NTU(NTU, Cr, "counterflow"), 2.3, 0.7
    ),
    "effectiveness_NTU_method": Case(
        lambda mh, mc, Thi, Tci, UA: ht.effectiveness_NTU_method(
            mh, mc, 1860.0, 4180.0, "S&T", Thi=Thi, Tci=Tci, UA=UA
        ),
        5.2,
        1.45,
        403.0,
        288.0,
        3040.0,
    ),
    "Rohsenow": Case(
        lambda Te, sigma: ht.Rohsenow(957.9, 0.596, 2.79e-4, 0.68, 4217.0, 2.257e6, sigma, Te=Te),
        4.9,
        0.0589,
    ),
    "blackbody_spectral_radiance": Case(ht.blackbody_spectral_radiance, 800.0, 4e-6),
    "cylindrical_heat_transfer": Case(
        ht.cylindrical_heat_transfer, 453.0, 301.0, 900.0, 22.7, 0.078, [0.0055, 0.05], [56.0, 0.06]
    ),
    "fin_efficiency_Kern_Kraus": Case(
        ht.fin_efficiency_Kern_Kraus, 0.0254, 0.05715, 3.8e-4, 200.0, 58.0
    ),
}
