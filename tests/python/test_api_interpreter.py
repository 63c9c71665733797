"""Interpreter. test_real_models.py compares its details of TFLite files with LiteRT's."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tercel
from conftest import WriteModel

ROW = np.array([[1, 2, 3]], np.float32)


@pytest.fixture
def path(write_model: WriteModel) -> Path:
    return write_model("(float[n,3] x, float[1] b) => (float[n,3] y) { y = Add(x, b) }")


@pytest.fixture
def interpreter(path: Path) -> tercel.Interpreter:
    interpreter = tercel.Interpreter(model_path=str(path), num_threads=1)
    interpreter.allocate_tensors()
    return interpreter


def indices(interpreter: tercel.Interpreter) -> list[int]:
    return [details["index"] for details in interpreter.get_input_details() + interpreter.get_output_details()]


def test_set_and_get_copy(interpreter: tercel.Interpreter) -> None:
    x, _, y = indices(interpreter)
    array = ROW.copy()
    interpreter.set_tensor(x, array[:, ::-1])
    array[...] = 0
    interpreter.get_tensor(x)[...] = 0
    interpreter.invoke()
    interpreter.get_tensor(y)[...] = 0
    assert_array_equal(interpreter.get_tensor(y), ROW[:, ::-1], strict=True)


def test_loads_from_content(path: Path) -> None:
    details = tercel.Interpreter(model_content=path.read_bytes()).get_input_details()[0]
    assert (details["name"], details["dtype"], details["quantization"]) == ("x", np.float32, (0, 0))
    assert_array_equal([details["shape"], details["shape_signature"]], [[1, 3], [-1, 3]])


def test_needs_exactly_one_source(path: Path) -> None:
    with pytest.raises(ValueError, match="either model_path or model_content"):
        tercel.Interpreter()
    with pytest.raises(ValueError, match="either model_path or model_content"):
        tercel.Interpreter(path, path.read_bytes())


def test_resizing_changes_the_outputs_and_keeps_other_inputs(interpreter: tercel.Interpreter) -> None:
    x, b, y = indices(interpreter)
    interpreter.set_tensor(b, np.array([10], np.float32))
    interpreter.resize_tensor_input(np.int32(x), np.array([2, 3], np.int32))
    with pytest.raises(tercel.InvalidArgumentError, match="allocate_tensors"):
        interpreter.invoke()
    interpreter.allocate_tensors()
    assert_array_equal(interpreter.get_output_details()[0]["shape"], [2, 3])
    interpreter.set_tensor(x, ROW.repeat(2, 0))
    interpreter.invoke()
    assert_array_equal(interpreter.get_tensor(y), ROW.repeat(2, 0) + 10, strict=True)


def test_a_refused_resize_changes_nothing(interpreter: tercel.Interpreter) -> None:
    x, _, y = indices(interpreter)
    with pytest.raises(tercel.InvalidArgumentError, match=r'input "x": .*cannot make \[1, 4\] of \[-1, 3\]'):
        interpreter.resize_tensor_input(x, [1, 4], strict=True)
    interpreter.set_tensor(x, ROW)
    interpreter.invoke()
    assert_array_equal(interpreter.get_tensor(y), ROW)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (ROW.astype(float), r"float64\[1,3\] to float32\[1,3\]"),
        (ROW[0], r"float32\[3\] to float32\[1,3\]"),
        (None, "expected a NumPy array, got NoneType"),
    ],
)
def test_set_tensor_converts_nothing(interpreter: tercel.Interpreter, value: Any, message: str) -> None:
    with pytest.raises(ValueError, match=f'input "x": .*{message}'):
        interpreter.set_tensor(indices(interpreter)[0], value)


def test_names_the_call_that_is_missing(path: Path) -> None:
    interpreter = tercel.Interpreter(path)
    x, _, y = indices(interpreter)
    with pytest.raises(ValueError, match="allocate_tensors"):
        interpreter.set_tensor(x, ROW)
    interpreter.allocate_tensors()
    with pytest.raises(ValueError, match="call invoke"):
        interpreter.get_tensor(y)


def test_rejects_other_tensors(interpreter: tercel.Interpreter) -> None:
    with pytest.raises(ValueError, match="is not an input"):
        interpreter.set_tensor(indices(interpreter)[2], ROW)
    with pytest.raises(ValueError, match="has no tensor 99"):
        interpreter.get_tensor(99)


def test_calls_from_several_threads_are_each_whole(interpreter: tercel.Interpreter) -> None:
    x, _, y = indices(interpreter)
    interpreter.resize_tensor_input(x, [20000, 3])
    interpreter.allocate_tensors()

    def work(value: int) -> None:
        for _ in range(100):
            interpreter.set_tensor(x, np.full((20000, 3), value, np.float32))
            interpreter.invoke()
            assert np.ptp(interpreter.get_tensor(y)) == 0

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
