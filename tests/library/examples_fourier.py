import numpy as np
import scipy.fft

from tests.library.example import draw, example

SIGNAL, IMAGE = draw(5), draw(3, 4)


def parts(z):
    return z.real, z.imag


def both(name, fn, *args):
    """`fn` takes the module first."""
    return [
        example(lambda *args: fn(np.fft, *args), *args, tag=name),
        example(lambda *args: fn(scipy.fft, *args), *args, tag=f"scipy {name}"),
    ]


EXAMPLES = [
    *both("fft", lambda m, x: parts(m.ifft(m.fft(x, 6) ** 2, 4, norm="ortho")), SIGNAL),
    *both("rfft", lambda m, x: [m.irfft(m.rfft(x, axis=0) ** 2, n, 0) for n in (None, 5)], IMAGE),
    *both("hfft", lambda m, x: m.hfft(1j * m.ihfft(x, norm="forward"), 4), SIGNAL),
    *both("fft2", lambda m, x: parts(m.ifft2(abs(m.fft2(x, (2, 5))))), IMAGE),
    *both("fftn", lambda m, x: parts(m.ifftn(m.fftn(x) ** 2, axes=(0,))), IMAGE),
    *both("rfft2", lambda m, x: m.irfft2(m.rfft2(x) ** 2, x.shape), IMAGE),
    *both("rfftn", lambda m, x: m.irfftn(m.rfftn(x, axes=(1, 0)) * (1 + 2j)), IMAGE),
    example(lambda x: scipy.fft.idst(scipy.fft.dct(x, n=4) ** 2, 3, norm="ortho"), SIGNAL),
    example(lambda x: scipy.fft.idctn(scipy.fft.dstn(x, 1, axes=0), 4, (2,), (1,)), IMAGE),
    example(
        lambda x: scipy.fft.dctn(scipy.fft.idct(x, 1)) + scipy.fft.idstn(scipy.fft.dst(x), 4),
        SIGNAL,
    ),
    *both("shifts", lambda m, x: (m.fftshift(x), m.ifftshift(x, 0)), IMAGE),
    *both("frequencies", lambda m, n, d: (m.fftfreq(n, d), m.rfftfreq(n, d)), 4, 0.5),
]
