"""Faults that inference runtimes are prone to, each as the smallest model that shows it."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

import tercel
from conftest import DEVICE

Array = NDArray[Any]
Named = Mapping[str, Array]


@pytest.fixture(autouse=True, params=["reference", DEVICE])
def device(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TERCEL_DEVICE", request.param)


def floats(values: ArrayLike) -> Array:
    return np.asarray(values, np.float32)


def filled(value: float, *shape: int) -> Array:
    return np.full(shape, value, np.float32)


def noise(*shape: int, seed: int = 0) -> Array:
    return floats(np.random.default_rng([seed, *shape]).uniform(-1, 1, shape))


def node(statement: str, **attributes: Any) -> NodeProto:
    """From "outputs = Operator inputs", where "_" leaves an input out."""
    outputs, call = statement.split(" = ")
    operator, *inputs = call.split()
    return helper.make_node(operator, [name.strip("_") for name in inputs], outputs.split(), **attributes)


def load(
    nodes: Sequence[NodeProto], inputs: Named, outputs: Iterable[tuple[str, Array]], constants: Named, opset: int = 21
) -> tercel.InferenceSession:
    """The ports have the examples' types and ranks. All their sizes vary, under one name."""

    def ports(examples: Iterable[tuple[str, Array]]) -> list[Any]:
        return [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), ["None"] * array.ndim)
            for name, array in examples
        ]

    initializers = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "case", ports(inputs.items()), ports(outputs), initializers)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
    return tercel.InferenceSession(model.SerializeToString())


def expect(session: tercel.InferenceSession, inputs: Named, expected: Sequence[Array]) -> None:
    """Runs twice, after a run that leaves NaN, or other integers, all over the arena."""
    session.run(
        None,
        {name: np.full_like(array, np.nan) if array.dtype.kind == "f" else ~array for name, array in inputs.items()},
    )
    for _ in range(2):
        for actual, wanted in zip(session.run(None, dict(inputs)), expected, strict=True):
            largest = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
            tolerance = 2e-5 * largest if wanted.dtype.kind == "f" else 0
            np.testing.assert_allclose(actual, wanted, rtol=0, atol=tolerance, strict=True)


def check(nodes: Sequence[NodeProto], inputs: Named, outputs: Named, opset: int = 21, **constants: Array) -> None:
    expect(load(nodes, inputs, outputs.items(), constants, opset), inputs, list(outputs.values()))


def convolved(x: Array, weights: Array, padding: int = 0) -> Array:
    """The direct sum, in double precision."""
    padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    windows = sliding_window_view(padded, weights.shape[2:], axis=(2, 3))
    return floats(np.einsum("nchwyx,ocyx->nohw", windows, weights, optimize=True))


def spatial_pads(amount: int) -> Array:
    return np.array([0, 0, amount, amount] * 2)


class TestRewrites:
    @pytest.mark.parametrize(
        ("pool", "attributes", "x", "y"), [("MaxPool", {}, -1, 0), ("AveragePool", {"count_include_pad": 0}, 1, 4 / 9)]
    )
    def test_a_pad_is_not_a_pools_own_padding(self, pool: str, attributes: dict[str, int], x: float, y: float) -> None:
        nodes = [node("p = Pad x pads"), node(f"y = {pool} p", kernel_shape=[3, 3], strides=[3, 3], **attributes)]
        check(nodes, {"x": filled(x, 1, 1, 4, 4)}, {"y": filled(y, 1, 1, 2, 2)}, pads=spatial_pads(1))

    def test_negative_pads_crop_before_a_convolution_pads(self) -> None:
        x, w = noise(1, 2, 6, 6), noise(3, 2, 3, 3)
        nodes = [node("p = Pad x pads"), node("y = Conv p w", pads=[1] * 4)]
        check(nodes, {"x": x}, {"y": convolved(x[..., 1:-1, 1:-1], w, 1)}, w=w, pads=spatial_pads(-1))

    def test_a_producer_with_a_second_reader_keeps_its_own_value(self) -> None:
        nodes = [node("p = MaxPool x", kernel_shape=[2, 2]), node("r = Relu p"), node("y = Add p r")]
        check(nodes, {"x": filled(-1, 1, 4, 4, 4)}, {"y": filled(-1, 1, 4, 3, 3)})

    @pytest.mark.parametrize(
        ("layer", "x", "w", "y"),
        [
            (node("c = Conv x w b", group=4), (1, 4, 5, 5), (4, 1, 3, 3), (1, 4, 3, 3)),
            (node("c = ConvTranspose x w b", strides=[2, 2]), (1, 3, 2, 2), (3, 4, 2, 2), (1, 4, 4, 4)),
            (node("c = Gemm x w b"), (2, 3), (3, 4), (2, 4)),
        ],
        ids=["depthwise", "transposed", "gemm"],
    )
    def test_a_folded_batch_norm_scales_the_bias(
        self, layer: NodeProto, x: Sequence[int], w: Sequence[int], y: Sequence[int]
    ) -> None:
        nodes = [layer, node("y = BatchNormalization c scale one zero one", epsilon=0.0)]
        statistics = {"scale": filled(3, 4), "one": filled(1, 4), "zero": filled(0, 4)}
        check(nodes, {"x": filled(0, *x)}, {"y": filled(7, *y)}, 21, w=noise(*w), b=filled(2, 4), **statistics)

    def test_an_identity_transpose_before_matmul_changes_nothing(self) -> None:
        a, b = noise(4, 4), noise(4, 4, seed=1)
        nodes = [node("s = Transpose a", perm=[0, 1]), node("t = Transpose b", perm=[0, 1]), node("y = MatMul s t")]
        check(nodes, {"a": a, "b": b}, {"y": a @ b})

    @pytest.mark.parametrize(
        ("axis", "keepdims", "scale_shape"),
        [(1, False, (8,)), (0, True, (8,)), (1, True, (8, 1)), (1, True, (2, 1, 8))],
    )
    def test_a_graph_that_only_looks_like_layer_norm(self, axis: int, keepdims: bool, scale_shape: list[int]) -> None:
        x, scale = noise(8, 8), noise(*scale_shape)
        centred = x - x.mean(axis, keepdims=keepdims)
        y = centred / np.sqrt((centred**2).mean(axis, keepdims=keepdims) + floats(1e-5)) * scale
        nodes = [
            node("mean = ReduceMean x axes", keepdims=keepdims),
            node("centred = Sub x mean"),
            node("square = Pow centred two"),
            node("variance = ReduceMean square axes", keepdims=keepdims),
            node("safe = Add variance epsilon"),
            node("deviation = Sqrt safe"),
            node("normal = Div centred deviation"),
            node("y = Mul normal scale"),
        ]
        check(nodes, {"x": x}, {"y": y}, axes=np.array([axis]), two=floats(2), epsilon=floats(1e-5), scale=scale)

    def test_a_cast_through_an_integer_still_truncates(self) -> None:
        nodes = [node("i = Cast x", to=TensorProto.INT32), node("y = Cast i", to=TensorProto.BOOL)]
        check(nodes, {"x": floats([-0.2, -0.1, 0, 0.1, 0.2])}, {"y": np.zeros(5, bool)})

    def test_a_cast_to_bool_and_back_is_no_identity(self) -> None:
        nodes = [node("b = Cast x", to=TensorProto.BOOL), node("y = Cast b", to=TensorProto.FLOAT)]
        check(nodes, {"x": floats([100])}, {"y": floats([1])})

    def test_elementwise_work_waits_for_the_whole_mean(self) -> None:
        x = noise(512, 768)
        nodes = [node("mean = ReduceMean x axes"), node("centred = Sub x mean"), node("y = Mul centred x")]
        check(nodes, {"x": x}, {"y": (x - x.mean(1, keepdims=True)) * x}, axes=np.array([1]))


class TestMemory:
    def test_an_output_is_not_overwritten_by_its_reader(self) -> None:
        x, s = floats([[1, 2], [3, 4]]), floats(10)
        nodes = [node("a = Add x s"), node("total = ReduceSum a", keepdims=0), node("same = Sum a")]
        check(nodes, {"x": x, "s": s}, {"total": floats(50), "same": x + s, "a": x + s})

    def test_outputs_that_no_node_writes_are_filled(self) -> None:
        x, c = noise(2, 3), noise(4)
        outputs = [("x", x), ("y", -x), ("y", -x), ("c", c)]
        expect(load([node("y = Neg x")], {"x": x}, outputs, {"c": c}), {"x": x}, [array for _, array in outputs])

    @pytest.mark.parametrize("scale", [1, 2])
    def test_a_resize_between_two_concats(self, scale: int) -> None:
        a, b, c = noise(1, 3, 4, 4), noise(1, 5, 4, 4), noise(1, 2, 4 * scale, 4 * scale)
        resized = np.concatenate([a, b], 1).repeat(scale, 2).repeat(scale, 3)
        nodes = [node("ab = Concat a b", axis=1), node("r = Resize ab _ scales"), node("y = Concat c r", axis=1)]
        y = np.concatenate([c, resized], 1)
        check(nodes, {"a": a, "b": b, "c": c}, {"y": y}, scales=floats([1, 1, scale, scale]))

    @pytest.mark.parametrize("channels", [4, 64])
    def test_a_residual_is_not_written_over_what_the_convolution_reads(self, channels: int) -> None:
        a, w = noise(1, channels // 2, 20, 20), noise(channels, channels, 3, 3) / channels
        c = np.concatenate([np.abs(a), -a], 1)
        nodes = [node("p = Abs a"), node("n = Neg a"), node("c = Concat p n", axis=1)]
        nodes += [node("k = Conv c w", pads=[1] * 4), node("s = Add k c"), node("y = MaxPool s", kernel_shape=[2, 1])]
        s = convolved(c, w, 1) + c
        check(nodes, {"a": a}, {"y": np.maximum(s[:, :, :-1], s[:, :, 1:])}, w=w)

    def test_sizes_with_one_name_need_not_be_equal(self) -> None:
        a, b = noise(2, 4), noise(50, 4)
        nodes = [node("p = Abs a"), node("x = Neg p"), node("q = Abs b"), node("y = Neg q")]
        check(nodes, {"a": a, "b": b}, {"x": -np.abs(a), "y": -np.abs(b)})

    def test_a_change_of_shape_leaves_nothing_behind(self) -> None:
        a, b, w = noise(1, 16, 10, 14), noise(2, 16, 21, 9), noise(16, 16, 3, 3)
        nodes = [node("c = Conv x w", pads=[1] * 4), node("r = Relu c"), node("y = Conv r w")]
        session = load(nodes, {"x": a}, [("y", a)], {"w": w})
        for x in a, b, a, noise(1, 16, 14, 10):
            expect(session, {"x": x}, [convolved(convolved(x, w, 1).clip(0), w)])
            fresh = load(nodes, {"x": x}, [("y", x)], {"w": w})
            np.testing.assert_array_equal(session.run(None, {"x": x})[0], fresh.run(None, {"x": x})[0])

    def test_a_batch_of_zero_passes_through(self) -> None:
        nodes = [
            node("found = NonZero scores"),
            node("indices = Squeeze found first"),
            node("kept = Gather boxes indices"),
            node("y = MatMul kept w"),
            node("best = ReduceMax y first", keepdims=0),
        ]
        inputs = {"scores": filled(0, 5), "boxes": noise(5, 3)}
        check(nodes, inputs, {"y": filled(0, 0, 4), "best": filled(-np.inf, 4)}, first=np.array([0]), w=noise(3, 4))


class TestLayout:
    def test_a_split_into_ragged_channels(self) -> None:
        x, w = noise(1, 8, 6, 6), noise(8, 8, 1, 1)
        pieces = dict(zip("abcd", np.split(convolved(x, w), [1, 5, 7], 1), strict=True))
        nodes = [node("k = Conv x w"), node("a b c d = Split k sizes", axis=1)]
        check(nodes, {"x": x}, pieces, w=w, sizes=np.array([1, 4, 2, 1]))

    @pytest.mark.parametrize("operands", ["a b", "b a"])
    @pytest.mark.parametrize("shape", [(1, 10, 3), (3,)])
    def test_either_operand_may_broadcast(self, operands: str, shape: list[int]) -> None:
        a, b = noise(1, 10, 1), noise(*shape)
        check([node(f"y = Mul {operands}")], {"a": a, "b": b}, {"y": a * b})

    def test_a_trailing_pad_leaves_the_data_at_the_start(self) -> None:
        x = noise(16, 32, 1)
        y = np.concatenate([x, np.zeros_like(x)], 1)
        check([node("y = Pad x pads")], {"x": x}, {"y": y}, pads=np.array([0, 0, 0, 0, 32, 0]))

    @pytest.mark.parametrize(("opset", "share"), [(12, 1 / 12), (13, 1 / 3)])
    def test_softmax_flattens_only_before_opset_13(self, opset: int, share: float) -> None:
        check([node("y = Softmax x", axis=1)], {"x": filled(0, 2, 3, 4)}, {"y": filled(share, 2, 3, 4)}, opset)


class TestWindows:
    def test_the_last_tiles_of_a_3x3_convolution_at_every_size(self) -> None:
        image, w = noise(1, 32, 26, 26), noise(32, 32, 3, 3)
        whole = convolved(image, w)
        session = load([node("y = Conv x w")], {"x": image}, [("y", whole)], {"w": w})
        for height, width in product(range(3, 27), repeat=2):
            expect(session, {"x": image[..., :height, :width].copy()}, [whole[..., : height - 2, : width - 2]])

    def test_an_unused_fourth_lane_does_not_leak(self) -> None:
        taps = floats([2] + [3] * 229 + [2])
        y = np.broadcast_to(floats(0.3) * np.outer(taps, taps), (1, 45, 231, 231))
        check(
            [node("y = Conv x w", pads=[1] * 4)], {"x": filled(0.1, 1, 3, 231, 231)}, {"y": y}, w=filled(1, 45, 3, 3, 3)
        )

    @pytest.mark.parametrize(("pads", "y"), [([0, 0], [1.5, 3.5, 5]), ([1, 1], [0.5, 2.5, 4.5])])
    def test_ceil_mode_counts_no_overhang_and_emits_no_empty_window(self, pads: list[int], y: list[float]) -> None:
        pool = node("y = AveragePool x", kernel_shape=[2], strides=[2], pads=pads, ceil_mode=1, count_include_pad=1)
        check([pool], {"x": floats([[[1, 2, 3, 4, 5]]])}, {"y": floats([[y]])})


class TestQuantized:
    @pytest.mark.parametrize("size", [1, 40])
    def test_pairs_of_products_do_not_saturate(self, size: int) -> None:
        a, b = np.full((size, 64), 255, np.uint8), np.full((64, size), 127, np.int8)
        y = {"y": np.full((size, size), 2_072_640, np.int32)}
        check([node("y = MatMulInteger a b")], {"a": a}, y, b=b)
        check([node("y = MatMulInteger a b")], {"a": a, "b": b}, y)

    @pytest.mark.parametrize("side", [65, 67])
    def test_a_wide_average_does_not_overflow(self, side: int) -> None:
        nodes = [
            node("r = DequantizeLinear x s"),
            node("a = AveragePool r", kernel_shape=[65, 65]),
            node("y = QuantizeLinear a s"),
        ]
        x = np.full((1, 3, side, side), 255, np.uint8)
        check(nodes, {"x": x}, {"y": x[..., 64:, 64:]}, s=floats(0.1))

    def test_leaky_relu_between_different_scales(self) -> None:
        nodes = [
            node("r = DequantizeLinear x a"),
            node("p = LeakyRelu r", alpha=0.25),
            node("y = QuantizeLinear p b z"),
        ]
        x, y = np.array([-128, -8, 0, 5, 100], np.int8), np.array([-61, -1, 3, 13, 127], np.int8)
        check(nodes, {"x": x}, {"y": y}, a=floats(0.5), b=floats(0.25), z=np.array(3, np.int8))

    @pytest.mark.parametrize("zero", [0, 1])
    def test_halves_round_to_even_before_the_zero_point_is_added(self, zero: int) -> None:
        x, y = floats([0.25, 0.75, 1.25, 1.75]), np.array([0, 2, 2, 4], np.uint8) + np.uint8(zero)
        check([node("y = QuantizeLinear x s z")], {"x": x}, {"y": y}, s=floats(0.5), z=np.array(zero, np.uint8))

    def test_zeros_survive_dynamic_quantization(self) -> None:
        nodes = [node("q s z = DynamicQuantizeLinear x"), node("y = DequantizeLinear q s z")]
        check(nodes, {"x": filled(0, 3, 5)}, {"y": filled(0, 3, 5)})
