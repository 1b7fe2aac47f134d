"""Settings and fixtures for every test."""

import compileall
import gc
import os
import sys
import tempfile
import zlib
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.support")


def pytest_addoption(parser):
    parser.addoption(
        "--compile-all", action="store_true", help="run every case with Numba, not a spread"
    )
    parser.addoption(
        "--interpret", action="store_true", help="run Numba source as plain Python, uncompiled"
    )
    parser.addoption("--gpu", action="store_true", help="run CUDA on a GPU, not in the simulator")
    parser.addoption(
        "--stand-in", action="store_true", help="run CUDA on the real numba-cuda, with no driver"
    )


def pytest_configure(config):
    """Before collection, since importing a test module may already make a derivative."""
    cache = tempfile.TemporaryDirectory(prefix="s2sad-tests-", ignore_cleanup_errors=True)
    config.add_cleanup(cache.cleanup)
    os.environ["S2SAD_CACHE_DIR"] = cache.name
    os.environ["S2SAD_VERIFY"] = "1"  # the compiler verifies its IR after each pass
    os.environ["NUMBA_ENABLE_CUDASIM"] = "0" if config.getoption("gpu") else "1"
    if config.getoption("stand_in"):
        from tests.cuda import stand_in

        stand_in.install()
    gc.set_threshold(100_000, 50, 100)  # the compiler makes many objects, and few cycles
    compileall.compile_dir(Path(__file__).parents[1] / "s2sad", quiet=2)  # for new processes
    if not config.getoption("compile_all"):
        _verify_less_often()
    if config.getoption("interpret"):
        from tests.generated.interpreted import interpret_kernels

        interpret_kernels()


def _verify_less_often():
    """Not after the passes that run dozens of times. What they break, the next check finds."""
    from s2sad.driver import pipeline

    frequent, verify = {step.__name__ for step in pipeline._CLEAN_UP}, pipeline.verify
    pipeline.verify = lambda program, after: after in frequent or verify(program, after)


def pytest_runtest_setup(item):
    if item.get_closest_marker("exhaustive") and not item.config.getoption("compile_all"):
        pytest.skip("it runs with --compile-all")


def pytest_collection_modifyitems(config, items):
    """By a hash of the name, so that adding a case does not change which others run."""

    def is_left_out(item):
        mark = item.get_closest_marker("one_in")
        return mark and zlib.crc32(item.name.encode()) % mark.args[0]

    if not config.getoption("compile_all"):
        config.hook.pytest_deselected(items=list(filter(is_left_out, items)))
        items[:] = [item for item in items if not is_left_out(item)]


@pytest.fixture(scope="module", autouse=True)
def small_heap():
    """Otherwise every collection walks through Numba, PyTorch, JAX and all earlier derivatives."""
    gc.collect()
    gc.freeze()


@pytest.fixture(params=["numpy", "numba"])
def backend(request):
    """Named, so that a fallback cannot pass for compiled code."""
    return request.param


@pytest.fixture
def quick_turns():
    """The simulator's threads wait for each other by polling. Short turns also show up races."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(2e-5)
    yield
    sys.setswitchinterval(usual)


@pytest.fixture
def with_cupy(monkeypatch, pytestconfig):
    """The real one on a GPU, and otherwise a mock."""
    if pytestconfig.getoption("gpu"):
        return pytest.importorskip("cupy")
    from tests.cuda import mock_cupy

    mock_cupy.install(monkeypatch)
    return mock_cupy.cupy
