"""`nn` and `optim` give PyTorch's numbers, and reject what it rejects."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2sad
from s2sad import nn, optim

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'", "ignore:invalid value")


def draw(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def grid(**choices):
    return [dict(zip(choices, row, strict=True)) for row in itertools.product(*choices.values())]


def tensor(x):
    return torch.tensor(np.asarray(x)) if isinstance(x, np.ndarray) else x


def compare(name, args, **options):
    theirs = getattr(torch.nn.functional, name)
    try:
        want = theirs(*map(tensor, args), **{k: tensor(x) for k, x in options.items()})
    except RuntimeError:
        with pytest.raises(ValueError):
            getattr(nn, name)(*args, **options)
    else:
        got = getattr(nn, name)(*args, **options)
        assert np.shape(got) == np.shape(want), options
        assert_allclose(got, want, atol=1e-12, err_msg=str(options))


@pytest.mark.parametrize("x", [draw(2, 4, 6, 5), draw(4, 3, 7)], ids=["batch", "single"])
def test_windows(x):
    common = {"stride": [1, 2, (3, 1)], "dilation": [1, (2, 3)]}
    for options in grid(**common, padding=[0, (1, 2), "same", "valid"], groups=[1, 2]):
        compare("conv2d", (x, draw(6, 4 // options["groups"], 3, 2), draw(6)), **options)
    for options in grid(**common, padding=[0, (1, 2)], output_padding=[0, 1], groups=[1, 2]):
        bias = draw(3 * options["groups"])
        compare("conv_transpose2d", (x, draw(4, 3, 3, 2), bias), **options)
    pooling = {"kernel_size": [1, 2, (4, 3)], "padding": [0, 1, 2], "ceil_mode": [False, True]}
    for options in grid(**common, **pooling, return_indices=[True]):
        compare("max_pool2d", (np.round(x),), **options)
    averaging = {"count_include_pad": [False, True], "divisor_override": [None, 3]}
    for options in grid(**pooling, **averaging, stride=[None, 1, 3]):
        compare("avg_pool2d", (x,), **options)


@pytest.mark.parametrize("shape", [(4,), (3, 4), (3, 4, 2)])
def test_cross_entropy(shape):
    x, axis = draw(*shape), min(len(shape) - 1, 1)
    choices = {"weight": [None, np.exp(draw(4))], "label_smoothing": [0, 0.2]}
    for options in grid(**choices, reduction=["mean", "sum", "none"]):
        labels = np.asarray(x.argmin(axis))
        compare("cross_entropy", (x, labels), **options)
        compare("cross_entropy", (x, labels), **options, ignore_index=int(labels.flat[0]))
        compare("cross_entropy", (x, nn.softmax(-x, axis)), **options)


def layers(module, dtype):
    return module.Sequential(
        module.Conv2d(2, 4, 3, padding=1, padding_mode="circular", dtype=dtype),
        module.BatchNorm2d(4, dtype=dtype),
        module.ReLU(inplace=True),
        module.MaxPool2d(2),
        module.Flatten(),
        module.Linear(16, 3, dtype=dtype),
    )


def test_training():
    nn.seed(0)
    ours, theirs = layers(nn, np.float64), layers(torch.nn, torch.float64)
    for mine, other in zip(ours.parameters(), theirs.parameters(), strict=True):
        other.data = tensor(mine)
    x, y = draw(5, 2, 4, 4), np.array([0, 1, 2, 2, 1])
    df = s2sad.grad(
        lambda: nn.cross_entropy(ours(x), y), None, params=ours.parameters(), backend="numpy"
    )
    for name, options in (
        ("SGD", {"momentum": 0.9, "dampening": 0.2}),
        ("SGD", {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
        ("Adam", {"betas": (0.8, 0.9), "weight_decay": 0.1}),
    ):
        mine = getattr(optim, name)(ours.parameters(), 0.01, **options)
        other = getattr(torch.optim, name)(theirs.parameters(), 0.01, **options)
        for _ in range(3):
            mine.step(df())
            other.zero_grad()
            torch.nn.functional.cross_entropy(theirs(tensor(x)), tensor(y)).backward()
            other.step()
        assert_allclose(ours.eval()(x), theirs.eval()(tensor(x)).detach(), err_msg=name)
        ours.train()
        theirs.train()
