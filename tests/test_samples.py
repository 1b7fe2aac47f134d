"""The samples run as a user would run them."""

import re

import pytest

from tests.support.processes import run_python


def test_fit_ode_recovers_the_parameters():
    shown = run_python("samples/fit_ode.py")
    rows = re.findall(r"^[a-z ]+ +[\d.]+ +([\d.]+) +[\d.]+$", shown, re.MULTILINE)
    assert [float(fitted) for fitted in rows] == pytest.approx([1.5, 1.0, 3.0, 1.0], rel=0.03)
    assert "def value_and_grad_misfit(" in shown
