"""The parts of SciPy that are plain Python."""

import numpy as np
from scipy import constants, integrate, linalg, optimize, signal, stats
from scipy.spatial import distance

from survey import Case

random = np.random.default_rng(5)
U, V = random.uniform(0.2, 2.0, (2, 7))
A, B = random.normal(size=(2, 3, 3))

CASES = {
    "rosen": Case(optimize.rosen, U),
    "distance.cosine": Case(distance.cosine, U, V),
    "distance.minkowski": Case(lambda u, v: distance.minkowski(u, v, 3), U, V),
    "distance.jensenshannon": Case(distance.jensenshannon, U, V),
    "simpson": Case(lambda y, x: integrate.simpson(y, x=x), U, np.cumsum(V)),
    "gmean": Case(stats.gmean, U),
    "convert_temperature": Case(
        lambda t: constants.convert_temperature(t, "Celsius", "Fahrenheit"), 20 * U
    ),
    "khatri_rao": Case(linalg.khatri_rao, A, B),
    "chirp": Case(signal.chirp, U, 0.5, 2.0, 3.0),
    "freqs": Case(signal.freqs, np.array([0.3, 1.0]), np.array([1.0, 1.4, 0.9]), U),
}
