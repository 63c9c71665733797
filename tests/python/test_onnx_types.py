"""The element types that only store numbers, against NumPy with ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

import tercel
from onnx_models import check, declare, model_of, run_tercel
from operands import Array, noise
from tercel import onnx_backend

FLOAT8 = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
SATURATING = ["float6_e2m3fn", "float6_e3m2fn", "float4_e2m1fn"]
FLOATS = ["float16", "bfloat16", *FLOAT8, *SATURATING]
INTEGERS = ["int4", "uint4", "int2", "uint2"]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, about NaN and overflow


def every_value(name: str) -> Array:
    bits = (ml_dtypes.iinfo if name in INTEGERS else ml_dtypes.finfo)(name).bits
    return np.arange(2**bits, dtype=np.uint16 if bits == 16 else np.uint8).view(name)


def cast(x: Array, dtype: DTypeLike, **attributes: int) -> Array:
    node = helper.make_node("Cast", ["x"], ["y"], to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), **attributes)
    return onnx_backend.run_node(node, [x])[0]


def assert_same_numbers(actual: Array, expected: Array) -> None:
    assert actual.dtype == expected.dtype
    actual, expected = actual.astype(np.float32), expected.astype(np.float32)
    np.testing.assert_array_equal(actual, expected)
    np.testing.assert_array_equal(np.signbit(actual[actual == 0]), np.signbit(expected[actual == 0]))


@pytest.mark.parametrize("name", [*FLOATS, "float8_e8m0fnu", *INTEGERS])
def test_every_value_as_an_input_and_as_a_weight(name: str) -> None:
    values = every_value(name)
    assert_same_numbers(cast(values, np.float32), values.astype(np.float32))
    model = model_of([helper.make_node("Identity", ["w"], ["y"])], {}, {}, 29)
    model.graph.initializer.append(numpy_helper.from_array(values[1:], "w"))
    model.graph.output[0].CopyFrom(declare("y", values[1:]))
    assert_same_numbers(run_tercel(model, {})[0], values[1:])


@pytest.mark.parametrize("name", FLOATS)
def test_rounding_at_and_beside_every_tie(name: str) -> None:
    values = every_value(name).astype(np.float32)
    values = np.unique(values[np.isfinite(values)])
    ties = values[1:] / 2 + values[:-1] / 2
    beyond = np.float32([np.inf, -np.inf, -0.0, values[-1] * 1.02, values[-1] * 1.3, 3e38])
    x = np.concatenate([values, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), beyond])
    if name not in SATURATING:
        x = np.append(x, np.float32(np.nan))
    assert_same_numbers(cast(x, name, saturate=0), x.astype(name))
    if name in FLOAT8:
        assert_same_numbers(cast(x, name), np.clip(x, values[0], values[-1]).astype(name))


@pytest.mark.parametrize("name", INTEGERS)
def test_integers_wrap(name: str) -> None:
    x = np.arange(-40, 40)
    assert_same_numbers(cast(x, name), x.astype(name))


def test_arithmetic_on_stored_numbers_is_refused() -> None:
    x = noise(3).astype("float8_e5m2")
    with pytest.raises(tercel.UnsupportedError, match="float8_e5m2 only stores numbers"):
        onnx_backend.run_node(helper.make_node("Neg", ["x"], ["y"]), [x], outputs_info=[(x.dtype, x.shape)])


def test_the_upper_half_of_uint64() -> None:
    a, b = np.array([2**64 - 1, 2**63, 5], np.uint64), np.array([2, 2**63 + 1, 2**64 - 2], np.uint64)
    for operator in "Add", "Div", "Mod", "Max", "Less", "BitwiseXor":
        check(operator, a, b)
    assert cast(a, np.float64).tolist() == [2.0**64, 2.0**63, 5]
    assert cast(np.array([1.5 * 2**63]), np.uint64).tolist() == [3 * 2**62]


def test_any_byte_but_zero_is_true() -> None:
    a, b = np.tile(np.uint8([[0, 2, 0, 4], [0, 0, 8, 1]]), 9)
    for operator, expected in ("And", np.logical_and), ("Or", np.logical_or), ("Xor", np.logical_xor):
        (y,) = onnx_backend.run_node(helper.make_node(operator, ["a", "b"], ["y"]), [a.view(bool), b.view(bool)])
        np.testing.assert_array_equal(y.view(np.uint8), expected(a, b))
    for dtype in np.float32, np.int64:
        np.testing.assert_array_equal(cast(a.view(bool), dtype), a != 0)
