"""The functions of `nn`, against their definitions written as loops, and finite differences."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2sad
from s2sad import nn


def draw(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def looped_conv(x, w, stride, padding, dilation, groups):
    x = np.pad(x, [(0, 0)] * 2 + [(padding, padding)] * (x.ndim - 2))
    counts = (np.array(x.shape[2:]) - dilation * (np.array(w.shape[2:]) - 1) - 1) // stride + 1
    out = np.zeros((len(x), len(w), *counts))
    for n, o, *place in np.ndindex(out.shape):
        for c, *tap in np.ndindex(w.shape[1:]):
            channel = o // (len(w) // groups) * w.shape[1] + c
            at = np.multiply(place, stride) + np.multiply(tap, dilation)
            out[(n, o, *place)] += w[(o, c, *tap)] * x[(n, channel, *at)]
    return out


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("options", [(1, 0, 1, 1), (2, 1, 2, 2), (3, 2, 1, 1)])
def test_convolution_and_its_transpose(rank, options):
    stride, padding, dilation, groups = options
    x, w = draw(2, 2, *(5, 4, 3)[:rank]), draw(4, 2 // groups, *(3, 2, 2)[:rank])
    y = getattr(nn, f"conv{rank}d")(x, w, None, *options)
    assert_allclose(y, looped_conv(x, w, *options), atol=1e-12)

    spans = dilation * (np.array(w.shape[2:]) - 1) + 1
    extra = ((np.array(x.shape[2:]) + 2 * padding - spans) % stride).tolist()
    u, transpose = draw(*y.shape), getattr(nn, f"conv_transpose{rank}d")
    back = transpose(u, w, None, stride, padding, extra, groups, dilation)
    assert np.vdot(back, x) == pytest.approx(np.vdot(u, y))


def test_pooling_by_definition():
    x = draw(2, 5, 6)
    largest, where = nn.max_pool2d(x, (2, 3), 2, return_indices=True)
    mean = nn.avg_pool2d(x, (2, 3), 2)
    for c, i, j in np.ndindex(2, 2, 2):
        window = x[c, 2 * i : 2 * i + 2, 2 * j : 2 * j + 3]
        assert largest[c, i, j] == window.max() == x[c].flat[where[c, i, j]]
        assert mean[c, i, j] == pytest.approx(window.mean())


def test_ties_and_kinks():
    df = s2sad.grad(lambda x: nn.max_pool2d(x, 2), backend="numpy")
    assert df(np.ones((1, 2, 2))).ravel().tolist() == [1, 0, 0, 0]
    assert s2sad.grad(nn.relu, backend="numpy")(np.array([-1.0, 0, 1])).tolist() == [0, 0, 1]
    assert np.isnan(nn.max_pool2d(np.array([[[1.0, np.nan], [3.0, 2.0]]]), 2)).all()


def test_extreme_logits():
    x = np.array([[1000.0, -1000.0], [-np.inf, -np.inf]])
    assert nn.logsumexp(x, 1).tolist() == [1000, -np.inf]
    assert nn.sigmoid(x[0]).tolist() == nn.softmax(x[0], 0).tolist() == [1, 0]
    masked = np.array([[0.0, 0.0, -np.inf]])
    slope = s2sad.grad(nn.cross_entropy, backend="numpy")(masked, np.array([0]))
    assert_allclose(slope, [[-0.5, 0.5, 0]])


def test_one_hot_and_box_iou():
    assert nn.one_hot([2, 0]).tolist() == [[0, 0, 1], [1, 0, 0]]
    boxes = np.array([[0.0, 0, 2, 2], [1, 1, 3, 3], [5, 5, 6, 6]])
    assert_allclose(nn.box_iou(boxes[:1], boxes), [[1, 1 / 7, 0]])
    with pytest.raises(ValueError, match="3 classes"):
        nn.one_hot([3], 3)
    with pytest.raises(IndexError, match="2 classes"):
        nn.cross_entropy(draw(1, 2), [-1])


LABELS = np.array([[0, 2], [-100, 1]])
SMOOTH = {
    "conv": (lambda x, w, b: nn.conv2d(x, w, b, 1, "same", 2, 2), (2, 4, 3), (2, 1, 2, 3), (2,)),
    "transposed": (lambda x, w: nn.conv_transpose1d(x, w, None, 2, 1, 1), (2, 2, 3), (2, 3, 2)),
    "max_pool": (lambda x: nn.max_pool2d(x, 3, 2, 1, ceil_mode=True), (2, 1, 4, 5)),
    "avg_pool": (lambda x: nn.avg_pool2d(x, 3, 2, 1, True, False), (2, 4, 5)),
    "batch_norm": (lambda x, w: nn.batch_norm(x, None, None, w, w, True), (3, 2, 2), (2,)),
    "linear": (lambda x, w: nn.logsumexp(nn.linear(x, w), (0, 2)), (2, 2, 3), (4, 3)),
    "labels": (
        lambda x, w: nn.cross_entropy(x, LABELS, w * w, label_smoothing=0.1),
        (2, 3, 2),
        (3,),
    ),
    "soft": (lambda x, t: nn.cross_entropy(nn.sigmoid(x), nn.softmax(t, 1)), (2, 3), (2, 3)),
    "dropout": (lambda x: nn.dropout(x, 0.3, rng=np.random.default_rng(0)), (9,)),
}


@pytest.mark.parametrize("name", SMOOTH)
def test_gradients_in_float32(name):
    f, *shapes = SMOOTH[name]
    args, steps = [draw(*s) for s in shapes], [draw(*s, 1)[..., 0] for s in shapes]
    narrow = [x.astype(np.float32) for x in args]

    def loss(*args):
        return np.sum(np.sin(f(*args)))

    def moved(by):
        return loss(*[x + by * step for x, step in zip(args, steps, strict=True)])

    df = s2sad.value_and_grad(loss, tuple(range(len(args))), backend="numpy")
    value, gradients = df(*narrow)
    assert value.dtype == f(*narrow).dtype == np.float32
    assert value == pytest.approx(moved(0), rel=1e-4)
    slope = sum(map(np.vdot, gradients, steps))
    assert slope == pytest.approx((moved(1e-6) - moved(-1e-6)) / 2e-6, rel=1e-3)


@pytest.mark.parametrize(
    ("f", "first", "second"),
    [
        (nn.linear, (2, 3), (2, 4)),
        (nn.conv2d, (1, 2, 4, 4), (1, 3, 2, 2)),
        (nn.conv2d, (4, 4), (1, 1, 2, 2)),
        (nn.conv1d, (1, 1, 2), (1, 1, 3)),
        (nn.conv_transpose2d, (1, 2, 4, 4), (3, 1, 2, 2)),
        (nn.box_iou, (2, 4), (2, 3)),
        (nn.cross_entropy, (2, 3), (3, 3)),
        (nn.mse_loss, (2, 1), (2,)),
        (lambda x, w: nn.batch_norm(x, w, w), (2, 3), (2,)),
    ],
)
def test_a_wrong_shape_is_named_with_the_other(f, first, second):
    for function in (f, s2sad.grad(f, backend="numpy")):
        with pytest.raises(ValueError, match=re.escape(str(first))) as raised:
            function(draw(*first), draw(*second))
        assert str(second) in str(raised.value)
