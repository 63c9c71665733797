"""Each ONNX operator against ONNX Runtime, over its attributes and opsets."""

from typing import Any

import numpy as np
import pytest
from onnx import helper, numpy_helper

from onnx_models import check, model_of, run_onnx_runtime, run_tercel
from operands import Array, floats, grid, mask, noise, scalar

IMAGE = noise(2, 6, 9, 8)
LAST = np.iinfo(np.int64).max
FIRST = np.iinfo(np.int64).min

UNARY = (
    "Abs Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity IsNaN LeakyRelu Mish Neg Reciprocal "
    "Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Tan Tanh ThresholdedRelu"
)
REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"


@pytest.mark.parametrize("operator", UNARY.split())
def test_unary(operator: str) -> None:
    check(operator, noise(3, 37), opset=20)


def test_special_values() -> None:
    special = floats(-np.inf, -1, 0, 0.5, 1.5, 2.5, np.inf, np.nan)
    for operator in "Log", "Sqrt", "IsNaN", "Round":
        check(operator, special)
    for attributes in grid(detect_negative=[0, 1], detect_positive=[0, 1]):
        check("IsInf", special, **attributes)
    check("Softplus", floats(-200, 0, 200))


def test_activation_attributes() -> None:
    x = noise(5, 11)
    for operator in "Celu", "Elu", "LeakyRelu", "ThresholdedRelu":
        check(operator, x, alpha=1.7)
    check("Selu", x, alpha=2.0, gamma=0.5)
    check("HardSigmoid", x, alpha=0.4, beta=0.3)
    check("Shrink", x, bias=0.5, lambd=1.5)
    check("Gelu", x, approximate="tanh", opset=20)
    check("Swish", x, alpha=1.7, opset=24)
    check("PRelu", IMAGE, noise(6, 1, 1))


def test_clip() -> None:
    for bounds in grid(min=[None, -1.0], max=[None, 2.0]):
        check("Clip", IMAGE, opset=7, **bounds)
        check("Clip", IMAGE, *(None if bound is None else scalar(bound) for bound in bounds.values()))
    check("Clip", IMAGE, scalar(1), scalar(-1))


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.int64])
@pytest.mark.parametrize(
    "operator",
    ["Add", "Sub", "Mul", "Div", "Max", "Min", "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"],
)
def test_binary(operator: str, dtype: type) -> None:
    for a, b in [((2, 3, 4), (2, 3, 4)), ((2, 1, 4), (3, 1)), ((), (5,)), ((5,), ()), ((0, 3), (3,))]:
        check(operator, noise(*a, low=-9, high=9, dtype=dtype), noise(*b, low=1, high=5, dtype=dtype))


def test_mod_and_pow() -> None:
    dividends, divisors = np.arange(-7, 8)[:, None], np.array([-3, -1, 2, 5])
    check("Mod", dividends, divisors)
    check("Mod", dividends, divisors, fmod=1)
    check("Mod", noise(9, 1), floats(-1.5, 0.7), fmod=1)
    check("Pow", noise(4, 5, low=0.1), noise(5))
    check("Pow", noise(4, 1), [2, 3, 4])
    check("Pow", [1, 2, 3], floats(2))


def test_variadic_and_logic() -> None:
    for operator in "Sum", "Mean", "Max", "Min":
        check(operator, noise(3))
        check(operator, noise(2, 3), noise(3), noise(4, 1, 1))
    for operator in "And", "Or", "Xor":
        check(operator, mask(4, 9), mask(9))
    check("Not", mask(9))
    check("Where", mask(4, 1), noise(4, 5), noise(5))


def test_cast_and_dropout() -> None:
    for dtype in np.float32, np.float16, np.uint8, np.int64, np.bool_:
        for code in 1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12:
            check("Cast", noise(40, low=0, high=9, dtype=dtype), to=code)
    check("CastLike", noise(7), [1])
    check("Dropout", IMAGE, opset=7, ratio=0.3)
    check("Dropout", IMAGE, scalar(0.3), scalar(False, np.bool_), outputs=2, seed=3)


def test_sources() -> None:
    check("Constant", value=numpy_helper.from_array(noise(2, 3)))
    for name, value in ("float", 1.5), ("floats", [1.5, 0.0]), ("int", -3), ("ints", [0, -3]):
        check("Constant", **dict[str, Any]({f"value_{name}": value}))
    check("ConstantOfShape", [2, 0, 3])
    check("ConstantOfShape", [2, 3], value=numpy_helper.from_array(np.array([7], np.int32)))
    check("Size", IMAGE)
    for attributes in grid(start=[None, -9, -1, 2], end=[None, -2, 1, 9]):
        check("Shape", IMAGE, **attributes)
    for bounds in (0, 7, 2), (5, -4, -3), (3, 3, 1), (3, 1, 1):
        check("Range", *(scalar(bound, np.int32) for bound in bounds))
    check("Range", scalar(0.5), scalar(2.3), scalar(0.25))


def test_reshaping() -> None:
    check("Reshape", IMAGE, [0, -1, 4])
    check("Reshape", noise(0, 3), [3, 0], allowzero=1)
    check("Reshape", noise(1), [])
    for axis in -4, -1, 0, 2, 4:
        check("Flatten", IMAGE, axis=axis)
    check("Squeeze", noise(1, 3, 1))
    check("Squeeze", noise(1, 3, 1), [-1])
    check("Squeeze", noise(1, 3, 1), axes=[0], opset=11)
    check("Unsqueeze", noise(2, 3), [-1, 1])
    check("Unsqueeze", noise(2, 3), axes=[3, 0], opset=9)
    check("Transpose", IMAGE)
    check("Transpose", IMAGE, perm=[2, 0, 3, 1])
    check("Expand", noise(3, 1), [2, 1, 4])
    check("Tile", noise(2, 1, 3), [2, 3, 2])
    check("Tile", noise(2, 3), [0, 1])
    for mode in "DCR", "CRD":
        check("DepthToSpace", noise(2, 18, 2, 4), blocksize=3, mode=mode)
    check("SpaceToDepth", noise(2, 3, 4, 6), blocksize=2)


def test_joining_and_picking() -> None:
    check("Concat", noise(2, 3, 4), noise(2, 0, 4), noise(2, 1, 4), axis=-2)
    check("Split", IMAGE, [1, 0, 5], axis=1, outputs=3)
    check("Split", IMAGE, split=[2, 7], axis=2, outputs=2, opset=11)
    check("Split", IMAGE, outputs=2, opset=13)
    check("Split", IMAGE, axis=-1, num_outputs=3, outputs=3)
    for axis in 0, 2, -1:
        check("Gather", IMAGE, np.array([[1, -1], [0, -2]], np.int32), axis=axis)
        check("Gather", IMAGE, scalar(-1, np.int64), axis=axis)
    check("NonZero", mask(3, 4, 2))
    check("NonZero", np.zeros((2, 3), np.float32))


def test_slice() -> None:
    check("Slice", IMAGE, starts=[1, -4], ends=[9, -1], opset=9)
    check("Slice", IMAGE, starts=[1], ends=[3], axes=[2], opset=9)
    check("Slice", IMAGE, [0, 1], [1, LAST], None, [1, 2])
    check("Slice", IMAGE, [-1, 1], [FIRST, 7], [-1, 2], [-3, 2])
    for case in grid(start=[-9, -2, 0, 3, 9], end=[FIRST, -1, 0, 4, 99], step=[-2, -1, 1, 3]):
        check("Slice", noise(5), [case["start"]], [case["end"]], [0], [case["step"]])


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pad(mode: str) -> None:
    check("Pad", IMAGE, [0, 1, 2, 3, 1, 0, 4, 2], mode=mode)
    check("Pad", IMAGE, [2, -1, 0, 3], scalar(1.5), [-1, 1], mode=mode)
    check("Pad", IMAGE, pads=[0, 0, 1, 2, 0, 0, 3, 0], value=2.5, mode=mode.replace("wrap", "edge"), opset=9)


@pytest.mark.parametrize("kind", REDUCTIONS.split())
def test_reduce(kind: str) -> None:
    x = noise(2, 3, 4, 5, low=0.8, high=1.2)
    for case in grid(axes=[None, [1], [-1, 0], [1, 2]], keepdims=[0, 1]):
        check(f"Reduce{kind}", x, opset=11, **case)
        check(f"Reduce{kind}", x, case["axes"], keepdims=case["keepdims"])
    check(f"Reduce{kind}", x, [], noop_with_empty_axes=1)


@pytest.mark.parametrize("axis", [0, 1, 2, -1])
def test_along_an_axis(axis: int) -> None:
    for attributes in grid(keepdims=[0, 1], select_last_index=[0, 1]):
        check("ArgMax", IMAGE.round(), axis=axis, **attributes)
        check("ArgMin", IMAGE.round(), axis=axis, **attributes)
    for opset in 11, 13:
        check("Softmax", IMAGE * 40, axis=axis, opset=opset)
        check("LogSoftmax", IMAGE * 40, axis=axis, opset=opset)
    for p in 1, 2:
        check("LpNormalization", IMAGE * mask(2, 6, 9, 8), axis=axis, p=p)
    inner = IMAGE.shape[axis:]
    check("LayerNormalization", IMAGE, noise(*inner), noise(*inner, seed=1), axis=axis, epsilon=0.1, outputs=3)
    check("LayerNormalization", IMAGE, noise(*inner), axis=axis)
    check("RMSNormalization", IMAGE, noise(*inner), axis=axis, epsilon=0.1, opset=23)


def test_channel_normalization() -> None:
    scale, bias, mean, variance = noise(6), noise(6, seed=1), noise(6, seed=2), noise(6, low=0)
    for x in IMAGE, noise(2, 6, 5):
        check("BatchNormalization", x, scale, bias, mean, variance, epsilon=0.1, momentum=0.5)
        check("InstanceNormalization", x, scale, bias, epsilon=0.1)
        check("GroupNormalization", x, scale, bias, num_groups=2, epsilon=0.1, opset=21)
        check("GlobalAveragePool", x)
        check("GlobalMaxPool", x)
    check("BatchNormalization", noise(3, 6), scale, bias, mean, variance)
    check("BatchNormalization", IMAGE, *(noise(6, 9, 8, low=0, seed=i) for i in range(4)), spatial=0, opset=7)
    check("LRN", IMAGE, size=3)
    check("LRN", IMAGE, size=5, alpha=0.3, beta=0.6, bias=2.0)


def test_products() -> None:
    for a, b in [((5, 7), (7, 3)), ((7,), (7,)), ((7,), (2, 7, 3)), ((2, 5, 7), (7,)), ((2, 1, 5, 7), (3, 7, 4))]:
        check("MatMul", noise(*a), noise(*b, seed=1))
    for case in grid(transA=[0, 1], transB=[0, 1], alpha=[1.0, 0.5], beta=[1.0, 0.0, -2.0]):
        left = noise(7, 5) if case["transA"] else noise(5, 7)
        check("Gemm", left, noise(3, 7) if case["transB"] else noise(7, 3), noise(3), **case)
    for c in None, noise(5, 1), noise(5, 3), scalar(2):
        check("Gemm", noise(5, 7), noise(7, 3), c)


PADDINGS: list[dict[str, Any]] = [
    {},
    {"pads": [1, 0, 2, 1]},
    {"auto_pad": "VALID"},
    {"auto_pad": "SAME_UPPER"},
    {"auto_pad": "SAME_LOWER"},
]


def dilations_with(padding: dict[str, Any]) -> list[list[int]]:
    """ONNX Runtime does not combine SAME with dilation."""
    return [[1, 1]] if padding.get("auto_pad", "").startswith("SAME") else [[1, 1], [2, 3]]


@pytest.mark.parametrize("padding", PADDINGS, ids=str)
def test_conv(padding: dict[str, Any]) -> None:
    for case in grid(group=[1, 2, 6], strides=[[1, 1], [2, 3]], dilations=dilations_with(padding)):
        check("Conv", IMAGE, noise(12, 6 // case["group"], 3, 2), noise(12), **padding, **case)
    check("Conv", IMAGE, noise(6, 1, 3, 3), group=6, kernel_shape=[3, 3], **padding)


@pytest.mark.parametrize("padding", PADDINGS, ids=str)
def test_conv_transpose(padding: dict[str, Any]) -> None:
    for case in grid(group=[1, 2, 6], strides=[[1, 1], [2, 3]], dilations=[[1, 1], [2, 3]]):
        check("ConvTranspose", IMAGE, noise(6, 2, 3, 4), noise(2 * case["group"]), **padding, **case)
    check("ConvTranspose", IMAGE, noise(6, 2, 3, 4), strides=[2, 3], output_padding=[1, 2], **padding)
    for shape in [19, 25], [18, 23]:
        check("ConvTranspose", IMAGE, noise(6, 2, 3, 4), strides=[2, 3], output_shape=shape, **padding)


@pytest.mark.parametrize("padding", PADDINGS, ids=str)
def test_pools(padding: dict[str, Any]) -> None:
    for case in grid(strides=[[1, 1], [2, 2], [3, 2]], dilations=dilations_with(padding), ceil_mode=[0, 1]):
        check("MaxPool", IMAGE, kernel_shape=[3, 2], **padding, **case)
        for count_pads in 0, 1:
            check("AveragePool", IMAGE, kernel_shape=[3, 2], count_include_pad=count_pads, **padding, **case)


def test_one_spatial_axis() -> None:
    x = noise(2, 6, 17)
    check("Conv", x, noise(4, 3, 3), noise(4), group=2, strides=[2], dilations=[2], pads=[1, 3])
    check("ConvTranspose", x, noise(6, 2, 4), strides=[3], pads=[1, 2], output_padding=[1])
    check("MaxPool", x, kernel_shape=[3], strides=[2], pads=[1, 0], ceil_mode=1)
    check("AveragePool", x, kernel_shape=[4], auto_pad="SAME_LOWER")


@pytest.mark.parametrize(
    "coordinates", ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
)
def test_resize(coordinates: str) -> None:
    roundings = "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"
    methods: list[dict[str, Any]] = [
        *({"mode": "nearest", "nearest_mode": rounding} for rounding in roundings),
        {"mode": "linear"},
        {"mode": "linear", "antialias": 1},
        {"mode": "cubic"},
        {"mode": "cubic", "cubic_coeff_a": -0.5, "exclude_outside": 1},
    ]
    for method in methods:
        method["coordinate_transformation_mode"] = coordinates
        for scales in (2, 3), (0.5, 1.7):
            check("Resize", IMAGE, None, floats(1, 1, *scales), **method)
        for sizes in [1, 21], [17, 5]:
            check("Resize", IMAGE, None, None, [2, 6, *sizes], **method)


def test_resize_forms() -> None:
    for mode in "nearest", "linear":
        check("Upsample", IMAGE, scales=[1.0, 1.0, 2.0, 1.5], mode=mode, opset=7)
        check("Upsample", IMAGE, floats(1, 1, 2.5, 2), mode=mode, opset=9)
        check("Resize", IMAGE, floats(1, 1, 0.6, 1.5), mode=mode, opset=10)
        check("Resize", IMAGE, floats(), floats(), [2, 6, 4, 11], mode=mode, opset=11)
        check("Resize", IMAGE, None, floats(1, 2, 1.5, 1), mode=mode)
        check("Resize", noise(3, 4, 5), None, None, [5, 3, 9], mode=mode)
        check("Resize", noise(1, 2, 1, 1), None, floats(1, 1, 3, 2), mode=mode)
        for policy in "stretch", "not_larger", "not_smaller":
            check("Resize", IMAGE, None, None, [5, 12], axes=[3, 2], keep_aspect_ratio_policy=policy, mode=mode)
        cropping = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0, "mode": mode}
        check("Resize", IMAGE, floats(0, 0, 0.2, -0.3, 1, 1, 1.4, 0.8), None, [2, 6, 7, 5], **dict[str, Any](cropping))
    check(
        "Resize",
        IMAGE,
        floats(),
        floats(1, 1, 1.5, 0.5),
        coordinate_transformation_mode="tf_half_pixel_for_nn",
        opset=11,
    )


def test_float16_is_computed_in_float32_and_rounded_once() -> None:
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["a"], pads=[1] * 4),
        helper.make_node("Relu", ["a"], ["b"]),
        helper.make_node("MaxPool", ["b"], ["c"], kernel_shape=[2, 2]),
        helper.make_node("Concat", ["c", "c"], ["d"], axis=1),
        helper.make_node("Resize", ["d", "", "scales"], ["e"], mode="linear"),
        helper.make_node("MatMul", ["e", "m"], ["f"]),
        helper.make_node("Softmax", ["f"], ["y"]),
    ]
    halves: list[Any] = [
        noise(*shape, low=-1, high=1, dtype=np.float16) for shape in ((1, 3, 6, 5), (4, 3, 3, 3), (8, 7))
    ]

    def result(dtype: Any) -> Array:
        x, w, m = (value.astype(dtype) for value in halves)
        model = model_of(nodes, {"x": x}, {"w": w, "m": m, "scales": floats(1, 1, 2, 2)})
        model.graph.output[0].type.CopyFrom(model.graph.input[0].type)
        model.graph.output[0].type.tensor_type.ClearField("shape")
        return (run_tercel if dtype is np.float16 else run_onnx_runtime)(model, {"x": x})[0]

    ours = result(np.float16)
    assert ours.dtype == np.float16
    np.testing.assert_allclose(ours, result(np.float32), rtol=2**-11 + 1e-5, atol=2**-25)
