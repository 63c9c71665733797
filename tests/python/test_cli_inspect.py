"""`tercel inspect`."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from conftest import DIGITS, WriteModel, tercel_command, tercel_process
from tflite_models import Quantized, model_of, serialize


def inspected(*arguments: object, status: int = 0) -> Any:
    return json.loads(tercel_process("inspect", *arguments, "--json", status=status).stdout)


def test_counts_the_files_operators() -> None:
    types = [node.op_type for node in onnx.load(DIGITS / "digits.onnx").graph.node]
    report = inspected(DIGITS / "digits.onnx")
    assert report["operators"] == {name: types.count(name) for name in types}
    assert (report["format"], report["unsupported"]) == ("onnx", [])
    assert 0 < report["run"]["peak_live_bytes"] <= report["run"]["arena_bytes"]


def test_work_follows_the_shape(write_model: WriteModel) -> None:
    model = write_model("(float[rows,5] a, float[5,7] b) => (float[rows,7] y) { y = MatMul(a, b) }")
    report = inspected(model, "--shape", "3x5")
    assert report["inputs"][0] == {"name": "a", "type": "float32", "shape": [-1, 5], "size_names": ["rows", ""]}
    assert (report["run"]["multiplies"], report["run"]["outputs"][0]["shape"]) == (3 * 5 * 7, [3, 7])
    assert 'input  "a" float32[rows,5]' in tercel_command("inspect", model)


def test_gives_the_quantization(tmp_path: Path) -> None:
    values = np.zeros((1, 3), np.int8)
    model = model_of("RELU", Quantized(values, 0.5, -100), result=Quantized(values, 0.25, -128))
    (tmp_path / "m.tflite").write_bytes(serialize(model))
    report = inspected(tmp_path / "m.tflite")
    assert (report["format"], report["operators"]) == ("tflite", {"RELU": 1})
    assert report["outputs"][0]["quantization"] == {"scales": [0.25], "zero_points": [-128], "axis": 0}
    assert "int8[1,3], scale 0.5, zero point -100" in tercel_command("inspect", tmp_path / "m.tflite")


def test_lists_all_that_keeps_a_model_from_loading(write_model: WriteModel) -> None:
    invented = " ".join(f"t{i} = Invented(x)" for i in range(9))
    model = write_model(f"""(float[2] x, string[1] words, bool c) => (float[2] y) {{ {invented}
        y = If(c) <then_branch = a () => (float[2] p) {{ p = Nested(x) }},
                   else_branch = b () => (float[2] q) {{ q = Neg(x) }}> }}""")
    report = inspected(model, status=5)
    found = [(item["part"], item["name"], item["type"]) for item in report["unsupported"]]
    assert found == [
        ("input", "words", ""),
        *(("node", f"t{i}", "Invented") for i in range(9)),
        ("node", "p", "Nested"),
    ]
    assert report["operators"] == {"Invented": 9, "If": 1, "Neg": 1, "Nested": 1}
    assert [port["type"] for port in report["inputs"]] == ["float32", None, "bool"]
    assert report["run"] is None
    text = tercel_process("inspect", model, status=5)
    assert all(f'"{name}"' in text.stdout for _, name, _ in found)
    assert "11 parts are not supported" in text.stderr


def test_guessed_shapes_may_fail_but_given_ones_must_not(write_model: WriteModel) -> None:
    model = write_model("(float[n] x) => (float[2,?] y) <int64[2] s = {2, -1}> { y = Reshape(x, s) }")
    assert "give --shape" in tercel_process("inspect", model).stderr
    assert "Reshape" in inspected(model, "--shape", 3, status=4)["failure"]
    assert inspected(model, "--shape", 6)["run"]["outputs"][0]["shape"] == [2, 3]


def test_a_broken_file(tmp_path: Path) -> None:
    (tmp_path / "cut.onnx").write_bytes((DIGITS / "digits.onnx").read_bytes()[:500])
    assert "cut.onnx: " in tercel_command("inspect", tmp_path / "cut.onnx", status=4)
    assert "No such file" in tercel_command("inspect", tmp_path / "absent.onnx", status=3)


def test_takes_pins_and_shows_the_placement(write_model: WriteModel) -> None:
    model = write_model("(float[3,3] x) => (float[3,3] y) { a = Softmax(x)  [k] b = MatMul(a, a)  y = Softmax(b) }")
    arguments = model, "--device", "cpu", "--pin", "Softmax=reference", "--pin", "y=cpu"
    placed = inspected(*arguments, "--placement")["run"]["placement"]
    assert [(row["node"], row["device"]) for row in placed] == [("a", "reference"), ("k", "cpu"), ("y", "cpu")]
    assert re.search(r"reference +float32 +exact +Softmax +a\n", tercel_command("compare", *arguments, "--placement"))
    assert re.search(r"cpu softmax +\[3,3\] +y\n", tercel_command("profile", *arguments, "--runs", 1))
    assert "is not NODE=DEVICE" in tercel_command("bench", model, "--pin", "Softmax", status=2)
    assert 'cannot pin "Conv"' in tercel_command("bench", model, "--pin", "Conv=cpu", status=2)
