"""CuPy, played by NumPy and SciPy on the memory of the simulator or of the stand-in driver.

Like the real one, its arrays do not mix with the host's, its complex vectors have other phases than
LAPACK's, and its transforms to real numbers take only Hermitian input.
"""

import contextlib
import sys
import types

import numpy as np
import scipy.linalg


def _bare(x):
    if isinstance(x, tuple | list):
        return type(x)(map(_bare, x))
    assert not isinstance(x, np.ndarray), "an array of the host's has met one of the device's"
    return x.entries if isinstance(x, Array) else x


def _wrapped(x):
    if isinstance(x, tuple) and any(isinstance(part, np.ndarray) for part in x):
        return tuple(map(_wrapped, x))
    return Array(np.asarray(x)) if isinstance(x, np.ndarray | np.generic) else x


def on_device(f):
    return lambda *args, **named: _wrapped(f(*_bare(args), **{k: _bare(named[k]) for k in named}))


class Array(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, entries):
        self.entries = entries

    def __array__(self, *_, **__):
        raise TypeError("CuPy never copies to the host by itself")

    def __array_ufunc__(self, ufunc, method, *args, **named):
        return on_device(getattr(ufunc, method))(*args, **named)

    def __array_function__(self, function, _, args, named):
        return on_device(function)(*args, **named)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self.entries, name)
        return on_device(found) if callable(found) else _wrapped(found)

    def __len__(self):
        return len(self.entries)

    def __getitem__(self, index):
        return _wrapped(self.entries[_bare(index)])

    def __setitem__(self, index, value):
        self.entries[_bare(index)] = _bare(value)


def asarray(x):
    if interface := getattr(x, "__cuda_array_interface__", None):  # on the stand-in
        described = {key: interface[key] for key in ("shape", "typestr", "strides", "data")}
        viewed = types.SimpleNamespace(__array_interface__={**described, "version": 3}, owner=x)
        return Array(np.asarray(viewed) if x.size else np.empty(x.shape, x.dtype))
    return x if isinstance(x, Array) else Array(np.asarray(x))


def _turns(vectors):
    return np.exp(0.3j * np.cos(np.arange(vectors.shape[-1]))) if vectors.dtype.kind == "c" else 1


def _eigh(a, triangle):
    values, vectors = np.linalg.eigh(a, triangle)
    return values, vectors * _turns(vectors)


def _svd(a, full):
    u, values, vt = np.linalg.svd(a, full)
    return u * _turns(u), values, (vt.mT / _turns(vt.mT)).mT


def _to_real(transform):
    def checked(a, n, axis, norm):
        ends = np.moveaxis(a, axis, 0)[[0, n // 2][: 2 - n % 2]]
        assert not ends.imag.any(), "cuFFT's result is undefined"
        return transform(a, n, axis, norm)

    return checked


def _solve_triangular(a, b, trans, lower, unit):
    if a.ndim > 2:
        return np.array(
            [_solve_triangular(*pair, trans, lower, unit) for pair in zip(a, b, strict=True)]
        )
    trsm = scipy.linalg.get_blas_funcs("trsm", [a])  # like cuBLAS, it takes a singular matrix
    return trsm(1.0, a, b, lower=lower, trans_a=trans, diag=unit)


def _module(**functions):
    return types.SimpleNamespace(**{name: on_device(f) for name, f in functions.items()})


def _on_stream(owner):
    assert owner.__cuda_stream__() == (0, 0)
    return contextlib.nullcontext()


cupy = types.SimpleNamespace(
    asarray=asarray,
    matmul=on_device(np.matmul),
    lib=types.SimpleNamespace(stride_tricks=_module(as_strided=np.lib.stride_tricks.as_strided)),
    cuda=types.SimpleNamespace(Stream=types.SimpleNamespace(from_external=_on_stream)),
    linalg=_module(cholesky=np.linalg.cholesky, eigh=_eigh, svd=_svd, qr=np.linalg.qr),
    fft=_module(
        **{name: getattr(np.fft, name) for name in ("fft", "ifft", "rfft", "ihfft")},
        **{name: _to_real(getattr(np.fft, name)) for name in ("irfft", "hfft")},
    ),
)


def install(monkeypatch):
    """For the modules that are generated from now on."""
    from s2sad.driver import cache

    def load_plain(*args, load=cache.load_plain):
        module = load(*args)
        module.installed_cupy = lambda: cupy
        return module

    linalg = _module(
        lu_factor=scipy.linalg.lu_factor,
        lu_solve=scipy.linalg.lu_solve,
        solve_triangular=_solve_triangular,
    )
    extras = types.SimpleNamespace(errstate=lambda linalg: contextlib.nullcontext())
    monkeypatch.setattr(cache, "load_plain", load_plain)
    monkeypatch.setitem(sys.modules, "cupyx", extras)
    monkeypatch.setitem(sys.modules, "cupyx.scipy.linalg", linalg)
