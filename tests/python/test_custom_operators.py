"""Operators that a program registers, in both formats."""

import multiprocessing
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import tercel
from circle_models import as_circle
from operands import assert_same, noise
from tflite_models import append, model_of, run_on, serialize

X = noise(3, 5)


def like_first(x, *_, **__):
    return [x]


def onnx_model(name, inputs="x", outputs="y", attributes=""):
    ports = ", ".join(f"float[?,?] {output}" for output in outputs.split(", "))
    graph = f"(float[?,?] x) => ({ports}) {{ {outputs} = test.{name} {attributes} ({inputs}) }}"
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 17, "test": 1]> g {graph}').SerializeToString()


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize("inputs", [0, 1])
def test_several_outputs_between_builtins(device, inputs):
    def shapes(x, absent, y, gain):
        assert (absent, y) == (None, (np.int32, (2,)))
        return [(np.int8, [3]), (np.float64, (0, 2)), (x.dtype, x.shape[::-1])]

    tercel.register_operator("Mixed", shapes, lambda x, _, y, gain: (np.int8([1, *y]), np.zeros((0, 2)), x.T * gain))
    model = model_of("TRANSPOSE", X, [1, 0], inputs=inputs)
    append(model, "Mixed", None, [7, 8], using={"gain": 2}, result=[np.int8, np.float64, np.float32])
    others = model.subgraphs[0].outputs[:2]
    model.subgraphs[0].outputs = [others[1] + 1]
    append(model, "ABS")
    model.subgraphs[0].outputs = others + model.subgraphs[0].outputs
    for content in serialize(model), as_circle(model):
        assert_same(run_on(device, content, [X]), [np.int8([1, 7, 8]), np.zeros((0, 2)), np.abs(X * 2)], "")


@pytest.mark.parametrize(
    ("using", "expected"),
    [
        ({"a": 1, "b": 0.5, "c": "é", "d": [1, 2], "e": [1, 0.5], "f": True},) * 2,
        (b"\1\2\3\4", {"options": b"\1\2\3\4"}),
        (b"", {}),
    ],
)
def test_tflite_options(using, expected):
    seen = []
    tercel.register_operator("Note", like_first, lambda x, **attributes: seen.append(attributes) or x)
    run_on("cpu", serialize(model_of("Note", X, using=using)), [X])
    assert seen == [expected]


def test_onnx_attributes_and_changing_shapes():
    def kernel(x, absent, again, **attributes):
        assert (absent, attributes) == (None, {"a": 1, "b": 0.5, "c": "x", "d": [1, 2], "e": [0.5], "f": ["p", "q"]})
        return [x + again, x[:1]]

    tercel.register_operator("test.Two", lambda x, *_, **__: [x, (x.dtype, (1, x.shape[1]))], kernel)
    attributes = '<a = 1, b = 0.5, c = "x", d = [1, 2], e = [0.5], f = ["p", "q"]>'
    session = tercel.InferenceSession(onnx_model("Two", "x, , x", "y, z", attributes))
    for x in X, noise(2, 2), X.T, X:
        assert_same(session.run(None, {"x": x}), [x * 2, x[:1]], "")


@pytest.mark.parametrize(
    ("shapes", "kernel", "cause"),
    [
        (lambda x: 1 / 0, np.negative, "shape function failed: .*ZeroDivisionError"),
        (lambda x: [x, x], np.negative, "it gave 2 outputs, but the node has 1"),
        (lambda x: [(x.dtype, [-1])], np.negative, "shape function failed"),
        (lambda x: [(str, [1])], np.negative, "shape function failed: arrays of type"),
        (like_first, lambda x: {}["key"], "kernel failed: .*KeyError: 'key'"),
        (like_first, lambda x: None, "kernel failed: .*NoneType"),
        (like_first, lambda x: (x, x), "it gave 2 arrays"),
        (like_first, lambda x: x.T, r"cannot copy float32\[5,3\] to float32\[3,5\]"),
    ],
)
def test_faults_name_the_node(shapes, kernel, cause):
    tercel.register_operator("Faulty", shapes, kernel)
    with pytest.raises(tercel.InvalidArgumentError, match=f'(?s)node "t1".*{cause}'):
        run_on("cpu", serialize(model_of("Faulty", X, using=b"")), [X])


def test_a_session_outlives_a_fault_and_a_new_registration():
    tercel.register_operator("Inverse", like_first, np.linalg.inv)
    model = tercel.Model.from_bytes(serialize(model_of("Inverse", noise(2, 2), using=b"")))
    tercel.register_operator("Inverse", like_first, np.negative)
    session = tercel.Session(model)
    with pytest.raises(tercel.Error, match="Singular"):
        session.run({"t0": np.zeros((2, 2), np.float32)})
    assert_same(session.run({"t0": noise(2, 2)}), [np.linalg.inv(noise(2, 2))], "")


def test_threads_share_a_python_kernel():
    tercel.register_operator("Sort", like_first, np.sort)
    model = tercel.Model.from_bytes(serialize(model_of("Sort", X, using=b"")))
    sessions = [tercel.Session(model), tercel.Session(model)]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda seed: sessions[seed % 2].run({"t0": noise(3, 5, seed=seed)})[0], range(200))
        np.testing.assert_equal(list(results), [np.sort(noise(3, 5, seed=seed)) for seed in range(200)])


def test_a_program_ends_cleanly():
    subprocess.run([sys.executable, "-c", "import tercel; tercel.register_operator('A', print, lambda: 0)"], check=True)


def test_an_unregistered_operator_is_refused():
    for content in serialize(model_of("Unknown", X, using=b"")), onnx_model("Unknown"):
        with pytest.raises(tercel.UnsupportedError, match=r"Unknown.*not supported"):
            tercel.Model.from_bytes(content)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_refuses_a_session_that_another_thread_was_running():
    running, forked = threading.Event(), threading.Event()

    def wait(x):
        running.set()
        forked.wait()
        return x.copy()

    def in_child():
        with pytest.raises(tercel.InvalidArgumentError, match="in use when the process forked"):
            session.run({"x": X})
        forked.set()
        assert_same(tercel.Session(model, device="cpu").run({"x": X}), [X], "a new session")

    tercel.register_operator("test.Wait", like_first, wait)
    model = tercel.Model.from_bytes(onnx_model("Wait"))
    session = tercel.Session(model, device="cpu")
    threading.Thread(target=session.run, args=[{"x": X}]).start()
    running.wait()
    child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
    child.start()
    forked.set()
    child.join(60)
    assert child.exitcode == 0
