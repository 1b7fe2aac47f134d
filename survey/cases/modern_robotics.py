"""Kinematics and dynamics of a three-joint arm."""

import modern_robotics as mr
import numpy as np

from survey import Case

ANGLES = np.array([0.4, -0.7, 1.1])
RATES = np.array([0.2, 0.5, -0.3])
TWIST = np.array([0.3, -0.5, 0.8, 1.0, 0.4, -0.2])
SCREWS = np.array([[0, 0, 1, 0, 0, 0], [0, 1, 0, -0.3, 0, 0], [0, 1, 0, -0.3, 0, 0.4]]).T
LINKS = np.array(
    [mr.RpToTrans(np.eye(3), p) for p in ([0, 0, 0.15], [0.2, 0, 0.15], [0.35, 0, 0], [0.15, 0, 0])]
)
HOME = np.linalg.multi_dot(list(LINKS))
INERTIAS = np.array([np.diag([0.02 * m, 0.03 * m, 0.01 * m, m, m, m]) for m in (4.0, 3.0, 1.5)])
GRAVITY = np.array([0.0, 0.0, -9.81])
ARM = LINKS, INERTIAS, SCREWS

CASES = {
    "MatrixExp3": Case(lambda w: mr.MatrixExp3(mr.VecToso3(w)), ANGLES),
    "MatrixExp6": Case(lambda twist: mr.MatrixExp6(mr.VecTose3(twist)), TWIST),
    "MatrixLog6": Case(mr.MatrixLog6, mr.MatrixExp6(mr.VecTose3(TWIST))),
    "Adjoint": Case(mr.Adjoint, mr.MatrixExp6(mr.VecTose3(TWIST))),
    "FKinSpace": Case(lambda angles: mr.FKinSpace(HOME, SCREWS, angles), ANGLES),
    "JacobianSpace": Case(lambda angles: mr.JacobianSpace(SCREWS, angles), ANGLES),
    "InverseDynamics": Case(
        lambda q, dq, ddq: mr.InverseDynamics(q, dq, ddq, GRAVITY, TWIST, *ARM),
        ANGLES,
        RATES,
        np.array([1.0, -0.4, 0.6]),
    ),
    "MassMatrix": Case(lambda angles: mr.MassMatrix(angles, *ARM), ANGLES),
    "ForwardDynamics": Case(
        lambda q, dq, torques: mr.ForwardDynamics(q, dq, torques, GRAVITY, TWIST, *ARM),
        ANGLES,
        RATES,
        np.array([0.5, -6.0, -1.2]),
    ),
    "JointTrajectory": Case(
        lambda start, end: mr.JointTrajectory(start, end, 2.0, 6, 5), ANGLES, RATES
    ),
}
