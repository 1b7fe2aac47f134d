import sys

import pytest


@pytest.fixture(autouse=True)
def quick_turns():
    """The simulator's threads wait for each other by polling. Short turns also show up races."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(2e-5)
    yield
    sys.setswitchinterval(usual)
