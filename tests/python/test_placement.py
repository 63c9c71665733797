"""A plug-in that is built outside the tree, and the placement of a file's operators."""

import subprocess

import numpy as np
import pytest

import tercel
from conftest import DEVICE, DIGITS, ROOT, tercel_command

MODEL = DIGITS / "digits.onnx"
FEED = {"image": np.random.default_rng(0).uniform(0, 255, (1, 1, 28, 28)).astype(np.float32)}


def placed(model, feed, **options):
    """The report's rows, once the result has proved to be the reference's."""
    session = tercel.Session(tercel.Model.load(model), **options)
    expected = tercel.Session(tercel.Model.load(model), device="reference").run(feed)
    for output, wanted in zip(session.run(feed), expected, strict=True):
        np.testing.assert_allclose(output, wanted, atol=1e-5)
    return session.placement()


def test_a_plugin_takes_its_nodes_and_leaves_the_rest(tmp_path):
    configure = ["-G", "Ninja", "-S", ROOT / "examples" / "plugin", "-B", tmp_path]
    subprocess.run(["cmake", *configure, f"-DTERCEL_INCLUDE_DIR={ROOT / 'include'}"], check=True)
    subprocess.run(["cmake", "--build", tmp_path], check=True)
    plugin = f"plugin:{tmp_path / 'libsoftmax.so'}"
    rows = placed(MODEL, FEED, device=f"{plugin},{DEVICE}")
    assert [(row.op, row.reason) for row in rows if row.device == "example"] == [("Softmax", "")]
    assert {row.reason for row in rows if row.op == "Conv"} == {"example: it has only softmax"}
    assert "on example, cpu" in tercel_command("run", MODEL, DIGITS / "sample.png", "--device", f"{plugin},cpu")
    with pytest.raises(tercel.UnsupportedError, match="no device can run it"):
        placed(MODEL, FEED, device=plugin)


def test_a_pin_reaches_into_a_branch(write_model):
    model = write_model("""(bool c, float[3] x) => (float[3] y) {
        y = If(c) <then_branch = a () => (float[3] t) { n = Neg(x) t = Exp(n) },
                   else_branch = b () => (float[3] e) { e = Abs(x) }> }""")
    feed = {"c": np.array(True), "x": np.float32([1, 2, 3])}
    rows = placed(model, feed, device=DEVICE, pins={"Neg": "reference"})
    assert [row.op for row in rows if row.device == "reference"] == ["Neg"]
    assert [(row.device, row.reason) for row in rows if row.op == "If"] == [("cpu", "the host follows control flow")]


def test_auto_takes_no_cpu_driver_for_a_gpu():
    if "gpu:0" in tercel.devices():
        pytest.skip("there is a GPU")
    assert {(row.device, row.reason) for row in placed(MODEL, FEED, device="auto")} == {("cpu", "")}
