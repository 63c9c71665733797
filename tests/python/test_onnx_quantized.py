"""Quantized ONNX operators: within one step of ONNX Runtime's on the reference device, and the same bits on the CPU."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import onnx
import pytest
from numpy.typing import ArrayLike, DTypeLike
from onnx import TensorProto, helper

import tercel
from conftest import DEVICE, tercel_command
from onnx_models import declare, model_of, run_onnx_runtime, run_tercel
from operands import Array, assert_same, floats, grid, noise, scalar

BYTES = [np.uint8, np.int8]
MICROSOFT = "com.microsoft"


@dataclass
class Quantized:
    """Integers, their scale and their zero point. As a result, only the grid counts."""

    integers: Array
    scale: Array
    zero: Array
    attributes: dict[str, int] = field(default_factory=dict)

    @property
    def parts(self) -> list[Array]:
        return [self.integers, self.scale, self.zero]


def quantized(dtype: DTypeLike, *shape: int, scale: ArrayLike = 0.03, offset: int = 5, **attributes: int) -> Quantized:
    """The zero points lie about `offset` above the middle of the type's range."""
    limits = np.iinfo(np.dtype(dtype).name)
    scales = np.asarray(scale, np.float32)
    zero = np.full(scales.shape, (limits.min + limits.max + 1) // 2 + offset, dtype)
    return Quantized(noise(*shape, low=limits.min, high=limits.max, dtype=dtype, seed=offset), scales, zero, attributes)


def filters(*shape: int, axis: int = 0) -> Quantized:
    return quantized(np.int8, *shape, scale=noise(shape[axis], low=0.001, high=0.003), offset=0, axis=axis)


def bias_for(x: Quantized, weights: Quantized, count: int, factor: float = 1) -> Quantized:
    scale = np.asarray(x.scale * weights.scale * np.float32(factor))
    integers = noise(count, low=-9000, high=9000, dtype=np.int32)
    return Quantized(integers, scale, np.zeros(scale.shape, np.int32), {"axis": 0})


Operand = Quantized | Array | list[int] | None


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.values: dict[str, Array] = {}

    def name_of(self, operand: Operand | str) -> str:
        if operand is None or isinstance(operand, str):
            return operand or ""
        if isinstance(operand, Quantized):
            return self.add("DequantizeLinear", *operand.parts, **operand.attributes)[0]
        self.values[f"x{len(self.values)}"] = np.asarray(operand)
        return f"x{len(self.values) - 1}"

    def add(self, operator: str, *operands: Operand | str, outputs: int = 1, **attributes: Any) -> list[str]:
        inputs = [self.name_of(operand) for operand in operands]
        names = [f"{operator}_{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return names

    def model(self, count: int = 1, results: list[Array] | None = None) -> tuple[onnx.ModelProto, dict[str, Array]]:
        """The first `count` operands are inputs. The outputs are what no node reads, and are like `results`."""
        inputs, weights = dict(list(self.values.items())[:count]), dict(list(self.values.items())[count:])
        model = model_of(self.nodes, inputs, weights, opset=21)
        model.opset_import.append(helper.make_opsetid(MICROSOFT, 1))
        read = {name for node in self.nodes for name in node.input}
        names = [name for node in self.nodes for name in node.output if name not in read]
        model.graph.ClearField("output")
        for i, name in enumerate(names):
            model.graph.output.append(declare(name, results[i]) if results else onnx.ValueInfoProto(name=name))
        return model, inputs

    def check(self) -> None:
        """With the first operand as an input, and with all of them."""
        expected = run_onnx_runtime(*self.model())
        for count in 1, len(self.values):
            model, inputs = self.model(count, expected)
            context = onnx.printer.to_text(model.graph)[-1500:]
            results = {}
            for device in "reference", DEVICE:
                with mock.patch.dict(os.environ, TERCEL_DEVICE=device):
                    results[device] = run_tercel(model, inputs)
            assert_same(results[DEVICE], results["reference"], context)
            for actual, wanted in zip(results["reference"], expected, strict=True):
                if wanted.dtype.itemsize > 2:
                    assert_same([actual], [wanted], context)
                    continue
                assert actual.dtype == wanted.dtype, context
                assert len(np.unique(wanted)) > min(wanted.size // 8, 8), "saturation would hide errors: " + context
                np.testing.assert_allclose(actual.astype(int), wanted.astype(int), 0, 1, err_msg=context, strict=True)


def single(operator: str, *operands: Operand, **attributes: Any) -> Graph:
    graph = Graph()
    graph.add(operator, *operands, **attributes)
    return graph


def group(
    operator: str, *operands: Operand, to: Quantized, then: tuple[Any, ...] = (), outputs: int = 1, **attributes: Any
) -> Graph:
    """DequantizeLinear, the operator, the activation `then` with its operands, and QuantizeLinear."""
    graph = Graph()
    for result in graph.add(operator, *operands, outputs=outputs, **attributes):
        clamped = graph.add(then[0], result, *then[1:])[0] if then else result
        graph.add("QuantizeLinear", clamped, to.scale, to.zero, **to.attributes)
    return graph


@pytest.mark.parametrize("dtype", [*BYTES, np.int16, np.uint16])
def test_linear_quantization(dtype: DTypeLike) -> None:
    layouts: list[tuple[ArrayLike, dict[str, int]]] = [
        (0.03, {}),
        (noise(5, low=0.02, high=0.1), {}),
        (noise(7, low=0.02, high=0.1), {"axis": -1}),
        (noise(3, 3, 7, low=0.02, high=0.1), {"axis": 1, "block_size": 2}),
    ]
    for scale, attributes in layouts:
        x = quantized(dtype, 3, 5, 7, scale=scale)
        zero = x.zero + noise(*x.zero.shape, low=0, high=9, dtype=dtype)
        single("QuantizeLinear", noise(3, 5, 7), x.scale, np.asarray(zero), **attributes).check()
        single("DequantizeLinear", x.integers, x.scale, np.asarray(zero), **attributes).check()
        single("DequantizeLinear", x.integers, x.scale, **attributes).check()


@pytest.mark.parametrize(("code", "lowest"), [(TensorProto.INT4, -8), (TensorProto.UINT4, 0)])
def test_four_bit_constants(code: int, lowest: int) -> None:
    narrow = helper.tensor_dtype_to_np_dtype(code)
    integers, zero = (np.arange(35).reshape(7, 5) % 16 + lowest).astype(narrow), np.full((2, 5), lowest + 3, narrow)
    weights = Quantized(integers, noise(2, 5, low=0.1, high=1), zero, {"axis": 0, "block_size": 4})
    graph = single("MatMul", noise(3, 7), weights)
    expected = run_onnx_runtime(*graph.model())
    assert_same(run_tercel(*graph.model(1, expected)), expected, "4 bits")


def test_dynamic_quantization() -> None:
    for x in noise(4, 9), noise(30, low=1), noise(2, 3, 5, high=-1):
        single("DynamicQuantizeLinear", x, outputs=3).check()


def groups_of(dtype: DTypeLike) -> list[Graph]:
    """Each runs on the integers."""
    x, y = quantized(dtype, 2, 6, 7, 8), quantized(dtype, scale=0.04, offset=-9)
    other, rows = quantized(dtype, 2, 6, 7, 8, scale=0.02, offset=20), quantized(dtype, 5, 24)
    w, depthwise, columns = filters(10, 6, 3, 3), filters(6, 1, 3, 3), filters(24, 9, axis=1)
    spread, flipped = filters(6, 2, 3, 3, axis=1), filters(9, 24)
    shares = quantized(dtype, scale=1 / 256, offset=-128)
    return [
        group("Conv", x, w, bias_for(x, w, 10), to=y, pads=[1, 0, 1, 2], strides=[2, 1]),
        group("Conv", x, w, bias_for(x, w, 10, 3), to=y, then=("Relu",), dilations=[2, 2]),
        group("Conv", x, w, noise(10), to=y, then=("Clip", scalar(-1), scalar(2))),
        group("Conv", x, quantized(np.uint8, 4, 3, 1, 1, scale=0.004), to=y, group=2),
        group("Conv", x, depthwise, to=y, group=6, auto_pad="SAME_UPPER"),
        group("Conv", quantized(dtype, 1, 6, 20), filters(4, 6, 5), to=y),
        group("ConvTranspose", x, spread, bias_for(x, spread, 2), to=y, strides=[2, 2], pads=[1, 1, 0, 0]),
        group("ConvTranspose", x, spread, noise(6), to=y, group=3),
        group("MatMul", rows, columns, to=y),
        group("MatMul", x, quantized(dtype, 6, 8, 3, scale=0.003), to=y),
        group("Gemm", rows, flipped, bias_for(rows, flipped, 9), to=y, transB=1, then=("Relu",)),
        group("Gemm", rows, columns, bias_for(rows, columns, 9), to=y, alpha=0.5, beta=2.0),
        group("Gemm", quantized(dtype, 24, 5), columns, noise(5, 9), to=y, transA=1),
        *(group(operator, x, other, to=y) for operator in ("Add", "Sub", "Mul")),
        group("Add", x, quantized(dtype, 6, 1, 1), to=y, then=("Relu",)),
        group("Concat", x, other, to=y, axis=1),
        group("MaxPool", x, to=x, kernel_shape=[3, 3], pads=[1] * 4),
        *(group("AveragePool", x, to=y, kernel_shape=[3, 2], pads=[1] * 4, count_include_pad=i) for i in (0, 1)),
        group("GlobalAveragePool", x, to=quantized(dtype, scale=0.01)),
        group("ReduceMean", x, [1, 3], to=y, keepdims=0),
        group("ReduceMax", x, [2], to=y),
        *(group("Resize", x, None, floats(1, 1, 2, 1.5), to=y, mode=mode) for mode in ("nearest", "linear")),
        group("Softmax", x, to=shares, axis=1),
        group("Split", x, [2, 4], to=y, axis=1, outputs=2),
        group("Transpose", x, to=x),
        group("Slice", x, [1], [5], [2], to=y),
        group("Pad", x, [0, 0, 1, 2, 0, 1, 0, 1], to=y),
        group("Pad", x, [0, 0, 1, 2, 0, 1, 0, 1], scalar(1.5), to=x),
        single("Conv", x, w, bias_for(x, w, 10)),
    ]


@pytest.mark.parametrize("dtype", BYTES)
def test_groups(dtype: DTypeLike) -> None:
    for graph in groups_of(dtype):
        graph.check()


def test_groups_dequantize_nothing(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TERCEL_DEVICE", "reference")  # whose steps are the graph's own nodes
    for graph in groups_of(np.uint8):
        onnx.save(graph.model(1, run_onnx_runtime(*graph.model()))[0], tmp_path / "model.onnx")
        steps = json.loads(tercel_command("bench", tmp_path / "model.onnx", "--runs", 1, "--json"))["steps"]
        assert steps
        assert not [step for step in steps if step["node"].startswith("DequantizeLinear")], graph.nodes


def test_sixteen_bit_groups() -> None:
    x, y, w = quantized(np.int16, 1, 6, 7, 8, scale=1e-4), quantized(np.int16, scale=2e-4), filters(10, 6, 3, 3)
    group("Conv", x, w, bias_for(x, w, 10), to=y, pads=[1] * 4).check()
    group("Add", x, quantized(np.int16, 8, scale=2e-4), to=y).check()


def test_what_does_not_suit_integers_runs_in_float() -> None:
    x, y = quantized(np.uint8, 1, 6, 7, 8), quantized(np.uint8, scale=0.04)
    by_channel = quantized(np.uint8, 1, 6, 7, 8, scale=noise(6, low=0.02, high=0.04))
    group("Conv", x, filters(10, 6, 3, 3, axis=1), to=y).check()
    group("Conv", by_channel, filters(10, 6, 3, 3), to=y).check()
    group("Conv", x, filters(6, 6, 3, 3), to=by_channel).check()
    group("Conv", x, noise(4, 6, 1, 1, low=-0.3, high=0.3), to=y).check()
    group("MatMul", x, filters(8, 5), to=y).check()
    group("Add", x, noise(8), to=y).check()
    group("Tanh", x, to=quantized(np.uint8, scale=0.01)).check()
    group("Transpose", by_channel, to=y).check()


def test_a_second_reader_keeps_the_float_result() -> None:
    x, y = quantized(np.uint8, 1, 6, 7, 8), quantized(np.uint8, scale=0.04)
    graph = group("Conv", x, filters(4, 6, 3, 3), to=y, then=("Relu",))
    graph.add("Neg", graph.nodes[2].output[0])
    graph.check()


@pytest.mark.parametrize("dtype", BYTES)
def test_qlinear_products(dtype: DTypeLike) -> None:
    x, rows, y = quantized(dtype, 2, 6, 7, 8), quantized(dtype, 5, 24), quantized(dtype, scale=0.04).parts[1:]
    for w in filters(10, 3, 3, 3), quantized(dtype, 10, 3, 3, 3, scale=0.002):
        bias = bias_for(x, w, 10).integers
        single("QLinearConv", *x.parts, *w.parts, *y, bias, group=2, pads=[1] * 4).check()
    for w in filters(24, 9, axis=1), quantized(dtype, 24, 9, scale=0.002):
        single("QLinearMatMul", *rows.parts, *w.parts, *y).check()
        for shape in (9,), (5, 9), (1,):
            bias = noise(*shape, low=-9000, high=9000, dtype=np.int32)
            single("QGemm", *rows.parts, *w.parts, bias, *y, alpha=0.75, domain=MICROSOFT).check()
    single("QGemm", *rows.parts, *filters(9, 24).parts, transB=1, domain=MICROSOFT).check()


@pytest.mark.parametrize("dtype", BYTES)
def test_other_qlinear_operators(dtype: DTypeLike) -> None:
    x, other = quantized(dtype, 2, 6, 7, 8).parts, quantized(dtype, 2, 6, 7, 8, scale=0.02, offset=-20).parts
    y, fine = quantized(dtype, scale=0.04).parts[1:], quantized(dtype, scale=1 / 256, offset=-128).parts[1:]

    def check(operator: str, *operands: Operand, **attributes: Any) -> None:
        single(operator, *operands, domain=MICROSOFT, **attributes).check()

    check("QLinearAdd", *x, *other, *y)
    check("QLinearMul", *x, *quantized(dtype, 8).parts, *y)
    check("QLinearConcat", *y, *x, *other, *x, axis=-1)
    check("QLinearWhere", np.asarray(noise(7, 8) > 0), *x, *other, *y)
    check("QLinearSigmoid", *x, *fine)
    check("QLinearLeakyRelu", *x, *y, alpha=0.2)
    check("QLinearSoftmax", *x, *fine, axis=1, opset=13)
    check("QLinearSoftmax", *x, *fine, axis=3, opset=11)
    for last in 0, 1:
        check("QLinearAveragePool", *x, *y, kernel_shape=[3, 2], pads=[1] * 4, channels_last=last)
        check("QLinearGlobalAveragePool", *x, *quantized(dtype, scale=0.01).parts[1:], channels_last=last)
    single("MaxPool", x[0], kernel_shape=[2, 2], strides=[2, 2]).check()
    single("Resize", x[0], None, floats(1, 1, 2, 2), mode="linear").check()


def test_integer_sums() -> None:
    x, w = quantized(np.uint8, 2, 4, 7, 8), quantized(np.uint8, 6, 4, 3, 3, offset=-30)
    single("ConvInteger", x.integers, w.integers, x.zero, w.zero, pads=[1] * 4).check()
    single("ConvInteger", x.integers, w.integers, strides=[2, 2]).check()
    b = quantized(np.uint8, 8, 5, offset=9)
    single("MatMulInteger", x.integers, b.integers).check()
    single("MatMulInteger", x.integers, b.integers, x.zero, b.zero).check()
    single("MatMulInteger", x.integers, b.integers, x.zero, noise(5, low=0, high=255, dtype=np.uint8)).check()


@pytest.mark.parametrize("case", list(grid(bits=[2, 4, 8], K=[32, 40])), ids=str)
def test_matmul_n_bits(case: dict[str, int]) -> None:
    blocks, bits = -(-case["K"] // 16), case["bits"]
    weights, zeros = quantized(np.uint8, 5, blocks, 2 * bits), quantized(np.uint8, 5, -(-blocks * bits // 8))
    operands = noise(2, 3, case["K"]), weights.integers, noise(5, blocks)
    extras: list[list[Operand]] = [[], [zeros.integers, None, noise(5)]]
    if bits == 4:
        extras.append([noise(5, blocks, low=0, high=15)])
    for extra in extras:
        single("MatMulNBits", *operands, *extra, N=5, block_size=16, domain=MICROSOFT, **case).check()


X, W = quantized(np.uint8, 1, 2, 3, 3), filters(4, 2, 1, 1)


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        *(
            (single("QuantizeLinear", noise(2), scalar(scale)), f"the scale {scale} is not positive and finite")
            for scale in (0, -1, np.inf, np.nan)
        ),
        (single("DequantizeLinear", X.integers, floats(1, 0)), "the scale 0 is not"),
        (single("DequantizeLinear", X.integers, floats(1, 1), np.zeros(3, np.uint8)), "2 scales, but 3 zero points"),
        (single("Conv", noise(1, 2, 3, 3), Quantized(W.integers, W.scale, W.zero)), "4 scales do not fit axis 1"),
        (single("QLinearConv", *X.parts, W.integers, W.scale[:3], W.zero[:3], *X.parts[1:]), "3 scales do not fit"),
        (single("QLinearConv", *X.parts, *W.parts, scalar(0), X.zero), "the scale 0 is not"),
    ],
)
def test_invalid_at_load(graph: Graph, cause: str) -> None:
    with pytest.raises(tercel.InvalidModelError, match=cause):
        tercel.InferenceSession(graph.model(1, [noise(1)])[0].SerializeToString())


def test_scales_that_do_not_fit_an_input() -> None:
    with pytest.raises(tercel.InvalidModelError, match="3 scales do not fit axis 1"):
        run_tercel(*single("DequantizeLinear", X.integers, floats(1, 2, 3)).model(1, [noise(1)]))
