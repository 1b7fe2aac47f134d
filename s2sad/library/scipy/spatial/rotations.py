"""`Rotation`, as unit quaternions with the scalar last. It is smooth at the identity."""

import math
from typing import Any

import numpy as np

from s2sad.frontend.core.context import Context
from s2sad.frontend.core.registry import native
from s2sad.library.intrinsics import fixed, static
from s2sad.library.numpy._arguments import converted, pick, refuse_unless
from s2sad.library.numpy._optional import named, when_needed
from s2sad.library.scipy._models import is_a, made, models, opened
from s2sad.library.scipy._solving import following

_NAME = "spatial.transform.Rotation"
# Below this squared length a series in it takes over, since its root has no slope at 0.
_SMALL = 2e-3
_SINC = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(6))
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in range(6))
_ARCTANGENT = tuple((-1) ** k / (2 * k + 1) for k in range(9))


def _series(coefficients: Any, x: Any) -> Any:
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def _parts(a: Any, count: int) -> Any:
    """Along the last axis."""
    a = np.asarray(a, np.float64)
    if a.ndim == 0 or a.shape[-1] != count:
        raise ValueError("the last axis of this array has the wrong length")
    return [a[k] if a.ndim == 1 else a[..., k] for k in tuple(range(count))]


def _joined(parts: Any) -> Any:
    return np.stack(parts, -1) if np.ndim(parts[0]) else np.array(parts)


def _dot(p: Any, q: Any) -> Any:
    terms = [a * b for a, b in zip(p, q, strict=True)]
    return sum(terms[1:], terms[0])


def _cross(p: Any, q: Any) -> Any:
    return [p[j] * q[k] - p[k] * q[j] for j, k in ((1, 2), (2, 0), (0, 1))]


def _product(p: Any, q: Any) -> Any:
    across = _cross(p, q)
    vector = [p[3] * q[k] + q[3] * p[k] + across[k] for k in (0, 1, 2)]
    return [*vector, p[3] * q[3] - _dot(p[:3], q[:3])]


def _unit(q: Any) -> Any:
    length = np.sqrt(_dot(q, q))
    if not np.all(fixed(length) > 0):
        raise ValueError("Found zero norm quaternions in `quat`.")
    return [x / length for x in q]


def _canonical(q: Any) -> Any:
    """Its first entry that is not zero is positive, counting from the scalar."""
    leading = fixed(q[2])
    for k in (1, 0, 3):
        leading = pick(fixed(q[k]) != 0, fixed(q[k]), leading)
    return [pick(leading < 0, -1.0, 1.0) * x for x in q]


def _rotation(q: Any) -> Any:
    return made(_NAME, quat_=_joined(q), normalize_=False)


def _axes(seq: str) -> Any:
    """In the order in which they are applied, about axes that stay still."""
    axes = ["xyz".find(letter) for letter in seq.lower()]
    is_repeated = any(a == b for a, b in zip(axes, axes[1:], strict=False))
    if not 1 <= len(seq) <= 3 or -1 in axes or is_repeated or not (seq.islower() or seq.isupper()):
        raise ValueError("Expected up to 3 axes from 'xyz' or from 'XYZ', no two in a row alike")
    return axes if seq.islower() else axes[::-1]


@models(_NAME)
class _Rotation:
    maker = None

    @staticmethod
    def fields_of(real: Any) -> Any:
        return {"quat_": real.as_quat(), "normalize_": False}

    @property
    def single(self: Any) -> Any:
        return self.quat_.ndim == 1

    @property
    def shape(self: Any) -> Any:
        return self.quat_.shape[:-1]

    def __len__(self: Any) -> Any:
        if self.single:
            raise TypeError("Single rotation has no len().")
        return len(self.quat_)

    def __getitem__(self: Any, indexer: Any) -> Any:
        if self.single:
            raise TypeError("Single rotation is not subscriptable.")
        return _rotation(_parts(self.quat_[indexer, ...], 4))

    def __mul__(self: Any, other: Any) -> Any:
        if not is_a(other, _NAME):
            return NotImplemented
        return _rotation(_unit(_product(_parts(self.quat_, 4), _parts(opened(other).quat_, 4))))

    def __pow__(self: Any, n: Any) -> Any:
        keeps_sign = (abs(fixed(n)) == 1) & (fixed(self.quat_[..., 3:]) < 0)
        found = from_rotvec(n * self.as_rotvec()).quat_
        return _rotation(_parts(np.where(keeps_sign, -found, found), 4))

    def inv(self: Any) -> Any:
        x, y, z, w = _parts(self.quat_, 4)
        return _rotation([-x, -y, -z, w])

    def apply(self: Any, vectors: Any, inverse: Any = False) -> Any:
        q, v = _parts((self.inv() if inverse else self).quat_, 4), _parts(vectors, 3)
        once = _cross(q, v)
        twice = _cross(q, once)
        return _joined([v[k] + 2 * (q[3] * once[k] + twice[k]) for k in (0, 1, 2)])

    def as_quat(self: Any, canonical: Any = False, *, scalar_first: Any = False) -> Any:
        q = _canonical(_parts(self.quat_, 4)) if canonical else _parts(self.quat_, 4)
        return _joined([q[3], *q[:3]] if scalar_first else q)

    def as_matrix(self: Any) -> Any:
        x, y, z, w = _parts(self.quat_, 4)
        first = [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)]
        second = [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)]
        third = [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)]
        return _joined(first + second + third).reshape((*self.shape, 3, 3))

    def as_rotvec(self: Any, degrees: Any = False) -> Any:
        *v, w = _canonical(_parts(self.quat_, 4))
        is_small = fixed(_dot(v, v)) < _SMALL
        length, near = np.sqrt(pick(is_small, 1.0, _dot(v, v))), pick(is_small, w, 1.0)
        series = _series(_ARCTANGENT, _dot(v, v) / (near * near)) / near
        scale = pick(is_small, series, np.arctan2(length, w) / length)
        return _joined([(360 / np.pi if degrees else 2.0) * scale * x for x in v])

    def as_mrp(self: Any) -> Any:
        *v, w = _parts(self.quat_, 4)
        return _joined([x / (w + pick(fixed(w) < 0, -1.0, 1.0)) for x in v])

    def magnitude(self: Any) -> Any:
        return np.linalg.norm(self.as_rotvec(), axis=-1)

    def as_euler(
        self: Any, seq: Any, degrees: Any = False, *, suppress_warnings: Any = False
    ) -> Any:
        """By Bernardes and Viollet's method (2022)."""
        (i, j, last), q = _axes(seq), _parts(self.quat_, 4)
        k = 3 - i - j
        parity = (i - j) * (j - k) * (k - i) // 2
        a, b, c, d = q[3], q[i], q[j], parity * q[k]
        if last != i:
            a, b, c, d = a - c, b + d, c + a, d - b
        tilt = 2 * np.arctan2(np.hypot(c, d), np.hypot(a, b))
        reason = "Euler angles have no derivative in gimbal lock"
        is_free = np.abs(fixed(tilt) - np.pi / 2) < np.pi / 2 - 1e-7
        refuse_unless(np.all(is_free), reason, "use another sequence, or as_rotvec")
        mean, half = np.arctan2(b, a), np.arctan2(d, c)
        angles = [mean - half, tilt, mean + half]
        if last != i:
            angles = [mean - half, tilt - np.pi / 2, parity * (mean + half)]
        found = _joined(angles if seq.islower() else angles[::-1])
        found = found - 2 * np.pi * np.sign(fixed(found)) * (np.abs(fixed(found)) > np.pi)
        return np.degrees(found) if degrees else found


@when_needed(_NAME)
def rotation(quat: Any, normalize: Any = True, copy: Any = True, scalar_first: Any = False) -> Any:
    q = _parts(quat, 4)
    q = [*q[1:], q[0]] if scalar_first else q
    return _rotation(_unit(q) if normalize else q)


@when_needed(f"{_NAME}.from_quat")
def from_quat(quat: Any, *, scalar_first: Any = False) -> Any:
    return rotation(quat, scalar_first=scalar_first)


@when_needed(f"{_NAME}.identity")
def identity(num: Any = None) -> Any:
    quat = np.zeros(4 if num is None else (num, 4))
    quat[..., 3] = 1.0
    return _rotation(_parts(quat, 4))


@when_needed(f"{_NAME}.from_rotvec")
def from_rotvec(rotvec: Any, degrees: Any = False) -> Any:
    v = [(np.pi / 360 if degrees else 0.5) * x for x in _parts(rotvec, 3)]
    square = _dot(v, v)
    is_small = fixed(square) < _SMALL
    angle = np.sqrt(pick(is_small, 1.0, square))
    scale = pick(is_small, _series(_SINC, square), np.sin(angle) / angle)
    return _rotation(
        [*[scale * x for x in v], pick(is_small, _series(_COSINE, square), np.cos(angle))]
    )


@when_needed(f"{_NAME}.from_mrp")
def from_mrp(mrp: Any) -> Any:
    v = _parts(mrp, 3)
    scale = 2 / (1 + _dot(v, v))
    return _rotation([*[scale * x for x in v], scale - 1])


@native
def _lone_axis_rank(cx: Context) -> int:
    """Up to this rank, angles about a single axis need no array axis of their own."""
    return int(not named(_NAME).from_euler("x", [0.0]).single)


@when_needed(f"{_NAME}.from_euler")
def from_euler(seq: Any, angles: Any, degrees: Any = False) -> Any:
    axes, angles, q = _axes(seq), converted(angles, np.float64), None
    is_lone = len(axes) == 1 and angles.ndim <= _lone_axis_rank()
    turns = [angles] if is_lone else _parts(angles, len(axes))
    for axis, angle in zip(axes, turns if seq.islower() else turns[::-1], strict=True):
        half = (np.pi / 360 if degrees else 0.5) * angle
        vector = [np.sin(half) if k == axis else np.zeros_like(half)[()] for k in (0, 1, 2)]
        q = [*vector, np.cos(half)] if q is None else _product([*vector, np.cos(half)], q)
    return _rotation(q)


def _nearest_orthogonal(m: Any) -> Any:
    """By Newton's iteration, with steps to spare, since each doubles the orders that are right."""
    x, settled = m.copy(), 0
    while settled < 2:
        cofactors = np.cross(np.roll(x, -1, -2), np.roll(x, 1, -2))
        volume = np.sum(x * cofactors, (-2, -1), keepdims=True) / 3
        if not np.all(fixed(volume) > 0):
            raise ValueError("Non-positive determinant in a rotation matrix")
        before, x = fixed(x), (x / np.cbrt(volume) + cofactors / np.cbrt(volume) ** 2) / 2
        settled += not np.any(np.abs(fixed(x) - before) > 1e-9)
    # SciPy leaves one that is nearly orthogonal as it is.
    is_kept = np.isclose(fixed(m) @ fixed(m).mT, np.eye(3), atol=1e-12)
    return following(np.where(np.all(is_kept, (-2, -1), keepdims=True), fixed(m), fixed(x)), x)


@when_needed(f"{_NAME}.from_matrix")
def from_matrix(matrix: Any, *, assume_valid: Any = False) -> Any:
    m = np.asarray(matrix, np.float64)
    if m.ndim < 2 or m.shape[-2:] != (3, 3):
        raise ValueError("Expected `matrix` to have shape (..., 3, 3)")
    m = m if static(assume_valid) else _nearest_orthogonal(m)
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = [_parts(m[..., k, :], 3) for k in (0, 1, 2)]
    # Each row is a multiple of the quaternion. That with the largest diagonal entry is accurate.
    rows = (
        (1 + xx - yy - zz, xy + yx, xz + zx, zy - yz),
        (xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx),
        (xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy),
        (zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz),
    )
    q, best = rows[0], fixed(xx)
    for row, size in zip(rows[1:], (yy, zz, xx + yy + zz), strict=True):
        q = tuple([pick(fixed(size) > best, new, old) for new, old in zip(row, q, strict=True)])
        best = np.maximum(best, fixed(size))
    return _rotation(_unit(q))


@when_needed(f"{_NAME}.concatenate")
def concatenate(rotations: Any) -> Any:
    if is_a(rotations, _NAME):
        return opened(rotations)
    return _rotation(_parts(np.concatenate([np.atleast_2d(r.as_quat()) for r in rotations]), 4))
