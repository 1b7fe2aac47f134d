"""pandas' methods on tables that are differentiated, against pandas and finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2sad
from tests.support.modules import imported

pd = pytest.importorskip("pandas")
W = np.array([0.7, -0.4])


def table(**changes):
    columns = {
        "a": [1.0, 2.0, 0.6, 3.0, -1.5, 0.25, 4.0],
        "y": [np.nan, 0.5, 2.5, np.nan, np.nan, 1.0, -2.0],
        "n": [2, -1, 4, 2, 4, 4, 7],
        "site": ["q", "p", "q", None, "r", "p", "q"],
        "kind": pd.Categorical(list("babbaab"), categories=list("cba")),
    }
    return pd.DataFrame(columns | changes, index=[5, 3, 9, 1, 0, 2, 8])


def entries(s, f, t, w):
    return (
        s.where(s > 0),
        s.where(lambda x: x > 0.5, w[1]),
        s.mask(t.a > 1, w[1] * t.a),
        f.where(f > 0, 0.0),
        t.a.where(t.n > 2, w[0]),
        s.fillna(w[1] * t.a),
        s.clip(t.a * w[1], 1.0),
        s.clip(upper=w[0]),
        s.clip(1.0, w[1]),
        s.clip(np.nan, t.y * 0.5),
        s.between(0, 1, "left"),
        s.rsub(w[1]).div(t.a),
        f.sub(f.mean(axis=1), axis=0).y,
        pd.isna(s) | s.notnull() & pd.notna(w[0]),
        f.dropna(),
        s.head(3),
        s.loc[t.a > 0].tail(2),
        (w[0] * t.a).apply(lambda x: x * w[1] if x > 0 else 0).map(np.sin),
    )


def down_the_rows(s, f, t, w):
    return (
        s.shift(),
        s.shift(-2, fill_value=w[1]),
        s.shift(len(s) + 2),
        t.n.shift(1),
        t.n.shift(1, fill_value=0),
        t.n.diff(-1),
        f.diff(2),
        f.diff(axis=1),
        s.pct_change(fill_method=None),
        s.ffill(),
        f.bfill(),
        s.cumprod(),
        np.cumsum(f, axis=1),
        s.cummax(),
        s[1:].cummin(skipna=False),
    )


def reductions(s, f, t, w):
    empty = s[s > 100]
    return (
        (
            s.count() * w[0],
            s.sem(),
            s.quantile(0.3),
            s.median(),
            s.corr(t.a * w[1]),
            s.cov(t.a, ddof=0),
        ),
        (empty.max(), empty.sum(), empty.mean(), empty.std(), empty.median()),
        (s.min(skipna=False), s.var(skipna=False), s.sum(min_count=5), s.prod(min_count=4)),
        f.max(axis=1),
        f.var(axis="columns"),
    )


def rolling(s, f, t, w):
    spiked, later = s.mask(t.n == 7, np.inf), s * 2
    windows = later.rolling(2)
    later += 1
    return (
        windows.min(),
        (s if w[0] > 0 else t.a).rolling(2).sum().to_numpy(),
        s.rolling(2).sum(),
        s.rolling(2, 0).sum(),
        spiked.rolling(4, min_periods=1, center=True).mean(),
        f.rolling(3, min_periods=2).std(),
        s.rolling(window=20, min_periods=2, center=True).var(ddof=0),
        s.rolling(3, 1).max(),
        t.n.rolling(2).mean(),
    )


def expanding(s, f, t, w):
    return (
        f.expanding().mean(),
        s.expanding(2).var(),
        s.expanding().min(),
        t.y.ewm(alpha=w[0]).mean(),
        s.ewm(span=4, adjust=False, min_periods=2).mean(),
        f.ewm(halflife=w[0], ignore_na=True).mean(),
        s.ewm(com=w[0], adjust=False, ignore_na=True).mean(),
    )


def grouped(s, f, t, w):
    return (
        s.groupby(t.site).sum() * t.groupby("site").a.mean(),
        s.groupby(t.site, sort=False).mean(),
        s - s.groupby(t["site"]).transform("mean"),
        f.groupby(t.kind, observed=False).sum(),
        s.groupby(t.kind, observed=True).std(),
        s.groupby(t.n).agg("max"),
        s.groupby(t.n % 3).count(),
        t.n.groupby(t.kind, observed=True).transform("sum"),
        f.groupby(t.a.to_numpy() > 0).var() + f.groupby(t.a > 1).min(),
        s.groupby(t.y.abs() // 2).transform("sum"),
    )


def applied(use):
    def f(w, t):
        return use(w[0] * t.y + w[1] ** 2, t[["a", "y"]] * w, t, w)

    return f


def flat(results):
    return np.concatenate([np.ravel(np.asarray(x, float)) for x in results])


def check(f, backend, t):
    direction = np.array([0.6, 1.1])
    value, slope = s2sad.jvp(f, (W, t), (direction, None), backend=backend)
    wanted = f(W, t)
    for ours, theirs in zip(value, wanted, strict=True):
        assert_allclose(ours, np.asarray(theirs), strict=True)
    ahead, behind = (flat(f(W + h * direction, t)) for h in (1e-6, -1e-6))
    is_number = np.isfinite(flat(wanted))
    slope = [np.zeros(np.shape(y)) if x is None else x for x, y in zip(slope, value, strict=True)]
    assert_allclose(flat(slope)[is_number], (ahead - behind)[is_number] / 2e-6, 1e-6, 1e-7)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("use", [entries, down_the_rows, reductions, rolling, expanding, grouped])
@pytest.mark.one_in(2)
def test_methods_mean_what_they_mean_to_pandas(use):
    check(applied(use), "numpy", table())


def with_dtypes(w, t):
    narrow, clipped = t.a.astype(np.float32), (t.a * w[0]).clip()
    alias = clipped.clip(np.nan)
    alias += w[1]
    half = np.float64(len(t)) / 14
    kept = t.n.where(t.n > 2, 3.0), t.n.mask(t.n > 2, 0.5), t.n.clip(0.0, 5.0)
    return clipped, narrow * half, np.subtract(half, narrow), narrow * np.array(2.0), *kept


BACKWARDS = table().index[::-1]


def made_here(w, t):
    s = pd.Series(w[0] * t.a.to_numpy(), index=t.index)
    frame = pd.DataFrame({"s": s * t.y, "cube": s.to_numpy() ** 3})
    constant = pd.Series(np.arange(7.0), s.index)
    aligned = pd.Series(np.arange(7.0), t.index) + pd.Series(np.arange(7.0), BACKWARDS)
    s.name, is_large = "scaled", np.zeros(7, bool)
    np.greater(s, t.y, out=is_large, where=t.n > 2)
    wide = pd.DataFrame(np.outer(s * is_large, w), t.index, columns=["u", "v"])
    return frame.mean(), frame.cube - wide.v, constant * w[1], w[0] * aligned.to_numpy()


@pytest.mark.parametrize("f", [with_dtypes, made_here])
def test_dtypes_aliases_and_new_tables(f):
    check(f, "numpy", table())


@pytest.mark.parametrize(
    ("f", "named"),
    [
        (lambda w, t: w * ((t.n + 2**60).where(t.n > -5) % 2).sum(), "too large"),
        (lambda w, t: (pd.Series(w * t.a.to_numpy()) * t.a).sum(), "disagree"),
        (lambda w, t: w * len(pd.Series(w * t.a, name="b").name), "no derivative"),
        (lambda w, t: (pd.Series([w]) * pd.Series([w, w])).sum(), "disagree"),
    ],
)
def test_what_pandas_would_do_otherwise_is_refused(f, named):
    with pytest.raises(s2sad.UnsupportedError, match=named):
        s2sad.grad(f, backend="numpy")(2.0, table())


def features(w, t):
    s = (w[0] * t.y).rolling(2, min_periods=1).sum().shift().fillna(w[1])
    return (s.groupby(t.site).sum() ** 2).sum()


def test_the_gradient_is_compiled_and_follows_the_keys():
    derivative = s2sad.value_and_grad(features, backend="numba")
    for t in (table(), table(site=list("aabbccd"))):
        value, gradient = derivative(W, t)
        slopes = [(features(W + h, t) - features(W - h, t)) / 2e-6 for h in 1e-6 * np.eye(2)]
        assert_allclose([value, *gradient], [features(W, t), *slopes], rtol=1e-6)


def by_key(w, s, key):
    return ((w * s).groupby(key).mean() ** 2).sum()


@pytest.mark.parametrize("convert", [np.array, pd.Categorical, pd.Index])
def test_a_key_need_not_be_a_series(convert):
    s, key = table().a, convert(list("xyxzzyx"))
    assert_allclose(s2sad.grad(by_key, backend="numpy")(1.0, s, key), 2 * by_key(1.0, s, key))


def test_a_key_that_is_left_to_pandas_must_agree_too():
    def f(w, s, key):
        return by_key(w, s, key) * key.nunique()

    derivative, t = s2sad.grad(f, backend="numpy"), table()
    assert_allclose(derivative(1.0, t.a, t.site), 2 * f(1.0, t.a, t.site))
    with pytest.raises(s2sad.UnsupportedError, match="disagree"):
        derivative(1.0, t.a, t.site[::-1])


def test_exported_source_does_not_keep_the_groups(tmp_path):
    t = table()
    source = s2sad.grad(by_key, backend="numpy").source(1.0, t.a, t.site)
    with imported(source, tmp_path / "adjoint.py") as module, pytest.raises(TypeError):
        module.grad_by_key(1.0, t.a, t.kind)


@pytest.mark.parametrize(
    ("use", "named"),
    [
        (lambda s, t: s.rolling(2, closed="left").sum(), "`closed` of `rolling`"),
        (lambda s, t: s.rolling(2).skew(), "`skew`"),
        (lambda s, t: s.ffill(limit=1), "`limit` of `ffill`"),
        (lambda s, t: s.where(s > 0, inplace=True), "`inplace` of `where`"),
        (lambda s, t: s.groupby(t.site, dropna=False).sum(), "`dropna` of `groupby`"),
        (lambda s, t: s.groupby(t.site).sum(min_count=2), "`min_count` of `sum`"),
        (lambda s, t: s.where(t.a[::-1] > 0), "disagree"),
        (lambda s, t: s.groupby(t.n[::-1]).sum(), "disagree"),
        (lambda s, t: s.groupby(t.site).sum() + s.groupby(t.n).sum(), "disagree"),
        (lambda s, t: s.groupby(t.n % 2).sum() + s.groupby(t.n % 2 + 1).sum(), "disagree"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(use, named):
    with pytest.raises(s2sad.UnsupportedError, match=named):
        s2sad.grad(lambda w, t: use(w * t.y, t).sum(), backend="numpy")(2.0, table())


def test_a_gap_in_nullable_numbers_is_not_taken_for_nan():
    def f(w, s):
        return ((w * s).shift() != 0).sum() * w

    derivative = s2sad.grad(f, backend="numpy")
    assert derivative(2.0, table().a) == 7
    with pytest.raises(s2sad.UnsupportedError, match="nullable"):
        derivative(2.0, table().a.astype("Float64"))
