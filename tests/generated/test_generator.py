"""The generator and the reducer themselves, since a dull generator would pass everything."""

import pytest

from tests.support.modules import imported

from .compare import direction, finite_difference
from .grammar import RULES
from .programs import generate
from .reducer import is_fit, reduce
from .vetting import function_lines


def test_programs_use_the_grammar_and_finite_differences_can_judge_them(tmp_path):
    used, judged = set(), []
    for seed in range(60):
        source = generate(seed, lines=(20, 60), used=used)
        with imported(source, tmp_path / f"program_{seed}.py") as program:
            for args in program.points():
                slope = finite_difference(program.f, args, direction(args, program.ARGNUMS))
                judged.append(slope is not None and abs(slope).max() > 1e-3)
    names = {rule.name for rules in RULES.values() for rule in rules}
    assert len(used) > 0.9 * len(names), sorted(names - used)
    assert sum(judged) > 0.85 * len(judged)


def test_a_seed_names_one_program():
    assert generate(5) == generate(5) != generate(6)


@pytest.mark.filterwarnings("ignore::SyntaxWarning")  # of edits that make no sense
def test_the_reducer_keeps_the_failure_and_little_else():
    sources = (generate(seed, lines=(30, 40)) for seed in range(100))
    source = next(text for text in sources if "break" in text)
    reduced = reduce(source, lambda candidate: "break" in candidate)
    assert "break" in reduced
    assert is_fit(reduced)
    assert function_lines(reduced) < function_lines(source) / 3
