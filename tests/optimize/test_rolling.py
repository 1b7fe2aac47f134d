"""What is written out many times compiles as a loop, and gives what the NumPy backend does."""

import dataclasses
import runpy

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2sad
from s2sad import nn
from tests.generated.interpreted import interpret_kernels
from tests.support.trees import leaves

RNG = np.random.default_rng(0)
X = RNG.normal(size=(3, 4))


def layers(count, widths=(4, 5, 3)):
    sizes = [widths[k % len(widths)] for k in range(count + 1)]
    return [
        (RNG.normal(size=pair) / 2, RNG.normal(size=pair[1]))
        for pair in zip(sizes, sizes[1:], strict=False)
    ]


def network(weights):
    h = X
    for w, bias in weights:
        h = np.tanh(h @ w + bias)
    return np.sum(h)


def residual(weights):
    h = X
    for w, bias in weights:
        h = h + np.maximum(h @ w + bias, 0.0) / 8
    return np.sum(h * h)


def penalised(weights):
    return network(weights) + sum(np.sum(w**2) for w, _ in weights) + weights[3][1][0]


def every_output(weights):
    h, seen = X, []
    for w, bias in weights:
        h = np.sin(h @ w + bias)
        seen.append(h)
    return sum(np.mean(h) * k for k, h in enumerate(reversed(seen)))


def branching(rates):
    total = 1.0
    for rate in rates.values():
        total = total * rate if rate > 1.0 else total + np.log(rate) ** 2
    return total


@dataclasses.dataclass
class Mode:
    amplitude: float
    shape: np.ndarray
    order: int


def in_place(modes):
    out = np.zeros(4)
    for mode in modes:
        out += mode.amplitude * np.cos(mode.order * mode.shape)
        out[mode.order % 4] *= 0.5
    return out @ out


def modes(count):
    return [Mode(0.1 * k, RNG.normal(size=(4, 2))[:, 0].copy(), k) for k in range(count)]


def rates(count):
    return {f"k{k}": 0.5 + (k % 7) / 8.1 for k in range(4 * count)}


CASES = {
    network: layers,
    residual: lambda count: layers(count, (4,)),
    penalised: layers,
    every_output: layers,
    branching: rates,
    in_place: modes,
}


def assert_same(got, wanted):
    for mine, theirs in zip(leaves(got), leaves(wanted), strict=True):
        assert (np.shape(mine), mine is None) == (np.shape(theirs), theirs is None)
        assert mine is None or np.allclose(mine, theirs, rtol=1e-9, atol=1e-12)


def kernel_lines(derivative, *args):
    source = derivative.source(*args, backend="numba")
    return source[source.index("def kernel") : source.index("run = kernel")].count("\n")


@pytest.mark.parametrize("f", CASES)
@pytest.mark.one_in(2)
def test_gradient(f, monkeypatch):
    if f is not penalised:
        interpret_kernels(monkeypatch.setattr, every_loop=False)
    derivative, given = s2sad.value_and_grad(f, backend="numba"), CASES[f](16)
    assert_same(derivative(given), s2sad.value_and_grad(f, backend="numpy")(given))
    assert kernel_lines(derivative, CASES[f](48)) < 1.2 * kernel_lines(derivative, given)


TRANSFORMS = {
    "jvp": lambda f, x, backend: s2sad.jvp(f, (x,), (x,), backend=backend),
    "vjp": lambda f, x, backend: s2sad.vjp(f, x, backend=backend)[1](2.0),
    "hvp": lambda f, x, backend: s2sad.hvp(f, backend=backend)(x, x),
    "jit": lambda f, x, backend: s2sad.jit(f, backend=backend)(x),
    "step": lambda f, x, backend: s2sad.jit(
        lambda x: [w - g for (w, _), (g, _) in zip(x, s2sad.grad(f)(x), strict=True)],
        backend=backend,
    )(x),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_other_transforms(name, monkeypatch):
    interpret_kernels(monkeypatch.setattr, every_loop=False)
    given = layers(10)
    assert_same(*(TRANSFORMS[name](network, given, backend) for backend in ("numba", "numpy")))


def test_a_stack_of_modules(monkeypatch):
    interpret_kernels(monkeypatch.setattr, every_loop=False)
    model = nn.Sequential(*(x for _ in range(12) for x in (nn.Linear(4, 4), nn.ReLU())))
    found = [
        s2sad.grad(model, None, params=model.parameters(), backend=backend)(X.astype(np.float32))
        for backend in ("numba", "numpy")
    ]
    for mine, theirs in zip(*found, strict=True):
        assert_allclose(mine, theirs, rtol=1e-4, atol=1e-6, strict=True)


def test_errors_keep_their_lines(tmp_path, monkeypatch):
    interpret_kernels(monkeypatch.setattr, every_loop=False)
    steps = "".join(f"    y = np.sin(y) * {1 + k / 50} + x[{k // 2}]\n" for k in range(60))
    text = f"import numpy as np\ndef f(x):\n    y = x\n{steps}    return np.sum(y)\n"
    (file := tmp_path / "long.py").write_text(text)
    f = runpy.run_path(str(file))["f"]
    derivative, x = s2sad.grad(f, backend="numba"), np.linspace(0.1, 0.9, 30)
    assert_allclose(derivative(x), s2sad.grad(f, backend="numpy")(x))
    with pytest.raises(IndexError) as caught:
        derivative(x[:25])
    assert [entry.lineno + 1 for entry in caught.traceback if entry.name == "f"] == [54]


@pytest.mark.exhaustive
def test_called_from_numba():
    def f(rates):
        total = 0.0
        for rate in rates:
            total += np.sum(np.sin(rate * total + rate))
        return total

    given = tuple(RNG.normal(size=2) for _ in range(9))
    slope = s2sad.grad(f).compile(given)
    assert_same(numba.njit(lambda x: slope(x))(given), s2sad.grad(f, backend="numpy")(given))
