"""The cache of compiled modules. Numba's own event stream tells whether anything was compiled."""

import inspect
import linecache
import multiprocessing
import os
import shutil
import stat
import subprocess
import sys
import threading
import time
import traceback
import uuid
from concurrent.futures import ThreadPoolExecutor

import numba
import pytest
from numba.core import config, event
from numba.core.errors import TypingError

from s2sad.driver import cache, compiling
from s2sad.driver.cache import load_compiled, load_plain, store
from s2sad.driver.cache.store import cache_dir, cache_info, clear_cache
from tests.support.processes import run_python

MODULE = """\
@njit(no_cpython_wrapper=True)
def double(x):
    return 2 * x

@njit("float64(float64)", cache=True)
def main(x):
    return double(x) + 1.0
"""
SCRIPT = """\
import sys
from numba.core import event
from s2sad.driver.cache import load_compiled

with event.install_recorder("numba:run_pass") as passes:
    assert load_compiled(sys.argv[1]).main(2.0) == 5.0
print("compiled" if passes.buffer else "cached")
"""
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions or fork")


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("S2SAD_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def unique(source=MODULE):
    return f"{source}# {uuid.uuid4()}\n"


def compiles(source):
    """Load `source` from the disk rather than from memory, and say whether Numba had to work."""
    cache._compiled.pop(source, None)
    with event.install_recorder("numba:run_pass") as passes:
        assert load_compiled(source).main(2.0) == 5.0
    return bool(passes.buffer)


def in_new_process(source):
    return subprocess.check_output([sys.executable, "-c", SCRIPT, source], text=True).strip()


def test_racing_processes_leave_one_usable_entry(root, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "numba"))
    with ThreadPoolExecutor(3) as pool:
        assert "compiled" in list(pool.map(in_new_process, [MODULE] * 3))
    assert len(list(root.iterdir())) == 1
    assert not (tmp_path / "numba").exists()
    assert in_new_process(MODULE) == "cached"


def test_threads_share_one_module_whose_source_is_kept(root):
    source = unique()
    with ThreadPoolExecutor(4) as pool:
        (module,) = set(pool.map(load_compiled, [source] * 8))
    assert sys.modules[module.__name__] is module
    assert [file.read_text() for file in root.glob("*/*.py")] == [source]


def zero_the_middle(data):
    third = len(data) // 3
    return data[:third] + bytes(third) + data[2 * third :]


@pytest.mark.parametrize("pattern", ["*", "*.pickle", "*.txt"])
@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9], zero_the_middle])
def test_damaged_entry_is_rebuilt(root, pattern, damage):
    source = unique()
    assert compiles(source)
    for file in root.glob(f"*/{pattern}"):
        file.write_bytes(damage(file.read_bytes()))
    assert compiles(source)
    assert not compiles(source)


def test_other_toolchain_gets_its_own_entry(monkeypatch):
    source = unique()
    assert compiles(source)
    monkeypatch.setattr(config, "BOUNDSCHECK", 1)
    assert compiles(source)
    assert cache_info().entries == 2


def test_cached_code_can_be_called_from_new_code_once_its_entry_has_gone(root):
    source = unique()
    assert compiles(source)
    assert not compiles(source)
    main = load_compiled(source).main
    shutil.rmtree(root)
    assert numba.njit(lambda x: main(x) + main(1.0))(2.0) == 8.0
    assert not root.exists()


def test_compile_error_is_raised_once_and_leaves_nothing(root, capsys):
    source = "print('running')\n" + MODULE.replace("+ 1.0", "+ 'text'")
    modules = {name for name in sys.modules if name.startswith("s2sad_compiled")}
    with pytest.raises(TypingError, match="text"):
        load_compiled(source)
    assert capsys.readouterr().out == "running\n"
    assert not root.exists()
    assert modules == {name for name in sys.modules if name.startswith("s2sad_compiled")}


@pytest.mark.parametrize("name", ["file", "file/cache"])
def test_unwritable_cache_falls_back(tmp_path, monkeypatch, name):
    (tmp_path / "file").touch()
    monkeypatch.setenv("S2SAD_CACHE_DIR", str(tmp_path / name))
    assert compiles(unique())
    assert "cannot be written" in cache_info().problem


@posix_only
def test_full_disk(root):
    """No file may outgrow the source, so this fails only once the machine code is saved."""
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))\n"
    assert run_python("-c", full + SCRIPT, unique()) == "compiled"
    assert not list(root.iterdir())


@posix_only
def test_cache_that_others_can_write_is_neither_read_nor_written(root):
    source = unique()
    assert compiles(source)
    assert stat.S_IMODE(root.stat().st_mode) == 0o700
    root.chmod(0o777)
    assert compiles(source)
    assert compiles(unique())
    assert cache_info().entries == 1
    assert "other users" in cache_info().problem


def test_least_recently_used_entry_is_evicted(root, monkeypatch):
    older, newer = unique(), unique()
    for moment, source in enumerate([older, newer]):
        load_compiled(source)
        (file,) = (file for file in root.glob("*/*.py") if file.read_text() == source)
        os.utime(file.parent, (moment, moment))
    monkeypatch.setattr(store, "SIZE_LIMIT", cache_info().size * 5 // 4)
    assert not compiles(older)
    assert compiles(unique())
    assert cache_info().size <= cache_info().size_limit
    assert not compiles(older)
    assert compiles(newer)


def test_clear_spares_what_is_not_ours(root):
    load_compiled(unique())
    (root / "s2sad-notes").mkdir()
    (root / "thesis.txt").touch()
    assert (cache_dir(), cache_info().entries) == (root, 1)
    assert clear_cache() == 1
    assert sorted(path.name for path in root.iterdir()) == ["s2sad-notes", "thesis.txt"]


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fork_while_another_thread_compiles():
    holding = threading.Event()

    def compile_in_the_background():
        with compiling.lock:
            holding.set()
            time.sleep(0.1)  # so that the fork starts between the two locks
            load_compiled(unique())

    thread = threading.Thread(target=compile_in_the_background)
    thread.start()
    holding.wait()
    child = multiprocessing.get_context("fork").Process(target=compiles, args=(unique(),))
    child.start()
    child.join(120)
    child.kill()
    thread.join()
    assert child.exitcode == 0


def test_plain_modules_are_fresh_and_show_their_lines(root):
    source = "calls = []\ndef f(x):\n    return 1 / x\n"
    first = load_plain(source)
    known_files = len(linecache.cache)
    assert load_plain(source).calls is not first.calls
    assert len(linecache.cache) == known_files
    with pytest.raises(ZeroDivisionError) as caught:
        first.f(0)
    frame = traceback.extract_tb(caught.tb)[-1]
    assert (frame.filename, frame.line) == (first.__file__, "return 1 / x")
    assert inspect.getsource(first.f) in source
    assert not root.exists()
