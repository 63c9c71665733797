"""`tercel run`: arguments, .npy files, labels and exit codes."""

import io
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from numpy.typing import NDArray

from conftest import DIGITS, WriteModel, tercel_command

CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
ONNX_NAMES = {"float32": "float", "float64": "double"}


def npy(array: NDArray[Any], version: tuple[int, int] | None = None) -> bytes:
    content = io.BytesIO()
    np.lib.format.write_array(content, array, version)
    return content.getvalue()


def saved(path: Path, content: bytes) -> Path:
    path.write_bytes(content)
    return path


def identity(write_model: WriteModel, array: NDArray[Any]) -> Path:
    port = ONNX_NAMES.get(array.dtype.name, array.dtype.name) + (str(list(array.shape)) if array.ndim else "")
    return write_model(f"({port} x) => ({port} y) {{ y = Identity(x) }}")


def test_reads_the_built_in_sample() -> None:
    output = tercel_command("run", DIGITS / "digits.onnx", DIGITS / "sample.png", "--labels", DIGITS / "labels.txt")
    classes = re.findall(r"([\d.]+)  (\w+) \(class \d\)", output)
    assert len(classes) == 5
    assert classes[0][1] == "seven"
    assert float(classes[0][0]) > 0.9
    assert re.search(r"ran in [\d.]+ ms", output)


@pytest.mark.parametrize(
    ("array", "version"),
    [
        *((CUBE.astype(code), None) for code in ["f2", "f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "?"]),
        (CUBE.astype(">f4"), None),
        (np.asfortranarray(CUBE), None),
        (CUBE, (2, 0)),
        (CUBE, (3, 0)),
        (CUBE.ravel(), None),
        (CUBE[:0], None),
        (np.array(2**62 + 1), None),
    ],
)
def test_npy_round_trip(
    tmp_path: Path, write_model: WriteModel, array: NDArray[Any], version: tuple[int, int] | None
) -> None:
    tercel_command("run", identity(write_model, array), saved(tmp_path / "x.npy", npy(array, version)), "-o", tmp_path)
    assert_array_equal(np.load(tmp_path / "y.npy"), array.astype(array.dtype.name), strict=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"1,2,3\n", "not a NumPy .npy file"),
        (npy(CUBE)[:40], "truncated"),
        (npy(CUBE)[:-4], "truncated: 4 more bytes"),
        (npy(CUBE).replace(b"(2, 3, 4)", b"(2, x, 4)"), "invalid shape"),
        (npy(CUBE.astype(complex)), "type '<c16'"),
        (npy(CUBE.astype(float)), 'input "x": expected float32[2,3,4], got float64[2,3,4]'),
        (npy(CUBE[0]), 'input "x": expected float32[2,3,4], got float32[3,4]'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_names_what_is_wrong_with_an_array(
    tmp_path: Path, write_model: WriteModel, content: bytes, message: str
) -> None:
    assert message in tercel_command("run", identity(write_model, CUBE), saved(tmp_path / "x.npy", content), status=2)


def test_inputs_go_by_name_or_in_order(tmp_path: Path, write_model: WriteModel) -> None:
    model = write_model("(float[1] a, float[1] b) => (float[1] y) { y = Sub(a, b) }")
    five, two = (saved(tmp_path / f"n={n}.npy", npy(np.array([n], np.float32))) for n in (5, 2))
    assert 'output "y" float32[1]: 3\n' in tercel_command("run", model, five, two)
    assert 'output "y" float32[1]: -3\n' in tercel_command("run", model, five, f"a={two}")
    assert 'input "b" needs a file' in tercel_command("run", model, five, status=2)
    assert "named twice" in tercel_command("run", model, f"a={five}", f"a={two}", status=2)
    assert 'inputs are "a" float32[1], "b"' in tercel_command("run", model, f"c={five}", two, status=2)
    assert "no input takes" in tercel_command("run", model, five, two, two, status=2)
    assert "apply to pictures" in tercel_command("run", model, five, two, "--mean", 1, status=2)


def test_summarizes_a_long_output(tmp_path: Path, write_model: WriteModel) -> None:
    output = tercel_command("run", identity(write_model, CUBE), saved(tmp_path / "x.npy", npy(CUBE)))
    assert " 14 15 ... (from 0 to 23)" in output


def test_output_names_make_safe_and_distinct_files(tmp_path: Path) -> None:
    names = ["../up", "___up", 'a"b', "x" * 300]
    x, *outputs = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1]) for name in ["x", *names])
    nodes = [onnx.helper.make_node("Sum", ["x"] * (i + 1), [name]) for i, name in enumerate(names)]
    graph = onnx.helper.make_graph(nodes, "graph", [x], outputs)
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)]), tmp_path / "m.onnx")
    folder = tmp_path / "new" / "folder"
    tercel_command("run", tmp_path / "m.onnx", saved(tmp_path / "x.npy", npy(np.ones(1, "f4"))), "--output", folder)
    written = {path.stem: np.load(path).item() for path in folder.iterdir()}
    assert written == {"___up": 1, "___up-2": 2, "a_b": 3, "x" * 100: 4}


@pytest.fixture
def classify(tmp_path: Path, write_model: WriteModel) -> list[object]:
    """The arguments before the label file, for two rows of three scores."""
    scores = np.array([[0.25, 0, 0.75], [0, 1, -1]], np.float32)
    return ["run", identity(write_model, scores), saved(tmp_path / "x.npy", npy(scores)), "--top", 2, "--labels"]


@pytest.mark.parametrize("text", ["é\nb {}\nc\n", "é\nb {}\nc", "\ufeffé\r\nb {}\r\nc\r\n", "é \nb {}\nc\n\n"])
def test_label_files_read_alike(tmp_path: Path, classify: list[object], text: str) -> None:
    output = tercel_command(*classify, saved(tmp_path / "labels.txt", text.encode()))
    ranked = [("0.7500", "c"), ("0.2500", "é"), ("1.0000", "b {}"), ("0.0000", "é")]
    assert re.findall(r"([\d.]+)  (.*) \(class", output) == ranked


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\nb\nc\nd\n", 'has 4 labels, but no output has that many scores: "y" is [2,3]'),
        (b"a\nb\n", "has 2 labels"),
        (b"\n", "no labels"),
        ("a\nb\nc\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_rejects_labels_that_do_not_fit(tmp_path: Path, classify: list[object], content: bytes, message: str) -> None:
    assert message in tercel_command(*classify, saved(tmp_path / "labels.txt", content), status=2)


def test_json_has_the_classes_or_the_values(tmp_path: Path, classify: list[object]) -> None:
    report = json.loads(tercel_command(*classify, saved(tmp_path / "labels.txt", b'a"\r\nb\r\nc\r\n'), "--json"))
    assert report["outputs"][0]["top"][0] == [
        {"class": 2, "label": "c", "score": 0.75},
        {"class": 0, "label": 'a"', "score": 0.25},
    ]
    [output] = json.loads(tercel_command(*classify[:3], "--json"))["outputs"]
    assert output == {"name": "y", "type": "float32", "shape": [2, 3], "values": [0.25, 0, 0.75, 0, 1, -1]}
    assert "cpu" in json.loads(tercel_command("devices", "--json"))[0]["names"]


def test_exit_codes(tmp_path: Path, write_model: WriteModel) -> None:
    digits, sample = DIGITS / "digits.onnx", DIGITS / "sample.png"
    assert "Exit codes" in tercel_command("run", "--help")
    assert "MODEL is required" in tercel_command("run", status=2)
    assert "--threads" in tercel_command("run", digits, sample, "--threads", 0, status=2)
    assert "No such file" in tercel_command("run", tmp_path / "absent.onnx", status=3)
    assert "absent.png: No such file" in tercel_command("run", digits, tmp_path / "absent.png", status=3)
    assert "Is a directory" in tercel_command("run", digits, tmp_path, status=3)
    assert "Not a directory" in tercel_command("run", digits, sample, "-o", saved(tmp_path / "f", b"") / "g", status=3)
    assert "empty" in tercel_command("run", saved(tmp_path / "nothing.tflite", b""), status=4)
    assert "Invented" in tercel_command("run", write_model("() => (float[1] y) { y = Invented() }"), status=5)
