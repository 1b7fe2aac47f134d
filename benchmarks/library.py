"""Time compiled library functions against NumPy's own, at a large size, the slowest first.

    python benchmarks/library.py [words]

With words, only the calls that have one of them.
"""

import os
import runpy
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np

import s2sad

# x and y: a million floats. s: x, sorted. k: integers below 1,000. t: 1,000 sorted floats.
# m: 1,000 x 1,000. a: 300 x 300, positive definite. p: 300,000 x 3.
CALLS = """
np.sum(x); np.prod(x); np.max(x); np.argmax(x); np.mean(x); np.std(x); np.median(x); np.ptp(x)
np.sum(m, 0); np.sum(m, 1); np.max(m, 0); np.argmax(m, 0); np.argmax(m, 1); np.var(m, 0)
np.cumsum(x); np.cumsum(m, 0); np.cumprod(x); np.maximum.accumulate(x); np.diff(x); np.gradient(x)
np.sort(x); np.argsort(x); np.sort(m, 1); np.sort(k); np.partition(x, 500); np.percentile(x, 30)
np.median(m, 0); np.unique(k); np.isin(k, k[:50]); np.searchsorted(t, x); np.digitize(x, t)
np.interp(x, t, t); np.interp(s, t, t); np.histogram(x, 100)[0]; np.histogram2d(x, y, 30)[0]
np.bincount(k, x); x[k]; x[x > 0.5]; np.nonzero(x > 0.5)[0]; np.where(x > y, x, y); np.any(x > 2)
np.count_nonzero(x > y); np.clip(x, 0.2, 0.7); np.nansum(x); np.nanmax(x); np.trapezoid(x)
np.exp(x); np.log(x); np.sin(x); np.tan(x); np.tanh(x); np.sinh(x); np.cosh(x); np.arctan(x)
np.arcsin(x); np.arctan2(x, y); x**y; x**1.7; np.cbrt(x); np.log10(x); np.log2(x); np.exp2(x)
np.hypot(x, y); np.logaddexp(x, y); np.round(x, 2); x % y; np.sinc(x); np.polyval(t[:9], x)
m.T.copy(); m + m.T; np.roll(m, 3, 1); np.flip(m).copy(); np.pad(m, 2, 'reflect'); np.tril(m)
np.concatenate([x, y]); np.stack([x, y], 1); np.tile(t, 1000); np.repeat(t, 1000); np.outer(t, t)
np.kron(a[:30, :30], a[:30, :30]); np.cross(p, p[::-1]); np.linalg.norm(p, axis=1); p @ a[:3, :3]
m @ m; m @ t; t @ m; x @ y; np.einsum('ij,ij->i', m, m); np.einsum('ij,kj->ik', a, a); np.cov(m)
np.convolve(x, t[:5]); np.convolve(x[:50000], t); np.fft.rfft(x); np.fft.fft2(m)
np.linalg.solve(a, a); np.linalg.inv(a); np.linalg.slogdet(a)[1]; np.linalg.cholesky(a)
np.linalg.eigvalsh(a); np.linalg.svd(a)[1]; np.linalg.qr(a)[1]
"""


def arguments() -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    x, y, root = rng.random(10**6), rng.random(10**6), rng.random((300, 300))
    given = {"x": x, "y": y, "s": np.sort(x), "k": rng.integers(1000, size=10**6)}
    given |= {
        "t": np.sort(rng.random(1000)),
        "m": y.reshape(1000, -1),
        "p": x[:900_000].reshape(-1, 3),
    }
    return given | {"a": root @ root.T + np.eye(300)}


def seconds(function, given: dict[str, np.ndarray]) -> float:
    return min(timeit.repeat(lambda: function(**given), number=1, repeat=4))


def main() -> None:
    calls = [call.strip() for call in CALLS.strip().replace("\n", ";").split(";")]
    calls = [call for call in calls if any(word in call for word in sys.argv[1:] or [""])]
    given, rows = arguments(), []
    with tempfile.TemporaryDirectory(prefix="s2sad-library-") as folder:
        os.environ["S2SAD_CACHE_DIR"] = folder
        lambdas = "".join(f"    lambda {', '.join(given)}: {call},\n" for call in calls)
        (file := Path(folder, "calls.py")).write_text(f"import numpy as np\nALL = [\n{lambdas}]\n")
        for call, plain in zip(calls, runpy.run_path(str(file))["ALL"], strict=True):
            compiled = s2sad.jit(plain, backend="numba")
            np.testing.assert_allclose(compiled(**given), plain(**given), 1e-7, 1e-7, err_msg=call)
            ours, theirs = seconds(compiled, given), seconds(plain, given)
            rows.append((ours / theirs, call, ours))
    for ratio, call, ours in sorted(rows, reverse=True):
        print(f"{call:<36}{ours * 1e3:9.3g} ms{ratio:8.2f} x NumPy's")


if __name__ == "__main__":
    main()
