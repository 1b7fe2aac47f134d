import pytest


@pytest.fixture(autouse=True)
def _simulator(quick_turns):
    pass
