"""How ONNX files are read, and what is said about bad ones."""

import mmap
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import tercel
from onnx_models import declare, model_of, run_tercel
from operands import floats, noise

X = {"x": noise(1, 2, 4, 4)}


def node(operator: str, inputs: str = "x", outputs: str = "y", **attributes: Any) -> onnx.NodeProto:
    return helper.make_node(operator, inputs.split(","), outputs.split(","), **attributes)


def load(model: onnx.ModelProto) -> tercel.InferenceSession:
    return tercel.InferenceSession(model.SerializeToString())


def convolution() -> onnx.ModelProto:
    return model_of([node("Conv", "x,w", pads=[1, 1, 1, 1], name="stem")], X, {"w": noise(3, 2, 3, 3)})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "the file is empty"),
        (b"\x08\x07", "truncated"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "Git LFS pointer"),
        (b"<!DOCTYPE html><html></html>", "neither a TFLite nor an ONNX model"),
    ],
)
def test_a_file_that_is_no_model(content: bytes, cause: str) -> None:
    with pytest.raises(tercel.InvalidModelError, match=cause):
        tercel.InferenceSession(content)


def test_every_truncation_is_named() -> None:
    content = convolution().SerializeToString()
    for length in range(1, len(content)):
        with pytest.raises(tercel.InvalidModelError, match="truncated"):
            tercel.InferenceSession(content[:length])


def test_all_that_is_unsupported_is_listed_at_once() -> None:
    nodes = [
        *(node("ImageDecoder", outputs=f"d{i}") for i in range(6)),
        node("Relu", outputs="r", name="own", domain="org.example"),
        node("Resize", "r,,r", "s", name="head/resize", mode="area"),
        node("Relu", "s", name="last", colour=1),
    ]
    with pytest.raises(tercel.UnsupportedError) as caught:
        load(model_of(nodes, X, {}))
    assert [line.strip() for line in str(caught.value).splitlines()[1:]] == [
        'node "d0", node "d1", node "d2", node "d3", node "d4" and 1 more (ImageDecoder): '
        "the operator is not supported",
        'node "last" (Relu): attribute "colour" is not supported in opset 19',
        'node "head/resize" (Resize): mode "area" is not one of nearest, linear, cubic',
        'node "own" (org.example.Relu): the operator is not supported',
    ]


@pytest.mark.parametrize(
    ("refused", "cause"),
    [
        (node("Relu", outputs="y,more"), "outputs after the first"),
        (node("MaxPool", kernel_shape=[2] * 5), "kernel_shape has more than 4 spatial axes"),
        (node("ReduceMax", axes=[1]), 'attribute "axes" is not supported in opset 19'),
        (node("ArgMax", keepdims=2), "keepdims 2"),
        (node("Cast", to=TensorProto.COMPLEX64), "complex64"),
    ],
)
def test_refused_at_load(refused: onnx.NodeProto, cause: str) -> None:
    with pytest.raises(tercel.UnsupportedError, match=cause):
        load(model_of([refused], X, {}))


@pytest.mark.parametrize("opset", [6, 99])
def test_an_opset_out_of_range(opset: int) -> None:
    with pytest.raises(tercel.UnsupportedError, match=f"opset {opset} is not in 7"):
        load(model_of([node("Relu")], X, {}, opset))


def save_with_external_data(folder: Path, **entries: str) -> Path:
    """The weights lie in weights.bin from byte 3 on, unless `entries` say otherwise."""
    model = convolution()
    weights = model.graph.initializer[0]
    folder.mkdir(exist_ok=True)
    (folder / "weights.bin").write_bytes(b"abc" + weights.raw_data + b"de")
    weights.ClearField("raw_data")
    weights.data_location = TensorProto.EXTERNAL
    for key, value in ({"location": "weights.bin", "offset": "3"} | entries).items():
        weights.external_data.add(key=key, value=value)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def test_external_data(tmp_path: Path) -> None:
    path = save_with_external_data(tmp_path / "blobs")
    (tmp_path / "links").mkdir()
    for name in "model.onnx", "weights.bin":
        (tmp_path / "links" / name).symlink_to(path.with_name(name))
    for way in path, tmp_path / "links" / "model.onnx":
        np.testing.assert_array_equal(tercel.InferenceSession(way).run(None, X), run_tercel(convolution(), X))
    with pytest.raises(tercel.Error, match="load the model by its path"):
        tercel.InferenceSession(path.read_bytes())


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"location": "../outside.bin"}, "leaves the model's folder"),
        ({"location": "{}/outside.bin"}, "leaves the model's folder"),
        ({"location": "link.bin"}, "a link leads out"),
        ({"location": "missing.bin"}, '"missing.bin": No such file'),
        ({"location": "."}, "no plain file"),
        ({"offset": "6"}, "216 bytes from 6 do not fit in its 221"),
        ({"offset": "-1"}, "no count of bytes"),
        ({"length": "8"}, "needs 216 bytes"),
    ],
)
def test_bad_external_data(tmp_path: Path, entries: dict[str, str], cause: str) -> None:
    path = save_with_external_data(tmp_path / "model", **{key: text.format(tmp_path) for key, text in entries.items()})
    (tmp_path / "outside.bin").write_bytes(bytes(1000))
    path.with_name("link.bin").symlink_to(tmp_path / "outside.bin")
    with pytest.raises(tercel.Error, match=cause):
        tercel.InferenceSession(path)


@pytest.mark.parametrize("shift", range(2))  # so that the table is unaligned at least once
def test_a_file_takes_memory_only_for_its_packed_weights(tmp_path: Path, shift: int) -> None:
    def resident_bytes() -> int:
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE

    weights = {"table": noise(6000, 2048), "w": noise(2048, 4096)}
    feed = {"x": np.array([7])}
    model = model_of([node("Gather", "table,x", "row"), node("MatMul", "row,w")], feed, weights)
    model.producer_name = "p" * (1 + shift)
    onnx.save(model, tmp_path / "model.onnx")
    before = resident_bytes()
    session = tercel.InferenceSession(tmp_path / "model.onnx", tercel.SessionOptions(device="cpu"))
    (y,) = session.run(None, feed)
    assert resident_bytes() - before < 1.6 * weights["w"].nbytes
    np.testing.assert_allclose(y, weights["table"][[7]] @ weights["w"], atol=1e-2)


def test_sparse_initializers() -> None:
    def run(indices: list[Any]) -> Any:
        model = model_of([node("Neg", "w")], {}, {})
        parts = numpy_helper.from_array(floats(5, 7), "w"), numpy_helper.from_array(np.array(indices))
        model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 3]))
        return run_tercel(model, {})[0].tolist()

    assert run([1, 5]) == run([[0, 1], [1, 2]]) == [[0, -5, 0], [0, 0, -7]]
    for indices, cause in ([1, 6], "out of range"), ([[0, 3], [1, 2]], "out of range"), ([1], "do not fit"):
        with pytest.raises(tercel.InvalidModelError, match=cause):
            run(indices)


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([node("Relu", "missing")], '"missing" is never set'),
        ([node("Relu"), node("Neg")], '"y" is set twice'),
        ([node("Relu", "y", "z"), node("Neg", "z")], "depends on itself"),
        ([node("Add")], "required input 1 is missing"),
        ([node("Relu", "x,x")], "at most 1 inputs"),
        ([node("Concat")], 'required attribute "axis"'),
        ([node("Concat", axis=1.5)], "expected int, got float"),
        ([node("MaxPool", kernel_shape=[2, 2], strides=[0, 1])], "strides 0"),
        ([node("Conv", "x,x", pads=[1, 1, 1, 1], auto_pad="VALID")], "pads and auto_pad"),
    ],
)
def test_invalid_at_load(nodes: list[onnx.NodeProto], cause: str) -> None:
    with pytest.raises(tercel.InvalidModelError, match=cause):
        load(model_of(nodes, X, {}))


@pytest.mark.parametrize(
    ("size", "cause"), [(4, "needs 288 bytes, but has 216"), (-1, "negative"), (2**62, "overflow")]
)
def test_weights_that_do_not_fit_their_shape(size: int, cause: str) -> None:
    model = convolution()
    model.graph.initializer[0].dims[0] = size
    with pytest.raises(tercel.InvalidModelError, match=cause):
        load(model)


@pytest.mark.parametrize(
    "dtype", ["float32", "float64", "float16", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "bool"]
)
def test_weights_in_typed_fields(dtype: str) -> None:
    values = np.arange(-3, 3).astype(dtype).reshape(2, 3)
    model = model_of([node("Identity", "w")], {}, {})
    code = helper.np_dtype_to_tensor_dtype(values.dtype)
    model.graph.initializer.append(helper.make_tensor("w", code, values.shape, values.flatten()))
    model.graph.output[0].CopyFrom(declare("y", values))
    np.testing.assert_array_equal(run_tercel(model, {})[0], values, strict=True)


def test_nodes_in_any_order() -> None:
    model = model_of([node("Neg", outputs="a"), node("Relu", "a", "b"), node("Sub", "b,a")], X, {})
    model.graph.node.reverse()
    np.testing.assert_array_equal(run_tercel(model, X)[0], np.maximum(X["x"], 0))


def test_initializers_among_the_inputs_are_weights() -> None:
    weights = {"w": floats(2)}
    assert [port.name for port in load(model_of([node("Mul", "x,w")], weights | X, weights)).get_inputs()] == ["x"]


def test_each_way_to_declare_a_varying_size() -> None:
    model = model_of([node("Neg")], X, {})
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", "n", None, -1, 0, 2]))
    assert load(model).get_inputs()[0].shape == ["n", "n", None, None, None, 2]
    x = noise(2, 3, 2, 3, 2, 2)
    np.testing.assert_array_equal(run_tercel(model, {"x": x})[0], -x)
