"""A seeded slice of `make fuzz`."""

import pytest

from .programs import generate
from .trial import attempt

# The backend, the seeds, and the least and most lines of a program.
SLICES = [
    ("numpy", range(6), (15, 40)),
    ("interpreted", range(100, 106), (10, 24)),
    ("numba", range(200, 203), (12, 30)),
    ("cuda", range(303, 306), (8, 16)),
]


@pytest.mark.filterwarnings("ignore::s2sad.errors.FallbackWarning", "ignore::RuntimeWarning")
@pytest.mark.filterwarnings("ignore:a differentiated value enters the loop")
@pytest.mark.parametrize(("backend", "seeds", "lines"), SLICES, ids=[row[0] for row in SLICES])
def test_programs_are_right(backend, seeds, lines, quick_turns):
    refused = 0
    for seed in seeds:
        outcome = attempt(generate(seed, backend, lines), backend)
        options = f"--seed {seed} --{backend} 1 --lines {lines[0]} {lines[1]}"
        again = f"To reduce it: python -m tests.generated.campaign {options}"
        assert not outcome.finding, f"{outcome.finding}\n{outcome.detail}\n{again}"
        refused += bool(outcome.refusal)
    assert refused <= len(seeds) / 3
