"""Generated programs: value, reverse mode, forward mode and finite differences agree."""

import pytest
from hypothesis import HealthCheck, Phase, assume, given, note, seed, settings

from s2sad import UnsupportedError

from .interpreted import interpret_kernels
from .programs import programs
from .trial import check, is_stated_limit


def check_programs(backend, stream, count, folder, longest):
    @seed(stream)
    @settings(
        max_examples=count,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(programs(stream, longest))
    def agrees(program):
        number, source = program
        options = f"--seed {number} --count 1 --backend {backend} --lines {longest} --out failures"
        note(f"{source}\nTo reduce it: python -m tests.generated.campaign {options}")
        try:
            check(source, folder / f"program_{number}.py", backend)
        except UnsupportedError as error:
            assume(not is_stated_limit(error))
            raise

    agrees()


# Several streams, so that the work spreads over processes.
@pytest.mark.parametrize("stream", range(3))
def test_on_numpy(stream, tmp_path):
    check_programs("numpy", stream, 4, tmp_path, longest=50)


@pytest.mark.parametrize("stream", range(4, 6))
def test_numba_source_as_python(stream, tmp_path, monkeypatch):
    interpret_kernels(monkeypatch.setattr)
    check_programs("numba", stream, 3, tmp_path, longest=24)


@pytest.mark.parametrize("stream", range(6, 8))
def test_on_numba(stream, tmp_path):
    check_programs("numba", stream, 1, tmp_path, longest=20)


@pytest.mark.filterwarnings("ignore::s2sad.errors.FallbackWarning", "ignore::RuntimeWarning")
def test_on_cuda(tmp_path, quick_turns):
    check_programs("cuda", 8, 3, tmp_path, longest=20)
