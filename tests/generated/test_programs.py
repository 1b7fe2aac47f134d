"""Generated programs: value, reverse mode, forward mode and finite differences agree."""

import pytest
from hypothesis import HealthCheck, Phase, given, note, seed, settings

from .programs import programs
from .trial import check


def check_programs(backend, stream, count, folder):
    @seed(stream)
    @settings(
        max_examples=count,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(programs(stream))
    def agrees(program):
        number, source = program
        options = f"--seed {number} --count 1 --backend {backend} --out failures"
        note(f"{source}\nTo reduce it: python -m tests.generated.campaign {options}")
        check(source, folder / f"program_{number}.py", backend)

    agrees()


# Several streams, so that the work spreads over processes.
@pytest.mark.parametrize("stream", range(10))
def test_on_numpy(stream, tmp_path):
    check_programs("numpy", stream, 15, tmp_path)


@pytest.mark.parametrize("stream", range(10, 14))
def test_on_numba(stream, tmp_path):
    check_programs("numba", stream, 3, tmp_path)
