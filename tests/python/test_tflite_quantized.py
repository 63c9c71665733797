"""Quantized TFLite operators: within one step of LiteRT on the reference device, and the same bits on the CPU."""

from dataclasses import replace
from typing import Any

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from conftest import DEVICE
from operands import Array, assert_same, floats, grid, mask, noise
from tflite_models import Operand, Quantized, as_array, model_of, options, run_litert, run_on, serialize, stored

SAME, VALID = 0, 1
every_type = pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16])


def spanning(dtype: type, low: float, high: float, *shape: int) -> Quantized:
    """Noise on a grid from `low` to `high`. That of int16 is symmetric, as the format demands."""
    limits = np.iinfo(dtype)
    integers = noise(*shape, low=limits.min, high=limits.max + 1, dtype=dtype, seed=round(100 * high))
    if dtype == np.int16:
        return Quantized(integers, max(-low, high) / 32768)
    scale = (high - low) / 256
    return Quantized(integers, scale, limits.min - round(low / scale))


def weights_for(dtype: type, *shape: int, axis: int = 0, is_int4: bool = False) -> Quantized:
    """As converters make them for activations of `dtype`: uint8 with a zero point, or int8 with a scale a channel."""
    if dtype == np.uint8:
        return replace(spanning(dtype, -0.3, 0.25, *shape), axis=axis)
    limit = 8 if is_int4 else 128
    scales = noise(shape[axis], low=0.1, high=0.3) / limit
    return Quantized(noise(*shape, low=-limit, high=limit, dtype=np.int8), scales, axis=axis, is_int4=is_int4)


def bias_for(x: Quantized, weights: Quantized) -> Quantized:
    scales = np.asarray(x.scale) * np.asarray(weights.scale)
    count = weights.integers.shape[weights.axis]
    return Quantized((noise(count) / scales).astype(np.int64 if x.integers.dtype == np.int16 else np.int32), scales)


def on_both_devices(content: bytes, values: list[Array]) -> list[Array]:
    results = run_on("reference", content, values)
    for ours, reference in zip(run_on(DEVICE, content, values), results, strict=True):
        np.testing.assert_array_equal(ours, reference, strict=True)
    return results


def results_of(operator: str, *operands: Operand, **settings: Any) -> tuple[list[Array], list[Array]]:
    """Tercel's and LiteRT's."""
    content = serialize(model_of(operator, *operands, **settings))
    values = [as_array(operand) for operand in operands if operand is not None]
    return on_both_devices(content, values), run_litert(content, values)


def check(operator: str, *operands: Operand, steps: int = 1, **settings: Any) -> None:
    context = f"{operator} {vars(settings['using']) if 'using' in settings else ''}"
    for ours, theirs in zip(*results_of(operator, *operands, **settings), strict=True):
        if theirs.dtype.kind == "f":
            assert_same([ours], [theirs], context)
        else:
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), context
            np.testing.assert_allclose(ours.astype(int), theirs.astype(int), rtol=0, atol=steps, err_msg=context)


def check_by_definition(operator: str, *operands: Operand, result: Quantized, **settings: Any) -> None:
    """Against LiteRT's float kernel, where its integer one is missing or is itself off by more than a step."""

    def real(x: Operand) -> Operand:
        return ((x.integers.astype(float) - x.zero) * x.scale).astype(np.float32) if isinstance(x, Quantized) else x

    def values(operands: tuple[Operand, ...]) -> list[Array]:
        return [as_array(operand) for operand in operands if operand is not None]

    reals = tuple(map(real, operands))
    [exact] = run_litert(serialize(model_of(operator, *reals, **settings)), values(reals))
    [ours] = on_both_devices(serialize(model_of(operator, *operands, result=result, **settings)), values(operands))
    limits = np.iinfo(ours.dtype)
    expected = np.clip(np.round(exact / result.scale) + result.zero, limits.min, limits.max)
    np.testing.assert_allclose(ours, expected, rtol=0, atol=1, err_msg=operator)


@every_type
def test_conversions(dtype: type) -> None:
    x = spanning(dtype, -2, 3, 5, 37)
    check("DEQUANTIZE", x)
    check("QUANTIZE", noise(5, 37, low=-4, high=4), result=x)
    # LiteRT has no conversion between uint8 and int16.
    for other in np.int8, np.uint8 if dtype == np.uint8 else np.int16:
        check("QUANTIZE", x, result=spanning(other, -1, 2.5))
    check("CAST", x, result=np.int32, steps=0)


def test_conversions_of_other_grids() -> None:
    check("DEQUANTIZE", Quantized(noise(4, 3, low=-128, high=128, dtype=np.int8), [1, 2, 3], [-5, 0, 9], axis=1))
    check("QUANTIZE", spanning(np.int8, -2, 3, 50), result=spanning(np.uint8, -1, 2.5))
    check("DEQUANTIZE", weights_for(np.int8, 3, 5, is_int4=True), inputs=0)
    check("QUANTIZE", spanning(np.int16, -2, 2, 50), result=Quantized(np.zeros(0, np.int32), 1e-5))


@every_type
@pytest.mark.parametrize("kind", ["Add", "Sub", "Mul"])
def test_arithmetic(dtype: type, kind: str) -> None:
    a, result = spanning(dtype, -2, 3, 3, 5, 37), spanning(dtype, -3, 6.5)
    for case in grid(shape=[(3, 5, 37), (37,), ()], activation=range(4), inputs=[1, 2]):
        using = options(kind, fusedActivationFunction=case["activation"])
        b = spanning(dtype, -1, 1.7, *case["shape"])
        check(kind.upper(), a, b, result=result, using=using, inputs=case["inputs"])


@every_type
def test_other_elementwise(dtype: type) -> None:
    x, y, result = spanning(dtype, -4, 7, 7, 73), spanning(dtype, -1, 2, 7, 73), spanning(dtype, -3, 5)
    for operator in "ABS", "COS", "ELU", "EXP", "FLOOR", "HARD_SWISH", "LOGISTIC", "NEG", "SIN", "SQUARE", "TANH":
        check_by_definition(operator, x, result=result)
    for operator in "ADD_N", "MAXIMUM", "MINIMUM", "PRELU", "SQUARED_DIFFERENCE":
        check_by_definition(operator, x, y, result=result, inputs=2)
    bases = spanning(dtype, 0, 2, 7, 73)
    check_by_definition(
        "POW", replace(bases, integers=np.maximum(bases.integers, 1)), spanning(dtype, 0, 3, 73), result=result
    )
    check_by_definition("SELECT_V2", mask(7, 73), x, y, result=result)
    check_by_definition("LOG_SOFTMAX", y, result=spanning(dtype, -8, 0.1))
    check_by_definition("L2_NORMALIZATION", x, result=spanning(dtype, -1, 1), using=options("L2Norm"))
    check("RELU", x, result=result)
    check("LEAKY_RELU", x, result=result, using=options("LeakyRelu", alpha=0.3))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_functions_of_8_bits(dtype: type) -> None:
    x = spanning(dtype, -4, 7, 7, 73)
    check("LOGISTIC", x, result=spanning(dtype, 0, 1))
    check("TANH", x, result=spanning(dtype, -1, 1))
    check("HARD_SWISH", x, result=spanning(dtype, -1, 7))
    check("RELU6", x, result=spanning(dtype, 0, 8))
    check("LESS", x, spanning(dtype, -1.01, 2, 73), result=np.bool_, steps=0)
    check("ARG_MAX", x, [1], result=np.int32, using=options("ArgMax", outputType=2), steps=0)


@every_type
def test_softmax(dtype: type) -> None:
    for case in grid(length=[2, 12, 1001], beta=[1, 0.4]):
        x, using = spanning(dtype, -4, 7, 5, case["length"]), options("Softmax", beta=case["beta"])
        (check_by_definition if dtype == np.int16 else check)("SOFTMAX", x, result=spanning(dtype, 0, 1), using=using)


@every_type
@pytest.mark.parametrize(
    ("padding", "stride", "activation"), [(SAME, 1, 0), (SAME, 2, 3), (VALID, 1, 1), (VALID, 3, 2)]
)
def test_windows(dtype: type, padding: int, stride: int, activation: int) -> None:
    common = {"padding": padding, "strideH": stride, "strideW": stride, "fusedActivationFunction": activation}
    x, result = spanning(dtype, -2, 3, 2, 9, 8, 6), spanning(dtype, -4, 7)
    for dilation in grid(dilationHFactor=[1, 2]):
        for weights in weights_for(dtype, 19, 3, 2, 6), weights_for(dtype, 5, 1, 1, 6), weights_for(dtype, 4, 3, 3, 3):
            using = options("Conv2D", **common, **dilation)
            check("CONV_2D", x, weights, bias_for(x, weights), result=result, using=using)
        for multiplier in 1, 2:
            weights = weights_for(dtype, 1, 3, 3, 6 * multiplier, axis=3)
            using = options("DepthwiseConv2D", depthMultiplier=multiplier, **common, **dilation)
            check("DEPTHWISE_CONV_2D", x, weights, bias_for(x, weights), result=result, using=using)
    for operator in "AVERAGE_POOL_2D", "MAX_POOL_2D":
        for height, width in (3, 2), (9, 8):
            using = options("Pool2D", filterHeight=height, filterWidth=width, **common)
            check(operator, x, result=x, using=using)
            check_by_definition(operator, x, result=result, using=using)

    weights, rest = weights_for(dtype, 4, 3, 3, 6), 1 if padding == SAME else 3
    shape, using = [2, 8 * stride + rest, 7 * stride + rest, 4], options("TransposeConv", **common)
    check("TRANSPOSE_CONV", shape, weights, x, bias_for(x, weights), result=result, using=using, inputs=3)


@every_type
def test_products(dtype: type) -> None:
    x, result = spanning(dtype, -2, 3, 2, 3, 37), spanning(dtype, -4, 7)
    weights = weights_for(dtype, 19, 37)
    for fields in grid(keepNumDims=[False, True], fusedActivationFunction=[0, 3]):
        using = options("FullyConnected", **fields)
        check("FULLY_CONNECTED", x, weights, bias_for(x, weights), result=result, using=using)
        check("FULLY_CONNECTED", x, weights, None, result=result, using=using)
    for case in grid(flips=[False, True], inputs=[1, 2]):
        y = spanning(dtype, -0.3, 0.4, *((2, 5, 37) if case["flips"] else (37, 5)))
        using = options("BatchMatMul", adjY=case["flips"])
        check_by_definition("BATCH_MATMUL", x, y, result=result, using=using, inputs=case["inputs"])


def test_weights_with_a_zero_point_for_each_channel() -> None:
    x, result = spanning(np.int8, -2, 3, 1, 5, 4, 6), spanning(np.int8, -4, 7)
    integers = noise(3, 2, 2, 6, low=-100, high=100, dtype=np.int8)
    zeros, using = [-9, 0, 20], options("Conv2D", strideH=1, strideW=1)
    shifted = integers + np.array(zeros, np.int8).reshape(3, 1, 1, 1)
    contents = [
        serialize(model_of("CONV_2D", x, weights, result=result, using=using))
        for weights in (Quantized(integers, [0.002] * 3), Quantized(shifted, [0.002] * 3, zeros))
    ]
    assert_same(on_both_devices(contents[1], [x.integers]), on_both_devices(contents[0], [x.integers]), "CONV_2D")


def test_int4_weights() -> None:
    x, result = spanning(np.int8, -2, 3, 1, 5, 4, 6), spanning(np.int8, -4, 7)
    for operator, weights, using in [
        ("CONV_2D", weights_for(np.int8, 5, 3, 3, 6, is_int4=True), options("Conv2D", strideH=1, strideW=1)),
        ("FULLY_CONNECTED", weights_for(np.int8, 7, 15, is_int4=True), options("FullyConnected")),
    ]:
        check(operator, x, weights, bias_for(x, weights), result=result, using=using)


def in_blocks(model: Any, weights: int, scales: Array) -> bytes:
    graph = model.subgraphs[0]
    blocks = schema.BlockwiseQuantizationT(scales=len(graph.tensors), zeroPoints=-1, blockSize=32)
    graph.tensors[weights].quantization = schema.QuantizationParametersT(detailsType=2, details=blocks)
    graph.tensors.append(schema.TensorT(scales.shape, schema.TensorType.FLOAT16, len(model.buffers)))
    model.buffers.append(schema.BufferT(data=stored(scales)))
    return serialize(model)


def test_blockwise_weights() -> None:
    # LiteRT rounds each row of x to 8 bits, which leaves these numbers as they are.
    x = noise(3, 96, low=-128, high=127).round()
    x[:, :2] = -128, 127
    weights, scales = weights_for(np.int8, 5, 96, is_int4=True), noise(5, 3, low=0.1, high=1, dtype=np.float16)
    lookup = model_of("EMBEDDING_LOOKUP", [4, 0], weights)
    product = model_of("FULLY_CONNECTED", x, weights, noise(5), using=options("FullyConnected"))
    for model, value in (lookup, np.array([4, 0], np.int32)), (product, x):
        content = in_blocks(model, 1, scales)
        assert_same(run_on("cpu", content, [value]), run_litert(content, [value]), "")


def test_int2_weights() -> None:
    levels = noise(3, 8, low=0, high=4, dtype=np.int8) - 2
    model = model_of("DEQUANTIZE", Quantized(levels, 0.5), inputs=0)
    model.subgraphs[0].tensors[0].type = schema.TensorType.INT2
    model.buffers[1].data = ((levels & 3).reshape(-1, 4) << [0, 2, 4, 6]).sum(1).astype(np.uint8)
    assert_same(run_on("cpu", serialize(model), []), [levels * np.float32(0.5)], "")


@pytest.mark.parametrize("batch", [1, 3])
def test_dynamic_range(batch: int) -> None:
    x = noise(batch, 6, 5, 8, low=-1, high=3)
    weights, using = (
        weights_for(np.int8, 4, 3, 3, 8),
        options("Conv2D", strideH=1, strideW=2, fusedActivationFunction=1),
    )
    for scale in weights.scale, 0.002:
        check("CONV_2D", x, replace(weights, scale=scale), noise(4), using=using)
    using = options("DepthwiseConv2D", strideH=1, strideW=1, depthMultiplier=1)
    check("DEPTHWISE_CONV_2D", x, weights_for(np.int8, 1, 3, 3, 8, axis=3), noise(8), using=using)
    for fields in grid(asymmetricQuantizeInputs=[False, True]):
        weights = weights_for(np.int8, 7, 240)
        for rows in x, np.zeros_like(x):
            check("FULLY_CONNECTED", rows, weights, noise(7), using=options("FullyConnected", **fields))
        using = options("BatchMatMul", adjY=True, **fields)
        check("BATCH_MATMUL", x.reshape(1, -1, 8), Quantized(weights.integers[:, :8], 0.01), using=using)
    check("EMBEDDING_LOOKUP", [6, 0, 2], weights)


def test_each_row_of_a_dynamic_range_product_stands_alone() -> None:
    """LiteRT's result depends on the leading axes, so the same rows in one matrix are the oracle."""
    x, weights = noise(3, 6, 5, 8), spanning(np.int8, -1, 1, 8, 7)
    [batched] = run_on("cpu", serialize(model_of("BATCH_MATMUL", x, weights)), [x])
    rows = x.reshape(-1, 8)
    assert_same(
        [batched.reshape(-1, 7)], run_litert(serialize(model_of("BATCH_MATMUL", rows, weights)), [rows]), "rows"
    )


@every_type
def test_reductions(dtype: type) -> None:
    x = spanning(dtype, -2, 3, 2, 7, 5, 19)
    for case in grid(axes=[[1, 2], [3], [0, 2]], keeps=[False, True]):
        using = options("Reducer", keepDims=case["keeps"])
        for result in x, spanning(dtype, -1, 2):
            check_by_definition("MEAN", x, case["axes"], result=result, using=using)
        check_by_definition("SUM", x, case["axes"], result=spanning(dtype, -20, 50), using=using)
        for operator in "REDUCE_MAX", "REDUCE_MIN":
            check(operator, x, case["axes"], result=x, using=using, steps=0)
    check("MEAN", x, [1, 2], result=spanning(dtype, -1, 2), using=options("Reducer"))
    check_by_definition("REDUCE_PROD", x, [2], result=spanning(dtype, -20, 50), using=options("Reducer"))


@every_type
def test_resize(dtype: type) -> None:
    x = spanning(dtype, -2, 3, 2, 5, 4, 19)
    for case in grid(size=[[10, 8], [5, 4], [3, 13]], mode=[{}, {"alignCorners": True}, {"halfPixelCenters": True}]):
        using = options("ResizeNearestNeighbor", **case["mode"])
        check("RESIZE_NEAREST_NEIGHBOR", x, case["size"], result=x, using=using, steps=0)
        using = options("ResizeBilinear", **case["mode"])
        (check_by_definition if dtype == np.int16 else check)("RESIZE_BILINEAR", x, case["size"], result=x, using=using)
        check_by_definition("RESIZE_BILINEAR", x, case["size"], result=spanning(dtype, -1, 2), using=using)


@every_type
def test_movers(dtype: type) -> None:
    x, y = spanning(dtype, -2, 3, 2, 4, 6, 8), spanning(dtype, -1, 4, 2, 4, 6, 8)
    cases: list[tuple[Any, ...]] = [
        ("RESHAPE", x, [8, -1]),
        ("TRANSPOSE", x, [3, 0, 2, 1]),
        ("PAD", x, [[0, 0], [1, 2], [0, 3], [0, 1]]),
        ("SLICE", x, [0, 1, 2, 3], [1, 2, 3, 4]),
        ("GATHER_ND", x, [[1, 3], [0, 2]]),
    ]
    for operator, *operands in cases:
        check(operator, *operands, result=x, steps=0)
        check_by_definition(operator, *operands, result=y)
    check_by_definition("SPACE_TO_BATCH_ND", x, [2, 2], [[1, 1], [0, 2]], result=x)
    check("SPLIT", 3, x, result=x, using=options("Split", numSplits=2), outputs=2, inputs=2, steps=0)
    check_by_definition("PACK", x, y, result=y, using=options("Pack", valuesCount=2, axis=1), inputs=2)
    check_by_definition("CONCATENATION", x, y, result=y, using=options("Concatenation", axis=3), inputs=2)


def test_pairs_of_products_do_not_saturate() -> None:
    for dtype, zero in (np.uint8, 0), (np.int8, -128):
        x = Quantized(np.full((3, 64), 255 + zero, dtype), 1, zero)
        weights = Quantized(np.full((20, 64), 127, np.int8), 1)
        model = model_of("FULLY_CONNECTED", x, weights, result=Quantized(np.zeros(0, np.int16), 64))
        assert (on_both_devices(serialize(model), [x.integers])[0] == 2_072_640 // 64).all()


@pytest.mark.parametrize("size", [65, 66])
def test_a_large_average_does_not_overflow(size: int) -> None:
    x = Quantized(np.full((1, size, size, 3), 255, np.uint8), 1)
    using = options("Pool2D", padding=VALID, strideH=1, strideW=1, filterHeight=65, filterWidth=65)
    [result] = on_both_devices(serialize(model_of("AVERAGE_POOL_2D", x, result=x, using=using)), [x.integers])
    assert (result == 255).all()


@pytest.mark.parametrize("zero", [0, 1])
def test_halves_round_to_even_before_the_zero_point(zero: int) -> None:
    x = floats(0.25, 0.75, 1.25, 1.75, np.nan, np.inf, -1e30)
    model = model_of("QUANTIZE", x, result=Quantized(np.zeros(0, np.uint8), 0.5, zero))
    assert on_both_devices(serialize(model), [x])[0].tolist() == [zero, 2 + zero, 2 + zero, 4 + zero, zero, 255, 0]
