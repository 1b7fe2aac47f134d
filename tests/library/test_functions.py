"""Every example on the NumPy backend, and a fixed spread compiled (all, with `--compile-all`)."""

import json
import os
import zlib

import pytest

import s2sad
from tests.library import comparisons, reach, table
from tests.library.example import all_examples
from tests.support.checks import unless_refused

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

EXAMPLES = {name: each for name, each in all_examples().items() if each.is_available}
with_every_example = pytest.mark.skipif(
    len(EXAMPLES) < len(all_examples()), reason="some examples need a newer NumPy or SciPy"
)
SPREAD = 4


def pytest_generate_tests(metafunc):
    if metafunc.function in (test_compiled, test_on_cuda):
        # By a hash of the name, so that a new example displaces at most one other.
        names = [name for name, each in EXAMPLES.items() if each.compiled]
        names.sort(key=lambda name: zlib.crc32(name.encode()))
        everything = metafunc.config.getoption("compile_all")
        metafunc.parametrize("name", sorted(names if everything else names[:SPREAD]))


@pytest.fixture(scope="session")
def reached_by(tmp_path_factory):
    """What the named example reaches. Parallel workers share their findings through files."""
    folder = tmp_path_factory.getbasetemp()
    folder = (folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder) / "reached"
    folder.mkdir(exist_ok=True)
    paths = {name: folder / f"{k}.json" for k, name in enumerate(EXAMPLES)}

    def find(name):
        if not paths[name].exists():
            draft = folder / f"draft-{os.getpid()}"
            draft.write_text(json.dumps(sorted(reach.reached_by(EXAMPLES[name]))))
            draft.replace(paths[name])
        return set(json.loads(paths[name].read_text()))

    return find


def check_first_order(example, backend):
    comparisons.check_value_and_views(example, backend)
    if example.argnums:
        comparisons.check_modes(example, backend)


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name, pytestconfig, monkeypatch):
    """Reverse mode for all. The rest is made of the same rules, so by default each has a share."""
    example, lot, modes = EXAMPLES[name], zlib.crc32(name.encode()), comparisons.MODES
    if pytestconfig.getoption("compile_all"):
        lot = 0
    else:
        modes = modes[lot % 28 :][:1]
        monkeypatch.delenv("S2SAD_VERIFY")
    if lot % 4 and example.argnums and example.smooth:
        comparisons.check_modes(example, "numpy", ["reverse"])
    else:
        check_first_order(example, "numpy")
    if modes:
        comparisons.check_second_order(example, "numpy", modes)


@pytest.mark.one_in(24)
@pytest.mark.parametrize("name", EXAMPLES)
def test_numba_takes_what_the_table_says(name, reached_by):
    listed = table.backends_listed(table.PAGE.read_text(encoding="utf-8"))
    rows = {listed.get(f"`{entry}`", "numba") for entry in reached_by(name)}  # fails if refused
    if EXAMPLES[name].compiled:
        assert all("numba" in row for row in rows)
    else:
        with pytest.raises(s2sad.UnsupportedError, match="Numba cannot compile|can print only"):
            reach.generate(EXAMPLES[name], "numba")


def test_compiled(name, pytestconfig):
    check_first_order(EXAMPLES[name], "numba")
    if pytestconfig.getoption("compile_all"):
        comparisons.check_second_order(EXAMPLES[name], "numba")


@pytest.mark.filterwarnings("ignore::s2sad.errors.FallbackWarning")
def test_on_cuda(name, reached_by, quick_turns, with_cupy):
    """Right, or refused where the table of functions says so."""
    is_listed = reach.runs_on_cuda(EXAMPLES[name], reached_by(name))
    with unless_refused("cannot put equal entries" if is_listed else "CUDA cannot"):
        check_first_order(EXAMPLES[name], "cuda")


@pytest.mark.exhaustive
@with_every_example
def test_every_function_and_primitive_has_an_example(reached_by):
    reached = reach.with_tests_of_their_own().union(*map(reached_by, EXAMPLES))
    missing = sorted((reach.entries() | reach.primitives()) - reached)
    assert not missing, f"no example reaches: {', '.join(missing)}"


@pytest.mark.exhaustive
@with_every_example
def test_the_table_of_functions_is_current(reached_by):
    reached = {name: reached_by(name) for name in EXAMPLES}
    written, wanted = table.PAGE.read_text(encoding="utf-8"), table.page(reached)
    advice = "run `python -m tests.library.table`"
    if table.VERSIONS in written:
        assert written == wanted, advice
    else:  # other versions have other functions, so only those in both can be compared
        old, new = table.backends_listed(written), table.backends_listed(wanted)
        assert [name for name in old.keys() & new.keys() if old[name] != new[name]] == [], advice


def test_the_table_refuses_what_the_registry_lacks():
    written, wanted = table.PAGE.read_text(encoding="utf-8"), table.page({})
    old, new = table.backends_listed(written), table.backends_listed(wanted)
    names = old.keys() | new.keys() if table.VERSIONS in written else old.keys() & new.keys()
    assert [name for name in names if (old[name] == "refused") != (new[name] == "refused")] == []
