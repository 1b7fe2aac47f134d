"""A tape that outgrows S2SAD_MEMORY_LIMIT raises, and `saved` says what is on it."""

import sys
import types

import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose

import s2sad
from s2sad.driver.memory import free_memory
from tests.support.processes import run_python


def endless(x, bound):
    while x < bound:
        x = np.sin(x)
    return x


def settle(x, n):
    for _ in range(n):
        x = np.sin(x)
    return x


def settle_in_segments(x, n):
    for _ in s2sad.checkpointed(range(n)):
        x = np.sin(x)
    return x


def place_of_loop(f):
    return f"test_memory_limit.py:{f.__code__.co_firstlineno + 1}"


@pytest.fixture(autouse=True)
def small_limit(monkeypatch):
    monkeypatch.setenv("S2SAD_MEMORY_LIMIT", "1e6")


def test_runaway_loop_is_named(backend):
    df = s2sad.grad(endless, backend=backend)
    with pytest.raises(MemoryError, match=f"{place_of_loop(endless)}.*checkpointed"):
        df(0.5, 1.0)
    assert df(2.0, 1.0) == 1.0


def test_checkpointing_fits_where_saving_all_does_not(backend, monkeypatch):
    x, plain = np.ones(500), s2sad.grad(settle, backend=backend)
    found = plain(x, 1000)
    assert f"{place_of_loop(settle)} is checkpointed" in plain.saved()
    assert_allclose(s2sad.grad(settle_in_segments, backend="numpy")(x, 1000), found)
    monkeypatch.setenv("S2SAD_MEMORY_LIMIT", "1e8")
    assert_allclose(plain(x, 1000), found)
    assert not plain.saved().startswith("The loop")


def test_forward_mode_saves_nothing():
    x = np.ones(500)
    assert_allclose(s2sad.jvp(settle, (x, 1000), (x, None), backend="numpy")[0], settle(x, 1000))


def test_a_malformed_limit_is_named(monkeypatch):
    monkeypatch.setenv("S2SAD_MEMORY_LIMIT", "2GB")
    with pytest.raises(ValueError, match="S2SAD_MEMORY_LIMIT"):
        s2sad.grad(settle, backend="numpy")(1.0, 10)


def test_saved_names_the_loop(backend):
    assert place_of_loop(settle) in s2sad.grad(settle).saved(np.ones(3), 5, backend=backend)


MIB = 2**20
SYSTEMS = {
    "no groups": ({}, 900),
    "a container": (
        {"proc/self/cgroup": "0::/\n", "memory.max": 500 * MIB, "memory.stat": f"anon {100 * MIB}"},
        400,
    ),
    "a job above its task": (
        {
            "proc/self/cgroup": "0::/batch/job/task\n",
            "batch/job/task/memory.max": "max",
            "batch/job/memory.max": 300 * MIB,
            "batch/job/memory.stat": f"file {200 * MIB}\ninactive_anon 5\nanon {50 * MIB}",
            "batch/other/memory.max": MIB,
        },
        250,
    ),
    "the first version of groups": (
        {
            "proc/self/cgroup": "5:cpu:/other\n4:memory:/job\n0::/\n",
            "memory/memory.limit_in_bytes": 2**63 - 4096,
            "memory/job/memory.limit_in_bytes": 200 * MIB,
            "memory/job/memory.stat": f"rss 7\ntotal_rss {20 * MIB}",
        },
        180,
    ),
    "a group that allows more than is free": (
        {"proc/self/cgroup": "0::/job\n", "job/memory.max": 5000 * MIB},
        900,
    ),
}


@pytest.mark.parametrize("system", SYSTEMS)
def test_free_memory_is_the_least_that_any_group_leaves(system, tmp_path, monkeypatch):
    machine = types.SimpleNamespace(available=900 * MIB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: machine)
    files, expected = SYSTEMS[system]
    for name, text in files.items():
        path = tmp_path / (name if name.startswith("proc") else f"sys/fs/cgroup/{name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    assert free_memory(tmp_path) == expected * MIB


UNDER_ULIMIT = """
import resource, psutil, pytest, s2sad
from s2sad.driver.memory import free_memory
from tests.driver.test_memory_limit import endless

df = s2sad.grad(endless, backend="numba")
df(2.0, 1.0)
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**27, -1))
with pytest.raises(MemoryError, match="checkpointed"):
    df(0.5, 1.0)
resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + 2**24, -1))
print(df(2.0, 1.0), 2**23 < free_memory() < 2**24)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")
def test_the_default_is_within_resource_limits():
    assert run_python("-c", UNDER_ULIMIT, S2SAD_MEMORY_LIMIT="") == "1.0 True"


def test_exported_source_keeps_to_the_limit(backend):
    source, exported = s2sad.grad(endless).source(0.5, 1.0, backend=backend), {}
    assert "psutil" not in source
    exec(source.replace("cache=True", "cache=False"), exported)
    with pytest.raises(MemoryError, match=place_of_loop(endless)):
        exported["grad_endless"](0.5, 1.0)
