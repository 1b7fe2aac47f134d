"""Colour spaces, image measures and geometry."""

import numpy as np
from skimage import color, exposure, filters, metrics, restoration, transform

from survey import Case

random = np.random.default_rng(3)
RGB, OTHER = random.uniform(0.15, 0.85, (2, 2, 3, 3))
GREY, NOISY = random.uniform(0.15, 0.85, (2, 6, 6))
POINTS = random.uniform(1, 9, (4, 2))

CASES = {
    "rgb2gray": Case(color.rgb2gray, RGB),
    "rgb2lab": Case(color.rgb2lab, RGB),
    "lab2rgb": Case(color.lab2rgb, color.rgb2lab(RGB)),
    "rgb2hsv": Case(color.rgb2hsv, RGB),
    "deltaE_ciede2000": Case(color.deltaE_ciede2000, color.rgb2lab(RGB), color.rgb2lab(OTHER)),
    "adjust_gamma": Case(exposure.adjust_gamma, GREY, 1.8),
    "peak_signal_noise_ratio": Case(
        lambda image: metrics.peak_signal_noise_ratio(GREY, image, data_range=1.0), NOISY
    ),
    "gaussian": Case(
        lambda image: filters.gaussian(image, sigma=1.2),
        GREY,
    ),
    "SimilarityTransform": Case(
        lambda points, scale, angle: transform.SimilarityTransform(
            scale=scale, rotation=angle, translation=(2.0, -1.0)
        )(points),
        POINTS,
        1.2,
        0.3,
    ),
    "wiener": Case(
        lambda image, balance: restoration.wiener(image, np.ones((3, 3)) / 9, balance), GREY, 0.3
    ),
}
