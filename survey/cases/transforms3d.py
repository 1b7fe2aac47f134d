"""Rotations and affine maps."""

import numpy as np
from transforms3d import affines, axangles, euler, quaternions

from survey import Case

V = np.array([0.4, -1.2, 0.7])
ZOOMS = np.array([1.2, 0.8, 1.5])
Q = euler.euler2quat(0.3, -0.5, 1.1)
R = euler.euler2mat(0.3, -0.5, 1.1)

CASES = {
    "euler2mat": Case(euler.euler2mat, 0.3, -0.5, 1.1),
    "mat2euler": Case(euler.mat2euler, R),
    "euler2quat": Case(lambda a, b, c: euler.euler2quat(a, b, c, "rzyx"), 0.3, -0.5, 1.1),
    "quat2mat": Case(quaternions.quat2mat, Q),
    "mat2quat": Case(quaternions.mat2quat, R),
    "rotate_vector": Case(quaternions.rotate_vector, V, Q),
    "quat2axangle": Case(quaternions.quat2axangle, Q),
    "qexp": Case(quaternions.qexp, Q),
    "axangle2mat": Case(axangles.axangle2mat, V, 0.8),
    "compose": Case(affines.compose, V, R, ZOOMS),
    "decompose44": Case(affines.decompose44, affines.compose(V, R, ZOOMS, [0.1, -0.2, 0.3])),
}
