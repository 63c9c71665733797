"""ONNX's own node tests. Each one either passes or is refused as unsupported."""

from typing import Any

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.test_case import TestCase as Case
from onnx.backend.test.loader import load_model_tests

import tercel
from onnx_models import run_onnx_runtime, run_tercel
from operands import Array

# Their expected results align the corners of an output whose length is not whole. The operator's text, PyTorch and ONNX
# Runtime take the actual length, so these are compared with ONNX Runtime.
AGAINST_ONNX_RUNTIME = {
    "test_resize_downsample_scales_cubic_align_corners",
    "test_resize_downsample_scales_linear_align_corners",
}
# These expect log(1 + x) without the rounding of 1 + x, and most are written with that very sum. They are held to one
# such rounding.
BELOW_ROUNDING = "test_logsoftmax_small_log_probability"
# Where the exact result is 0, these expect NumPy's own rounding error. They are held to one rounding of the largest.
CANCELLING = "test_dft"
# Their expected results are one draw of random numbers.
RANDOM = "test_bernoulli"


def as_array(value: Any) -> Array:
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def run_case(case: Case) -> None:
    assert case.model is not None
    assert case.data_sets
    names = [port.name for port in tercel.InferenceSession(case.model.SerializeToString()).get_inputs()]
    for values, expected in case.data_sets:
        inputs = dict(zip(names, map(as_array, values), strict=True))
        if case.name in AGAINST_ONNX_RUNTIME:
            expected = run_onnx_runtime(case.model, inputs)
        for actual, wanted in zip(run_tercel(case.model, inputs), map(as_array, expected), strict=True):
            atol = np.finfo(wanted.dtype).eps if case.name.startswith(BELOW_ROUNDING) else case.atol
            if case.name.startswith(CANCELLING):
                atol = np.finfo(wanted.dtype).eps * np.abs(wanted).max()
            np.testing.assert_allclose(actual, wanted, rtol=case.rtol, atol=atol, strict=True)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # generating the cases overflows on purpose
def test_none_is_wrong() -> None:
    cases = [case for case in load_model_tests(kind="node") if not case.name.startswith(RANDOM)]
    passed, wrong = 0, []
    for case in cases:
        try:
            run_case(case)
            passed += 1
        except tercel.UnsupportedError:
            continue
        except (AssertionError, tercel.Error) as error:
            wrong.append(f"{case.name}: {error}")
    assert not wrong, "\n".join(wrong)
    assert passed >= 1381
