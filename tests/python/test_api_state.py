"""Inputs that are paired with outputs."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal

import tercel
from operands import floats


@pytest.fixture
def model(write_model):
    """Appends x to what it has seen, and picks one element of that."""
    graph = """(float[n] seen, float[m] x, int64 index) => (float[k] all, float picked)
               { all = Concat<axis=0>(seen, x)  picked = Gather(all, index) }"""
    return tercel.Model.load(write_model(graph))


def paired(model, *initial):
    session = tercel.Session(model)
    session.pair("seen", "all", *initial)
    return session


def feed(*x, index=-1):
    return {"x": floats(*x), "index": np.int64(index)}


def test_a_pair_grows_and_is_left_out_of_inputs_and_outputs(model):
    first, second = paired(model), paired(model, floats())
    for step in range(1, 4):
        assert first.run(feed(step, step)) == [step]
        assert second.run(feed(-step)) == [-step]
    assert_equal(first.save_state(), {"seen": floats(0, 1, 1, 2, 2, 3, 3)})
    assert_equal(second.save_state(), {"seen": floats(-1, -2, -3)})


def test_no_array_aliases_the_state(model):
    initial = np.ones(5000, np.float32)
    session = paired(model, initial)
    initial[...] = 7
    session.run(feed(1), ["all"])[0][...] = 7
    state = session.save_state()
    session.restore_state(state)
    state["seen"][...] = 7
    assert_array_equal(session.run(feed(1), ["all"])[0], np.ones(5002))


def test_reset_and_restore(model):
    session, other = paired(model, floats(1, 2)), paired(model)
    session.run(feed(3))
    other.restore_state(session.save_state())
    session.reset_state()
    assert_array_equal(session.run(feed(4), ["all"]), [[1, 2, 4]])
    assert_array_equal(other.run(feed(4), ["all"]), [[1, 2, 3, 4]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda session: session.run(feed(3, index=9)), "9"),
        (lambda session: session.run({"x": floats(3)}), 'missing inputs: "index"$'),
        (lambda session: session.run({"seen": floats(3), **feed(3)}), '"seen" is paired'),
        (lambda session: session.pair("x", "all"), "paired already"),
        (lambda session: session.pair("index", "picked"), "types differ"),
        (lambda session: session.restore_state({}), 'lacks "seen"'),
        (lambda session: session.restore_state({"seen": floats(3), "x": floats(3)}), 'no state "x"'),
        (lambda session: session.restore_state({"seen": np.zeros(2)}), "expected float32, got float64"),
        (lambda session: session.restore_state({"seen": floats(3)[None]}), r"expected float32\[\?\]"),
    ],
)
def test_a_failed_call_leaves_the_state(model, call, message):
    session = paired(model, floats(1))
    session.run(feed(2))
    with pytest.raises(tercel.Error, match=message):
        call(session)
    assert_array_equal(session.run(feed(4), ["all"]), [[1, 2, 4]])
