"""Python that reaches outside one call: state, histories, logging, and objects with two names."""

import dataclasses
import logging
import math
import sys
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2sad
from s2sad import grad, jit
from s2sad.driver.specialize import Specialiser

LEVEL = 1.0
log = logging.getLogger(__name__)


class Box:
    def __init__(self, value):
        self.value = value


@dataclasses.dataclass(slots=True)
class Slotted:
    value: float


@pytest.fixture
def lowerings(monkeypatch):
    """Grows by one each time that a function is lowered."""
    made, lower = [], Specialiser.lower

    def counting(self, *args, **keywords):
        made.append(self.name)
        return lower(self, *args, **keywords)

    monkeypatch.setattr(Specialiser, "lower", counting)
    return made


def test_decorated_method():
    class Spring:
        def __init__(self, k):
            self.k = k

        @grad(argnums="x", backend="numpy")
        def force(self, x):
            return -0.5 * self.k * x * x

    assert (Spring(3.0).force(2.0), Spring(5.0).force(2.0)) == (-6.0, -10.0)


def test_integer_inside_a_container_stays_one():
    def f(config):
        return sum(config["rate"] ** 2 for _ in range(config["steps"]))

    got = grad(f, backend="numpy")({"steps": 3, "rate": 2.0, "label": "a"})
    assert got == {"steps": None, "rate": 12.0, "label": None}


@pytest.mark.parametrize("same_first", [True, False])
@pytest.mark.parametrize("make", [Box, Slotted, lambda value: [value]])
def test_two_arguments_are_one_object_in_some_calls(make, same_first):
    def f(x, a, b):
        if isinstance(a, list):
            a[0] = a[0] * x
            return b[0] * x + (a is b)
        a.value = a.value * x
        return b.value * x + (a is b)

    derivative = s2sad.value_and_grad(f, backend="numpy")
    for same in (same_first, not same_first):
        a = make(2.0)
        got = derivative(3.0, a, a if same else make(5.0))
        assert got == ((19.0, 12.0) if same else (15.0, 5.0))


def test_two_closures_share_a_cell_in_some_calls():
    def reader(scale):
        return lambda x: scale * x

    derivative = grad(lambda x, f, g: f(x) * g(x), backend="numpy")
    double = reader(2.0)
    assert derivative(1.0, double, double) == 8.0
    assert derivative(1.0, double, reader(5.0)) == 20.0


def test_changing_a_list_that_is_differentiated_twice_over_is_refused():
    def f(rows):
        rows[0][0] = rows[0][0] ** 2
        return rows[1][0]

    row = [3.0]
    with pytest.raises(s2sad.UnsupportedError, match="several names"):
        grad(f, backend="numpy")([row, row])


def test_history_grows_without_new_compiles(backend, lowerings):
    history = []

    def f(x):
        loss = x * x
        if len(history) % 2 == 0 or loss > 1000:
            history.append({"x": x, "loss": loss})
        history.append(loss)
        return loss

    derivative = grad(f, backend=backend)
    for x in map(float, range(40)):
        assert derivative(x) == 2 * x
    got, history = history, []
    for x in map(float, range(40)):
        f(x)
    assert got == history
    assert len(lowerings) == 1


def test_history_is_added_to_in_a_loop():
    box = Box([0.5] * 40)

    def f(x, n):
        for step in range(n):
            x = x * x
            box.value.append((step, x))
        return x

    assert grad(f, backend="numpy")(2.0, 2) == 32.0
    assert box.value[39:] == [0.5, (0, 4.0), (1, 16.0)]


@pytest.mark.parametrize("length", [1, 40])
def test_history_that_is_read_too(length):
    history = [1.0] * length

    def f(x):
        history.append(history[-1] * x)
        return history[-1] * x

    derivative = grad(f, backend="numpy")
    assert [derivative(3.0), derivative(2.0)] == [6.0, 12.0]
    assert history[length:] == [3.0, 6.0]


def test_inner_containers_of_state_keep_their_identity():
    losses = []
    stats = {"calls": 0, "losses": losses}

    def f(x):
        stats["calls"] += 1
        stats["losses"].append(x * x)
        return x * x

    derivative = grad(f, backend="numpy")
    derivative(2.0), derivative(3.0)
    assert stats == {"calls": 2, "losses": [4.0, 9.0]} and stats["losses"] is losses


def test_setattr_hook_runs_once():
    class Doubling:
        def __setattr__(self, name, value):
            object.__setattr__(self, name, 2 * value)

    target = Doubling()

    def f(x):
        target.level = x
        return target.level * x

    assert grad(f, backend="numpy")(3.0) == 12.0
    assert target.level == 6.0


def test_attribute_that_only_some_calls_set():
    def f(x, box):
        if not hasattr(box, "best") or x < box.best:  # noqa: SIM102
            if x > 0:
                box.best = x
        return x * getattr(box, "best", 7.0)

    box, derivative = Box(0), grad(f, backend="numpy")
    assert derivative(-1.0, box) == 7.0 and not hasattr(box, "best")
    assert [derivative(x, box) for x in (3.0, 4.0, 2.0)] == [6.0, 3.0, 4.0]


def test_attribute_first_set_in_a_loop():
    def f(x, n):
        box, notes = Box(x), {}
        for _ in range(n):
            box.previous, box.value = box.value, box.value * x
            notes["last"] = notes.get("last", 1.0) * x
        return box.previous + notes["last"]

    derivative = grad(f, backend="numpy")
    assert derivative(2.0, 3) == 24.0
    with pytest.raises(AttributeError, match="previous"):
        derivative(2.0, 0)


def test_module_attribute_is_the_global(monkeypatch):
    module = sys.modules[__name__]
    monkeypatch.setattr(module, "LEVEL", 1.0)

    def f(x):
        before = LEVEL
        module.LEVEL += 2.0
        return x * LEVEL * before

    assert grad(f, backend="numpy")(1.0) == 3.0 and LEVEL == 3.0


def test_outside_code_never_sees_stale_containers():
    settings = {"scale": 1.0}
    scale = eval("lambda: settings['scale']", {"settings": settings})

    def f(x):
        settings["scale"] = 2.0
        return x * scale()

    with pytest.raises(s2sad.UnsupportedError, match=r"scale\(\)"):
        grad(f, backend="numpy")(1.0)


def test_library_call_after_state_is_set():
    box = Box(0)

    def f(x, k):
        box.value += 1
        return x * math.perm(k, 2)

    assert grad(f, backend="numpy")(1.0, 4) == 12.0 and box.value == 1


def test_jit_changes_the_callers_containers():
    def f(record, rows):
        record.value *= 2
        rows[0].append(record.value)
        return rows[0]

    record, row = Slotted(1.5), [1.0]
    assert jit(f, backend="numpy")(record, [row]) is row
    assert (record.value, row) == (3.0, [1.0, 3.0])


def test_logging_and_warnings_happen_once(backend, caplog):
    def f(x):
        for step in range(2):
            x = x * x
            log.info("step %d: %.1f", step, x)
        logging.warning(f"ended at {x:.0f}")
        warnings.warn(f"{x} is large", RuntimeWarning, stacklevel=1)
        return x

    with caplog.at_level(logging.INFO), pytest.warns(RuntimeWarning, match="16.0") as heard:
        assert grad(f, backend=backend)(2.0) == 32.0
    assert caplog.messages == ["step 0: 4.0", "step 1: 16.0", "ended at 16"]
    assert [(w.filename, w.lineno) for w in heard] == [(__file__, f.__code__.co_firstlineno + 5)]


def test_reports_are_not_repeated_beside_outside_calls(caplog):
    history = []

    def f(x, n):
        for k in range(n):
            log.warning("trip %d", k)
            history.append(x)
            x = x * math.perm(k + 2, 2)
        return x

    assert grad(f, backend="numpy")(1.0, 2) == 12.0
    assert (caplog.messages, history) == (["trip 0", "trip 1"], [1.0, 2.0])


def test_message_shows_values_as_they_were(capsys):
    def f(x):
        y, seen = x * 2, [x[0]]
        message = "%s" % y + f" {len(seen)}"  # noqa: UP031
        y[0] = 0.0
        print(message)
        return y

    assert_allclose(grad(f, backend="numpy")(np.ones(2)), [0.0, 2.0])
    assert capsys.readouterr().out == "[2. 2.] 1\n"


def test_growing_list_is_returned_only_with_arrays_of_one_shape(backend):
    def f(x, n, step):
        return [x[: 1 + k * step] * 2 for k in range(n) if x[k] > 0]

    compiled = jit(f, backend=backend)
    assert_allclose(compiled(np.ones(3), 2, 0), [[2.0], [2.0]])
    with pytest.raises(s2sad.UnsupportedError, match="one shape"):
        compiled(np.ones(3), 2, 1)
