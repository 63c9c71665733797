"""Each TFLite operator against LiteRT, over its options."""

from typing import Any

import numpy as np
import pytest

from operands import Array, floats, grid, mask, noise, scalar
from tflite_models import append, check, model_of, options, run_litert, run_on, serialize, type_code

IMAGE = noise(2, 9, 8, 6)
ACTIVATIONS = range(4)
SAME, VALID = 0, 1

UNARY = (
    "ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOGISTIC LOG_SOFTMAX NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND SIGN SIN "
    "SQUARE TANH ZEROS_LIKE"
)


@pytest.mark.parametrize("operator", UNARY.split())
def test_unary(operator: str) -> None:
    check(operator, noise(3, 37, low=-8, high=8))


def test_unary_with_a_domain_or_options() -> None:
    for operator in "LOG", "RSQRT", "SQRT":
        check(operator, noise(3, 37, low=0.1))
    check("ROUND", floats(-1.5, -0.5, 0.5, 1.5, 2.5))
    check("LEAKY_RELU", IMAGE, using=options("LeakyRelu", alpha=1.7))
    for approximate in False, True:
        check("GELU", IMAGE, using=options("Gelu", approximate=approximate))
    check("DEQUANTIZE", noise(5, 7, dtype=np.float16))
    for case in grid(source=[np.float32, np.int64, np.bool_], target=[np.float32, np.uint8, np.int32, np.bool_]):
        check("CAST", noise(30, low=0, high=9, dtype=case["source"]), result=case["target"])


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_binary(dtype: type) -> None:
    a = noise(2, 7, 1, low=-20, high=20, dtype=dtype)
    b: Array = np.array([-3, -1, 2, 5], dtype)
    for case in grid(kind=["Add", "Sub", "Mul", "Div"], activation=ACTIVATIONS):
        using = options(case["kind"], fusedActivationFunction=case["activation"])
        check(case["kind"].upper(), a, b, using=using, result=dtype)
    for operator in "FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE":
        check(operator, a, b, result=dtype)
    check("POW", a, abs(b), result=dtype)
    check("ADD_N", a, a * 2, a * a, result=dtype)
    for operator in "EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL":
        check(operator, b[:, None], b, result=np.bool_)


def test_logic() -> None:
    check("PRELU", IMAGE, noise(1, 1, 6))
    for operator in "LOGICAL_AND", "LOGICAL_OR":
        check(operator, mask(4, 9), mask(9), result=np.bool_)
    check("LOGICAL_NOT", mask(9), result=np.bool_)
    for condition in mask(5), mask(5, 5):
        check("SELECT", condition, noise(5, 5), noise(5, 5, seed=1))
        check("SELECT_V2", condition, noise(5, 5), noise(5, 1))
    check("WHERE", mask(3, 4, 2), result=np.int64)


def test_sources() -> None:
    for dtype in np.int32, np.int64:
        check("SHAPE", IMAGE, using=options("Shape", outType=type_code(dtype)), result=dtype)
    check("RANK", IMAGE, result=np.int32)
    check("FILL", [2, 3], scalar(1.5))
    check("BROADCAST_ARGS", [2, 1, 3], [4, 1], result=np.int32)
    for bounds in (0, 7, 2), (5, -4, -3), (3, 3, 1):
        check("RANGE", *bounds, result=np.int32)
    check("RANGE", scalar(0), scalar(0.3), scalar(0.1))


def test_reshaping() -> None:
    check("RESHAPE", IMAGE, [-1, 4, 3])
    check("RESHAPE", IMAGE, using=options("Reshape", newShape=[18, -1]))
    check("RESHAPE", noise(1), using=options("Reshape", newShape=[0]))
    for axes in [], [0], [-1, 0]:
        check("SQUEEZE", noise(1, 3, 1, 1), using=options("Squeeze", squeezeDims=axes))
    check("TRANSPOSE", IMAGE, [2, 0, -1, 1])
    check("BROADCAST_TO", noise(3, 1), [2, 3, 4])
    check("TILE", noise(2, 1, 3), [2, 3, 2])
    check("REVERSE_V2", IMAGE, [1, 2])
    check("DEPTH_TO_SPACE", noise(2, 2, 4, 18), using=options("DepthToSpace", blockSize=3))
    check("SPACE_TO_DEPTH", noise(2, 4, 6, 3), using=options("SpaceToDepth", blockSize=2))
    check("SPACE_TO_BATCH_ND", IMAGE, [2, 3], [[1, 2], [0, 1]])
    check("SPACE_TO_BATCH_ND", noise(2, 7, 3), [4], [[1, 0]])
    check("BATCH_TO_SPACE_ND", noise(12, 3, 4, 2), [2, 3], [[1, 2], [0, 1]])
    check("BATCH_TO_SPACE_ND", noise(8, 3, 2), [4], [[1, 0]])


def test_padding() -> None:
    margins = [[0, 1], [2, 0], [3, 4], [1, 1]]
    check("PAD", IMAGE, margins)
    check("PADV2", IMAGE, margins, floats(1.5))
    for mode in 0, 1:
        check("MIRROR_PAD", IMAGE, margins, using=options("MirrorPad", mode=mode))


@pytest.mark.parametrize("axis", [0, 2, -1])
def test_along_an_axis(axis: int) -> None:
    check("EXPAND_DIMS", IMAGE, axis)
    check("CONCATENATION", IMAGE, -IMAGE, using=options("Concatenation", axis=axis))
    check("PACK", IMAGE, -IMAGE, using=options("Pack", valuesCount=2, axis=axis))
    check("UNPACK", IMAGE, using=options("Unpack", num=IMAGE.shape[axis], axis=axis), outputs=IMAGE.shape[axis])
    check("SPLIT", axis, IMAGE, using=options("Split", numSplits=2), outputs=2)
    check("SPLIT_V", IMAGE, [-1, 1], axis, using=options("SplitV", numSplits=2), outputs=2)
    check("GATHER", IMAGE, [[1, 0], [1, 1]], using=options("Gather", axis=axis))
    for case in grid(kind=["Max", "Min"], dtype=[np.int32, np.int64]):
        using = options(f"Arg{case['kind']}", outputType=type_code(case["dtype"]))
        check(f"ARG_{case['kind'].upper()}", IMAGE.round(), axis, using=using, result=case["dtype"])


def test_slices() -> None:
    check("SLICE", IMAGE, [1, 2, 0, 3], [1, -1, 5, 2])
    for indices in [[1, 8], [0, 2]], [[[1, 8, 7, 5]]], [1]:
        check("GATHER_ND", IMAGE, indices)
    check("EMBEDDING_LOOKUP", [2, 0, 2], noise(4, 5))
    for case in grid(start=[-9, -2, 0, 3, 9], stop=[-9, -1, 0, 4, 9], step=[-2, 1, 3]):
        check("STRIDED_SLICE", noise(5), *([number] for number in case.values()), using=options("StridedSlice"))
    for masks in grid(beginMask=[0, 5], endMask=[0, 6], ellipsisMask=[0, 2], newAxisMask=[0, 1], shrinkAxisMask=[0, 1]):
        check("STRIDED_SLICE", IMAGE, [1, -5, 4], [2, 8, 1], [1, 2, -1], using=options("StridedSlice", **masks))
    check("STRIDED_SLICE", IMAGE, [0, 2, -4, 1], [1, 4, 2, 3], [1, 1, 1, 2], using=options("StridedSlice", offset=True))


@pytest.mark.parametrize(
    "operator", ["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "REDUCE_ANY", "REDUCE_ALL"]
)
def test_reduce(operator: str) -> None:
    x = mask(2, 3, 4, 2) if operator in ("REDUCE_ANY", "REDUCE_ALL") else noise(2, 3, 4, 5, low=0.8, high=1.2)
    for case in grid(axes=[1, [], [1, 2], [-1, 0, 0]], keep=[False, True]):
        check(operator, x, case["axes"], using=options("Reducer", keepDims=case["keep"]), result=x.dtype)


def test_normalization() -> None:
    for beta in 1, 0.3:
        check("SOFTMAX", IMAGE * 20, using=options("Softmax", beta=beta))
    check("L2_NORMALIZATION", IMAGE * mask(2, 9, 8, 1), using=options("L2Norm"))
    for radius in 0, 2, 9:
        using = options("LocalResponseNormalization", radius=radius, bias=2, alpha=0.3, beta=0.6)
        check("LOCAL_RESPONSE_NORMALIZATION", IMAGE, using=using)


def test_products() -> None:
    for fields in grid(fusedActivationFunction=ACTIVATIONS, keepNumDims=[False, True]):
        check("FULLY_CONNECTED", IMAGE, noise(5, 6), noise(5), using=options("FullyConnected", **fields))
    check("FULLY_CONNECTED", IMAGE, noise(5, 48), None, using=options("FullyConnected"))
    for fields in grid(adjX=[False, True], adjY=[False, True]):
        a = noise(2, 1, 7, 5) if fields["adjX"] else noise(2, 1, 5, 7)
        check(
            "BATCH_MATMUL",
            a,
            noise(3, 4, 7) if fields["adjY"] else noise(3, 7, 4),
            using=options("BatchMatMul", **fields),
        )


@pytest.mark.parametrize("padding", [SAME, VALID])
@pytest.mark.parametrize(("rows", "columns", "activation"), [(1, 1, 0), (2, 2, 1), (2, 3, 2), (4, 1, 3)])
def test_windows(padding: int, rows: int, columns: int, activation: int) -> None:
    common = {"padding": padding, "strideH": rows, "strideW": columns, "fusedActivationFunction": activation}
    x = IMAGE / 3
    for dilation in grid(dilationHFactor=[1, 2], dilationWFactor=[1, 3]):
        for groups in 1, 2:
            weights = noise(4, 3, 2, 6 // groups) / 9
            check("CONV_2D", x, weights, noise(4), using=options("Conv2D", **common, **dilation))
        for multiplier in 1, 2:
            using = options("DepthwiseConv2D", depthMultiplier=multiplier, **common, **dilation)
            check("DEPTHWISE_CONV_2D", x, noise(1, 3, 2, 6 * multiplier), noise(6 * multiplier), using=using)
    for operator in "AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D":
        check(operator, IMAGE, using=options("Pool2D", filterHeight=3, filterWidth=2, **common))

    weights, using = noise(4, 3, 4, 6) / 9, options("TransposeConv", **common)
    # The shortest and the longest results from which a convolution gives the size of x.
    height, width = (8 * rows + 1, 7 * columns + 1) if padding == SAME else (8 * rows + 3, 7 * columns + 4)
    check("TRANSPOSE_CONV", [2, height, width, 4], weights, x, using=using)
    check("TRANSPOSE_CONV", [2, height + rows - 1, width + columns - 1, 4], weights, x, noise(4), using=using)


@pytest.mark.parametrize("padding", [SAME, VALID])
@pytest.mark.parametrize(
    ("strides", "dilations", "activation"),
    [((1, 1, 1), (1, 1, 1), 0), ((2, 1, 3), (1, 2, 1), 1), ((1, 2, 1), (2, 1, 2), 3)],
)
def test_volumes(padding: int, strides: tuple[int, ...], dilations: tuple[int, ...], activation: int) -> None:
    names = ["strideD", "strideH", "strideW", "dilationDFactor", "dilationHFactor", "dilationWFactor"]
    using = options(
        "Conv3D",
        padding=padding,
        fusedActivationFunction=activation,
        **dict(zip(names, strides + dilations, strict=True)),
    )
    x, weights = noise(2, 6, 7, 8, 3), noise(3, 2, 4, 3, 5) / 9
    check("CONV_3D", x, weights, noise(5), using=using)
    (y,) = run_litert(serialize(model_of("CONV_3D", x, weights, using=using)), [x])
    check("CONV_3D_TRANSPOSE", list(x.shape), weights, y, noise(3), using=using)


@pytest.mark.parametrize("size", [[18, 16], [9, 8], [1, 21], [17, 5], [4, 1]], ids=str)
def test_resize(size: list[int]) -> None:
    for fields in grid(alignCorners=[False, True], halfPixelCenters=[False, True]):
        check("RESIZE_NEAREST_NEIGHBOR", IMAGE, size, using=options("ResizeNearestNeighbor", **fields))
        if not all(fields.values()):
            check("RESIZE_BILINEAR", IMAGE, size, using=options("ResizeBilinear", **fields))


def test_gather_in_batches() -> None:
    for axis, batch in (1, 1), (2, 1), (3, 2), (-1, -1):
        indices = noise(2, 9, 3, low=0, high=6, dtype=np.int32)
        check("GATHER", IMAGE, indices, using=options("Gather", axis=axis, batchDims=batch))


def test_tensors_from_indices() -> None:
    indices = noise(7, 2, low=0, high=3, dtype=np.int32)
    check("SCATTER_ND", indices, noise(7, 5), [3, 4, 5])
    for axis in 0, 1, -1:
        check("ONE_HOT", indices * 2 - 1, 3, scalar(2), scalar(-1), using=options("OneHot", axis=axis))


def test_float16_is_computed_in_float32_and_rounded_once() -> None:
    halves: list[Any] = [
        noise(*shape, low=-1, high=1, dtype=np.float16) for shape in ((1, 6, 5, 3), (4, 3, 3, 3), (4,), (7, 4))
    ]

    def model(dtype: Any) -> tuple[bytes, list[Array]]:
        x, weights, bias, matrix = (value.astype(dtype) for value in halves)
        chain = model_of("CONV_2D", x, weights, bias, using=options("Conv2D", strideW=1, strideH=1), result=dtype)
        append(chain, "TANH", result=dtype)
        append(chain, "FULLY_CONNECTED", matrix, None, using=options("FullyConnected"), result=dtype)
        append(chain, "SOFTMAX", using=options("Softmax", beta=1), result=dtype)
        return serialize(chain), [x]

    (ours,) = run_on("cpu", *model(np.float16))
    assert ours.dtype == np.float16
    np.testing.assert_allclose(ours, run_litert(*model(np.float32))[0], rtol=2**-11 + 1e-5)
