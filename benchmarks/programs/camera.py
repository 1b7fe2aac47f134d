"""The 2 x 6 Jacobian of a camera model, for each of 100,000 observations, inside `jit`."""

import numpy as np
from workloads._support import kernel

import s2sad


def inputs(scale: float = 1) -> tuple:
    rng = np.random.default_rng(41)
    n = round(100_000 * scale)
    poses = np.hstack([rng.normal(0.0, 0.3, (n, 3)), rng.normal(0.0, 0.1, (n, 3))])
    return poses, rng.normal(size=(n, 3)) + [0.0, 0.0, 8.0]


def rotate(turn, point):
    squared = np.sum(turn * turn)
    if squared < 1e-20:
        return point + np.cross(turn, point)
    angle = np.sqrt(squared)
    axis = turn / angle
    along = np.dot(axis, point) * (1.0 - np.cos(angle))
    return point * np.cos(angle) + np.cross(axis, point) * np.sin(angle) + axis * along


def project(pose, point):
    moved = rotate(pose[:3], point) + pose[3:]
    return moved[:2] / moved[2]


def jacobians(poses, points):
    out = np.empty((len(poses), 2, 6))
    for i in range(len(poses)):
        out[i] = s2sad.jacobian(project)(poses[i], points[i])
    return out


def derivative():
    return s2sad.jit(jacobians, backend="numba")


def sampled(result):
    return result[:50]


def differences(poses, points):
    steps = 1e-6 * np.eye(6)
    rows = zip(poses[:50], points, strict=False)
    slopes = [[project(x + h, p) - project(x - h, p) for h in steps] for x, p in rows]
    return np.swapaxes(slopes, 1, 2) / 2e-6


@kernel
def by_hand(poses, points):
    """The rotated point moves by -(R p) x (J dw), where J is the rotation's left Jacobian."""
    out = np.empty((len(poses), 2, 6))
    for i in range(len(poses)):
        a, b, c = poses[i, 0], poses[i, 1], poses[i, 2]
        p, q, r = points[i, 0], points[i, 1], points[i, 2]
        squared = a * a + b * b + c * c
        cosine, first, second, third = 1.0, 1.0, 0.0, 0.0
        if squared >= 1e-20:
            angle = np.sqrt(squared)
            cosine, first = np.cos(angle), np.sin(angle) / angle
            second, third = (1.0 - cosine) / squared, (1.0 - first) / squared
        along = second * (a * p + b * q + c * r)
        x = cosine * p + first * (b * r - c * q) + along * a
        y = cosine * q + first * (c * p - a * r) + along * b
        z = cosine * r + first * (a * q - b * p) + along * c
        depth = 1.0 / (z + poses[i, 5])
        for row in range(2):
            u, v = (depth, 0.0) if row == 0 else (0.0, depth)
            w = -((x if row == 0 else y) + poses[i, 3 + row]) * depth * depth
            s, t, k = y * w - z * v, z * u - x * w, x * v - y * u
            inner = third * (a * s + b * t + c * k)
            out[i, row, 0] = first * s + second * (t * c - k * b) + inner * a
            out[i, row, 1] = first * t + second * (k * a - s * c) + inner * b
            out[i, row, 2] = first * k + second * (s * b - t * a) + inner * c
            out[i, row, 3], out[i, row, 4], out[i, row, 5] = u, v, w
    return out
