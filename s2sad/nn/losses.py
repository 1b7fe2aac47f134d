"""Losses, and what goes with them."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad.hints import setting
from s2sad.nn.activations import log_softmax
from s2sad.nn.affine import require_fit


def _reduced(losses: Any, reduction: str, count: Any) -> Any:
    if reduction == "none":
        return losses
    if reduction == "sum":
        return np.sum(losses)
    if reduction != "mean":
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}")
    return np.sum(losses) / count


def _classes_last(scores: Any) -> Any:
    return scores if scores.ndim <= 2 else np.moveaxis(scores, 1, -1)


def _weighted(log_p: Any, weight: Any) -> Any:
    """`log_p` with its classes last, each times its weight."""
    scores = _classes_last(log_p)
    if weight is None:
        return scores
    require_fit(weight.shape == scores.shape[-1:], "a weight", weight, "an input", log_p)
    return scores * weight


def _label_loss(
    log_p: Any, target: Any, weight: Any, ignore_index: Any, reduction: str, smoothing: Any
) -> Any:
    scores = _weighted(log_p, weight)
    require_fit(target.shape == scores.shape[:-1], "a target", target, "an input", log_p)
    if target.dtype.kind not in "iu":
        raise TypeError(f"class labels must be integers, not {target.dtype}")
    classes, labels = scores.shape[-1], target.ravel().astype(np.int64)
    counts = labels != ignore_index
    labels = np.where(counts, labels, 0)
    if np.any((labels < 0) | (labels >= classes)):
        raise IndexError(f"a target is not one of the {classes} classes")
    rows = scores.reshape(len(labels), classes)
    picked = rows[np.arange(len(labels)), labels]
    if smoothing != 0:
        picked = (1 - smoothing) * picked + smoothing * np.mean(rows, 1)
    shares = counts if weight is None else np.where(counts, weight[labels], 0)
    losses = np.where(counts, -picked, 0).reshape(target.shape)
    return _reduced(losses, reduction, np.sum(shares.astype(losses.dtype)))


def nll_loss(
    input: Any,
    target: Any,
    weight: Any = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Any:
    """As `cross_entropy` with labels, for an input that is log-probabilities already."""
    return _label_loss(input, np.asarray(target), weight, ignore_index, reduction, 0)


def cross_entropy(
    input: Any,
    target: Any,
    weight: Any = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0,
) -> Any:
    """The loss of logits (classes,) or (batch, classes, ...).

    `target` is integer labels, without the axis of the classes, or probabilities like `input`.
    """
    smoothing, target = setting(label_smoothing), np.asarray(target)
    if not 0 <= smoothing <= 1:
        raise ValueError(f"label_smoothing must be between 0 and 1, not {smoothing}")
    log_p = log_softmax(input, min(input.ndim - 1, 1))
    if target.ndim != input.ndim or target.dtype.kind != "f":
        return _label_loss(log_p, target, weight, ignore_index, reduction, smoothing)
    require_fit(target.shape == input.shape, "a target", target, "an input", input)
    scores = _weighted(log_p, weight)
    wanted = (1 - smoothing) * _classes_last(target) + smoothing / scores.shape[-1]
    losses = -np.sum(wanted * scores, -1)
    return _reduced(losses, reduction, losses.size)


def mse_loss(input: Any, target: Any, *, reduction: str = "mean") -> Any:
    """Squared error. The shapes must be equal: broadcasting here is nearly always a mistake."""
    require_fit(target.shape == input.shape, "a target", target, "an input", input)
    return _reduced((input - target) ** 2, reduction, input.size)


def one_hot(tensor: Any, num_classes: int = -1, *, dtype: Any = np.int64) -> Any:
    """A new last axis that is 1 at each label. By default it ends at the largest label."""
    labels = np.asarray(tensor)
    if labels.dtype.kind not in "iu":
        raise TypeError(f"class labels must be integers, not {labels.dtype}")
    classes = int(np.max(labels)) + 1 if num_classes == -1 else num_classes
    if np.any((labels < 0) | (labels >= classes)):
        raise ValueError(f"a label is not one of the {classes} classes")
    return (labels[..., None] == np.arange(classes)).astype(dtype)


def _areas(boxes: Any) -> Any:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def box_iou(boxes1: Any, boxes2: Any) -> Any:
    """Intersection over union for each pair of boxes, which are rows (x1, y1, x2, y2)."""
    if boxes1.shape[1:] != (4,) or boxes2.shape[1:] != (4,):
        raise ValueError(
            f"expected boxes of shapes (n, 4) and (m, 4), got {boxes1.shape} and {boxes2.shape}"
        )
    low = np.maximum(boxes1[:, None, :2], boxes2[:, :2])
    sides = np.maximum(np.minimum(boxes1[:, None, 2:], boxes2[:, 2:]) - low, 0)
    shared = sides[..., 0] * sides[..., 1]
    return shared / (_areas(boxes1)[:, None] + _areas(boxes2) - shared)
