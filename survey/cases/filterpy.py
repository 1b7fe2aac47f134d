"""Kalman filters and their relatives."""

import numpy as np
from filterpy import common, gh, kalman, stats

from survey import Case

X = np.array([0.4, 1.1])
P = np.array([[2.0, 0.3], [0.3, 1.5]])
F = np.array([[1.0, 0.5], [0.0, 1.0]])
H = np.array([[1.0, 0.0]])
Q = np.array([[0.02, 0.01], [0.01, 0.05]])
ZS = np.array([0.9, 1.6, 1.9, 2.8, 3.1])


def tracker(noise, variance):
    kf = kalman.KalmanFilter(dim_x=2, dim_z=1)
    kf.x, kf.F, kf.H = X.copy(), F, H
    kf.Q = common.Q_discrete_white_noise(2, dt=0.5, var=variance)
    kf.R *= noise
    return kf


def track(zs, noise, variance):
    kf = tracker(noise, variance)
    for z in zs:
        kf.predict()
        kf.update(z)
    return kf


def slant_range(x):
    return np.array([np.hypot(x[0], 3.0)])


def extended(x, z):
    ekf = kalman.ExtendedKalmanFilter(dim_x=2, dim_z=1)
    ekf.x, ekf.F, ekf.Q = x, F, Q
    ekf.predict()
    ekf.update(z, lambda x: H * x[0] / slant_range(x), slant_range)
    return ekf.x, ekf.P


def unscented(x, z):
    points = kalman.MerweScaledSigmaPoints(2, alpha=0.5, beta=2.0, kappa=1.0)
    ukf = kalman.UnscentedKalmanFilter(2, 1, 0.5, slant_range, lambda x, dt: F @ x, points)
    ukf.x, ukf.Q = x, Q
    ukf.predict()
    ukf.update(z)
    return ukf.x, ukf.P


CASES = {
    "predict": Case(kalman.predict, X, P, F, Q),
    "update": Case(kalman.update, X, P, np.array([0.9]), np.array([[0.4]]), H),
    "KalmanFilter.update": Case(lambda zs, r, q: track(zs, r, q).x, ZS, 0.4, 0.1),
    "KalmanFilter.log_likelihood": Case(
        lambda r, q: track(ZS, r, q).log_likelihood,
        0.4,
        0.1,
    ),
    "KalmanFilter.batch_filter": Case(
        lambda zs, r, q: tracker(r, q).batch_filter(zs), ZS, 0.4, 0.1
    ),
    "ExtendedKalmanFilter.update": Case(extended, X, np.array([3.3])),
    "UnscentedKalmanFilter.update": Case(unscented, X, np.array([3.3])),
    "rts_smoother": Case(
        lambda xs, ps: kalman.rts_smoother(xs, ps, [F] * 3, [Q] * 3),
        np.array([X, 1.4 * X, 2.1 * X]),
        np.array([P, 0.7 * P, 0.5 * P]),
    ),
    "van_loan_discretization": Case(
        common.van_loan_discretization,
        np.array([[0.0, 1.0], [-1.3, -0.2]]),
        np.array([[0.1], [2.0]]),
        0.1,
    ),
    "mahalanobis": Case(stats.mahalanobis, np.array([1.0, 2.3]), X, P),
    "GHFilter.batch_filter": Case(
        lambda zs, g, h: gh.GHFilter(0.4, 1.1, 0.5, g, h).batch_filter(zs), ZS, 0.6, 0.1
    ),
}
