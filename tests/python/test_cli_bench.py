"""`tercel bench`. Nothing here depends on how fast the machine is."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from conftest import DIGITS, WriteModel, tercel_command


def test_json_report() -> None:
    report = json.loads(tercel_command("bench", DIGITS / "digits.onnx", "--json", "--runs", 7, "--threads", 1))
    assert (report["runs"], report["threads"]) == (7, 1)
    assert report["inputs"] == [{"name": "image", "type": "float32", "shape": [1, 1, 28, 28], "source": "seeded noise"}]
    assert 0 < report["median_ms"] <= report["p99_ms"]
    assert min(report["load_ms"], report["first_run_ms"]) > 0
    assert 0 < report["peak_live_bytes"] <= report["arena_bytes"] < report["peak_resident_bytes"]
    assert report["steps"][-1]["shape"] == [1, 10]
    assert all(step["kernel"] and step["floor_ms"] > 0 for step in report["steps"])


def test_text_report() -> None:
    output = tercel_command("bench", DIGITS / "digits.onnx", DIGITS / "sample.png", "--runs", 3)
    for words in "sample.png", "floor ms", "load", "first run", "of 3 runs", "p99", "peak memory", "alive at once":
        assert words in output


@pytest.fixture
def dynamic(write_model: WriteModel) -> Path:
    return write_model("(float[n,?] a, float[?] b) => (float[n,?] y) { y = Add(a, b) }")


def test_shapes_of_dynamic_inputs(dynamic: Path) -> None:
    report = json.loads(tercel_command("bench", dynamic, "--shape", "b=5", "--shape", "2x5", "--json", "--runs", 1))
    assert [port["shape"] for port in report["inputs"]] == [[2, 5], [5]]


@pytest.mark.parametrize("shape", ["2xx5", "2x", "-1x5", "2.5", "c=5"])
def test_rejects_a_malformed_shape(dynamic: Path, shape: str) -> None:
    assert shape in tercel_command("bench", dynamic, f"--shape={shape}", status=2)


def test_names_stay_text_in_json(dynamic: Path) -> None:
    name = 'a"b\\\n</script>é'
    model = onnx.load(dynamic)
    model.graph.input[0].name = model.graph.node[0].input[0] = model.graph.node[0].name = name
    onnx.save(model, dynamic)
    report = json.loads(tercel_command("bench", dynamic, "--json", "--runs", 1))
    assert report["inputs"][0]["name"] == name
    assert name in report["steps"][0]["node"]


def test_takes_a_scalar_and_integers_from_files(write_model: WriteModel, tmp_path: Path) -> None:
    model = write_model("""(int64 rate, int32[n] ids, float[4] table) => (float[n] y) <int64 high = {16000}> {
        is_high = Equal(rate, high)
        y = If(is_high) <then_branch = a () => (float[n] p) { [picking] p = Gather(table, ids) },
                         else_branch = b () => (float[4] q) { q = Neg(table) }> }""")
    np.save(tmp_path / "rate.npy", np.int64(16000))
    np.save(tmp_path / "ids.npy", np.int32([3, 0, 2]))
    files = tmp_path / "rate.npy", tmp_path / "ids.npy"
    report = json.loads(tercel_command("bench", model, *files, "--runs", 3, "--json"))
    assert [port["shape"] for port in report["inputs"]] == [[], [3], [4]]
    assert (report["steps"][-1]["node"], report["steps"][-1]["shape"]) == ("picking", [3])
