"""ONNX's own node tests. Each one either passes, or is refused for a reason that docs/operators.md gives."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from onnx import ModelProto, TensorProto, numpy_helper
from onnx.backend.test.case.test_case import TestCase as Case
from onnx.backend.test.loader import load_model_tests

import tercel
from onnx_models import run_onnx_runtime
from tercel import onnx_backend

# Their expected results go against the operator's text, which PyTorch and ONNX Runtime follow too, so these are
# compared with ONNX Runtime. The first two align the corners of an output whose length is not whole, and the third
# counts taps beyond the padding.
AGAINST_ONNX_RUNTIME = {
    "test_resize_downsample_scales_cubic_align_corners",
    "test_resize_downsample_scales_linear_align_corners",
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
}
# These expect log(1 + x) without the rounding of 1 + x, and most are written with that very sum. They are held to one
# such rounding for each term, times its weight.
BELOW_ROUNDING = ("test_logsoftmax_small_log_probability", "test_sce_small_loss")
# Where the exact result is 0, these expect NumPy's own rounding error. They are held to one rounding of the largest.
CANCELLING = "test_dft"
# Their expected results are one draw of random numbers.
RANDOM = ("test_bernoulli", "test_training_dropout_default", "test_training_dropout_mask")
REFUSALS = (
    "element type string",
    "(ImageDecoder)",
    "(TfIdfVectorizer)",
    "(DequantizePacked)",
    "(ai.onnx.ml.",
    "(ai.onnx.preview.",
    "opset 1 is not",
)

Runner = Callable[[ModelProto, dict[str, Any]], Any]


def as_value(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(as_value, value))
    return (
        numpy_helper.to_array(value)
        if isinstance(value, TensorProto)
        else value
        if value is None
        else np.asarray(value)
    )


def assert_close(actual: Any, wanted: Any, case: Case, allows_rounding: bool) -> None:
    if isinstance(wanted, list):
        for one, other in zip(actual, wanted, strict=True):
            assert_close(one, other, case, allows_rounding)
    elif wanted is None:
        assert actual is None
    elif wanted.dtype.kind in "OU":
        np.testing.assert_array_equal(actual, wanted)
    else:
        assert actual.dtype == wanted.dtype
        rtol, atol = case.rtol, case.atol
        if wanted.dtype.name == "bfloat16":
            rtol = max(rtol, 2**-6)  # as ONNX's own runner has it
        if allows_rounding and case.name.startswith(BELOW_ROUNDING):
            atol = np.finfo(wanted.dtype).eps * (2 if "_sum" in case.name else 1)
        if allows_rounding and case.name.startswith(CANCELLING):
            atol = np.finfo(wanted.dtype).eps * np.abs(wanted).max()
        if wanted.dtype.isbuiltin != 1:
            actual, wanted = actual.astype(np.float32), wanted.astype(np.float32)
        np.testing.assert_allclose(actual, wanted, rtol=rtol, atol=atol, strict=True)


def run_case(case: Case, run: Runner, as_written: bool) -> None:
    assert case.model is not None
    assert case.data_sets
    for values, expected in case.data_sets:
        inputs = dict(zip((port.name for port in case.model.graph.input), map(as_value, values), strict=True))
        if not as_written and case.name in AGAINST_ONNX_RUNTIME:
            expected = run_onnx_runtime(case.model, inputs)
        assert_close(run(case.model, inputs), as_value(list(expected)), case, not as_written)


def passes_as_written(case: Case, run: Runner) -> bool:
    try:
        run_case(case, run, as_written=True)
    except Exception:  # ONNX Runtime's errors share no other base
        return False
    return True


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # generating the cases overflows on purpose
def test_none_is_wrong_and_more_pass_than_in_onnx_runtime() -> None:
    everything = load_model_tests(kind="node")
    cases = [case for case in everything if not case.name.startswith(RANDOM) and case.name != "test_training_dropout"]
    others = [case for case in cases if not passes_as_written(case, onnx_backend.run_model)]
    refused, wrong = 0, []
    for case in others:
        try:
            run_case(case, onnx_backend.run_model, as_written=False)
        except (AssertionError, tercel.Error) as error:
            refused += 1
            if not isinstance(error, tercel.UnsupportedError) or not any(why in str(error) for why in REFUSALS):
                wrong.append(f"{case.name}: {error}")
    assert not wrong, "\n".join(wrong)
    passed, peer = len(cases) - len(others), sum(passes_as_written(case, run_onnx_runtime) for case in cases)
    print(f"Of {len(cases)} node tests, {passed} pass as written and {refused} are refused; ONNX Runtime passes {peer}")
    assert passed > max(peer, 2100)
