"""Operators that are built from many primitives, over more options than ONNX's node tests try."""

import numpy as np
import pytest
from onnx import helper

from onnx_models import check
from operands import floats, grid, mask, noise
from tercel import onnx_backend


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, outside a function's domain
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("operator", ["Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Expm1", "Log1p"])
def test_functions_keep_their_precision(operator: str, dtype: type) -> None:
    sizes = np.concatenate([np.geomspace(1e-30, 1e30, 500), np.linspace(0, 3, 301), [np.inf, np.nan]])
    x = np.concatenate([sizes, -sizes]).astype(dtype)
    exact = getattr(np, operator.replace("A", "arc").lower())(x.astype(np.longdouble)).astype(dtype)
    (y,) = onnx_backend.run_node(helper.make_node(operator, ["x"], ["y"]), [x])
    np.testing.assert_allclose(y, exact, rtol=6 * np.finfo(dtype).eps)


def test_volumes() -> None:
    x = noise(2, 4, 5, 6, 4)
    for options in grid(group=[1, 4], strides=[[1, 1, 1], [2, 1, 3]], dilations=[[1, 1, 1], [2, 1, 1]]):
        options["pads"] = [1, 0, 1, 2, 1, 0]
        check("Conv", x, noise(8, 4 // options["group"], 3, 2, 2), noise(8), **options)
        check("ConvTranspose", x, noise(4, 2, 3, 2, 2), noise(2 * options["group"]), **options)
    for options in grid(ceil_mode=[0, 1], pads=[[0] * 6, [1, 0, 1, 0, 1, 1]]):
        options |= {"kernel_shape": [2, 3, 2], "strides": [2, 2, 3]}
        check("LpPool", x, p=3, **options)
        for flag in 0, 1:
            check("AveragePool", x, count_include_pad=flag, **options)
            check("MaxPool", x, outputs=2, storage_order=flag, **options)


@pytest.mark.parametrize(
    "equation",
    ["ij,jk", "ji", "iij->ji", "ij,ij->", "i,j->ji", "bij,bkj->kbi", "...i,...i", "i...,ij->j...", "ij,jk,kb->bi"],
)
def test_einsum(equation: str) -> None:
    sizes = {"b": 2, "i": 3, "j": 4, "k": 5, ".": 2}
    terms = equation.partition("->")[0].split(",")
    for dtype in np.float32, np.float64, np.int64:
        operands = [noise(*map(sizes.__getitem__, term), dtype=dtype, seed=i) for i, term in enumerate(terms)]
        check("Einsum", *operands, equation=equation)


def test_float64_products() -> None:
    shapes = [((13, 37), (37, 27)), ((9,), (9,)), ((2, 1, 5, 8), (3, 8, 4)), ((150, 300), (300, 50)), ((3, 0), (0, 2))]
    for left, right in shapes:
        a, b = noise(*left, dtype=np.float64), noise(*right, dtype=np.float64, seed=1)
        (y,) = onnx_backend.run_node(helper.make_node("MatMul", ["a", "b"], ["y"]), [a, b])
        np.testing.assert_allclose(y, a @ b, rtol=0, atol=1e-12, strict=True)


def test_order() -> None:
    x = noise(3, 40, 2, dtype=np.int64)
    for options in grid(axis=[0, 1], largest=[0, 1]):
        check("TopK", x, [3], outputs=2, **options)
    for options in grid(axis=[None, 1, -1], sorted=[0, 1]):
        check("Unique", x[:2] // 2, outputs=4, **options)
    check("Compress", x, mask(30), axis=1)
    check("ReverseSequence", x, [40, 1, 7], batch_axis=0, time_axis=1)


def test_suppression() -> None:
    boxes, scores = noise(2, 900, 4, low=0), noise(2, 3, 900)
    for centred in 0, 1:
        check("NonMaxSuppression", boxes, scores, [400], floats(0.5), floats(-1), center_point_box=centred)


def test_sampling() -> None:
    x = noise(2, 4, 5, 6)
    for options in grid(
        mode=["linear", "nearest"], padding_mode=["zeros", "border", "reflection"], align_corners=[0, 1]
    ):
        check("GridSample", x, noise(2, 3, 4, 2), opset=20, **options)
    regions = np.sort(noise(5, 2, 2, low=-3, high=14), 1).reshape(5, 4)
    for options in grid(sampling_ratio=[0, 2], coordinate_transformation_mode=["half_pixel", "output_half_pixel"]):
        check("RoiAlign", x, regions, [0, 1, 1, 0, 1], output_height=2, output_width=3, spatial_scale=0.5, **options)


def test_determinant_and_columns() -> None:
    check("Det", noise(3, 2, 6, 6))
    check("Det", floats(0, 1, 0, 2).reshape(2, 2))
    check("Col2Im", noise(2, 12, 9), [5, 4], [2, 3], pads=[1, 1, 0, 0], strides=[2, 1])
