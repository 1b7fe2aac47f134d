"""The samples run as a user would run them."""

import importlib.util
import re

import pytest

from tests.support.processes import ROOT, run_python


def run_and_draw(sample, folder):
    shown = run_python(ROOT / f"samples/{sample}.py", cwd=folder)
    can_draw = importlib.util.find_spec("matplotlib") is not None
    assert f"{sample}.png" in shown and (folder / f"{sample}.png").exists() == can_draw
    return shown


def test_the_index_lists_every_sample():
    listed = re.findall(
        r"^\| \[(\w+)\.py\]", (ROOT / "samples/README.md").read_text(), re.MULTILINE
    )
    assert {*listed, "drawing"} == {file.stem for file in ROOT.glob("samples/*.py")}


def test_fit_ode_recovers_the_parameters(tmp_path):
    shown = run_and_draw("fit_ode", tmp_path)
    rows = re.findall(r"^[a-z ]+ +[\d.]+ +([\d.]+) +[\d.]+$", shown, re.MULTILINE)
    assert [float(fitted) for fitted in rows] == pytest.approx([1.5, 1.0, 3.0, 1.0], rel=0.03)
    assert "def value_and_grad_misfit(" in shown


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("sample", "count"), [("find_planets", 10), ("tune_neuron", 3), ("date_tree", 6)]
)
def test_fit_is_near_the_truth(sample, count, tmp_path):
    shown = run_and_draw(sample, tmp_path)
    rows = re.findall(r"^[a-z]+ .*?(-?[\d.]+) +(-?[\d.]+)$", shown, re.MULTILINE)
    fitted, true = ([float(row[k]) for row in rows] for k in range(2))
    assert len(rows) == count and fitted == pytest.approx(true, rel=0.1)


@pytest.mark.exhaustive
def test_the_epidemic_is_calibrated():
    rows = re.findall(
        r"([\d.]+) +([\d.]+)$", run_python("samples/calibrate_epidemic.py"), re.MULTILINE
    )
    assert [float(row[0]) for row in rows] == pytest.approx([0.45, 0.15, 20.0], rel=0.1)


@pytest.mark.exhaustive
def test_the_censored_fit_is_within_its_errors():
    shown = run_python("samples/censored_fit.py")
    rows = re.findall(r"([\d.]+) +([\d.]+) +([\d.]+)$", shown, re.MULTILINE)
    assert len(rows) == 3
    for error, fitted, true in (map(float, row) for row in rows):
        assert abs(fitted - true) < 3 * error < 0.2 * true


@pytest.mark.exhaustive
def test_the_robust_errors_match_the_spread_of_experiments():
    shown = run_python("samples/robust_errors.py")
    rows = re.findall(r"([\d.]+) +([\d.]+)$", shown, re.MULTILINE)
    assert [float(robust) / float(spread) for robust, spread in rows] == pytest.approx([1, 1], 0.15)


@pytest.mark.parametrize(
    "sample", ["invert_waves", pytest.param("conductivity", marks=pytest.mark.exhaustive)]
)
def test_inversion_finds_the_patches(sample, tmp_path):
    shown = run_and_draw(sample, tmp_path)
    assert float(re.search(r"error in the patches: ([\d.]+)%", shown)[1]) < 20


@pytest.mark.exhaustive
def test_stiff_ode_needs_fewer_calls_with_its_jacobian():
    shown = run_python("samples/stiff_ode.py")
    few, many, gap = map(float, re.findall(r": (\S+)$", shown, re.MULTILINE))
    assert "400 x 400, with 1596 entries" in shown and few < many and gap < 1e-4
