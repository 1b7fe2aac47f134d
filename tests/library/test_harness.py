"""The harness notices the faults that it is there to notice."""

import numpy as np
import pytest

from s2sad import library, stop_gradient
from s2sad.frontend.core import registry
from tests.library import comparisons, reach
from tests.library.example import draw, example


@pytest.mark.parametrize("mode", comparisons.MODES)
def test_a_wrong_slope(mode):
    wrong = example(lambda a: a * stop_gradient(a), draw(3))
    with pytest.raises(AssertionError, match="finite differences"):
        comparisons.check_modes(wrong, "numpy", [mode])


@pytest.mark.parametrize("mode", comparisons.MODES)
def test_a_wrong_curvature(mode):
    wrong = example(lambda a: a + (a - stop_gradient(a)) ** 2, draw(3))
    comparisons.check_modes(wrong, "numpy")
    with pytest.raises(AssertionError, match="finite differences"):
        comparisons.check_second_order(wrong, "numpy", [mode])


@pytest.mark.parametrize(("original", "impostor"), [(np.asarray, np.array), (np.array, np.asarray)])
def test_a_view_mistaken_for_a_copy_and_the_reverse(original, impostor, monkeypatch):
    library.load()
    monkeypatch.setitem(registry.FUNCTIONS, original, registry.FUNCTIONS[impostor])
    with pytest.raises(AssertionError, match="after a write"):
        comparisons.check_value_and_views(example(lambda a: original(a), draw(3)), "numpy")


def test_only_what_is_used_is_reached():
    reached = reach.reached_by(example(lambda a: np.sin(a.T).sum(), draw(2, 3)))
    assert reached & reach.entries() == {"np.sin", "ndarray.T", "ndarray.sum"}
    assert "primitive cos" in reached and "primitive tan" not in reached
