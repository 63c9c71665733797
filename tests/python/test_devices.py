"""Choosing a device and a precision, in Python and in the command."""

import json

import numpy as np
import pytest

import tercel
from conftest import DEVICE, DIGITS, tercel_command

MODEL, PICTURE = DIGITS / "digits.onnx", DIGITS / "sample.png"
FEED = {"image": np.random.default_rng(0).uniform(0, 255, (1, 1, 28, 28)).astype(np.float32)}
needs_opencl = pytest.mark.skipif(DEVICE == "cpu", reason="TERCEL_TEST_DEVICE is not set")


def through_each_interface(device, precision):
    [own] = tercel.Session(tercel.Model.load(MODEL), device=device, precision=precision).run(FEED)
    [onnx] = tercel.InferenceSession(MODEL, tercel.SessionOptions(device=device, precision=precision)).run(None, FEED)
    interpreter = tercel.Interpreter(MODEL, device=device, precision=precision)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], FEED["image"])
    interpreter.invoke()
    np.testing.assert_array_equal(onnx, own)
    np.testing.assert_array_equal(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]), own)
    return own


def test_an_argument_wins_over_the_environment(monkeypatch):
    monkeypatch.setenv("TERCEL_DEVICE", "abacus")
    monkeypatch.setenv("TERCEL_PRECISION", "rough")
    expected = through_each_interface("reference", "exact")
    np.testing.assert_allclose(through_each_interface(DEVICE, "exact"), expected, atol=1e-5)
    assert "on reference" in tercel_command("run", MODEL, PICTURE, "--device", "reference", "--precision", "fast")
    assert 'TERCEL_PRECISION: the precision "rough"' in tercel_command("bench", MODEL, "--device", "cpu", status=2)


def test_a_device_that_is_not_there_is_an_error():
    with pytest.raises(tercel.DeviceError, match=r'there is no device "gpu:99": .*lib'):
        tercel.Session(tercel.Model.load(MODEL), device="gpu:99")


def test_without_a_library_there_is_still_the_cpu(monkeypatch, tmp_path):
    monkeypatch.setenv("TERCEL_OPENCL_LIBRARY", str(tmp_path / "none.so"))
    assert [line.split()[0] for line in tercel_command("devices").splitlines()] == ["cpu", "reference"]
    assert "on cpu" in tercel_command("run", MODEL, PICTURE, "--device", "cpu")
    assert "none.so cannot be opened" in tercel_command("run", MODEL, PICTURE, "--device", "gpu", status=7)


@needs_opencl
def test_fast_precision_is_near_to_exact():
    exact, fast = (through_each_interface(DEVICE, precision) for precision in ("exact", "fast"))
    assert 0 < abs(fast - exact).max() < 2e-2


@needs_opencl
def test_a_benchmark_names_the_device_and_times_the_copies():
    report = json.loads(tercel_command("bench", MODEL, "--device", DEVICE, "--runs", 2, "--json"))
    name, make = report["device"].split(" ", 1)
    assert tercel.devices()[name].startswith(make[1:-1])
    assert report["host_median_ms"] > 0
    assert all(step["ms"] > 0 and step["floor_ms"] > 0 for step in report["steps"])


@needs_opencl
def test_tuning_reports_its_trials_and_needs_a_gpu():
    report = json.loads(tercel_command("tune", MODEL, "--device", DEVICE, "--seconds", 0.001, "--json"))
    assert report["layers"] > 1
    assert report["trials"] == 1
    assert "only an OpenCL device can be tuned" in tercel_command("tune", MODEL, "--device", "cpu", status=2)
