"""TFLite_Detection_PostProcess against LiteRT."""

from typing import Any

import numpy as np
import pytest

import tercel
from conftest import DEVICE
from operands import assert_same, grid, noise
from tflite_models import Quantized, as_array, model_of, run_litert, run_on, serialize

ANCHORS = 300
OPTIONS = {
    "num_classes": 4,
    "max_detections": 40,
    "max_classes_per_detection": 1,
    "nms_iou_threshold": 0.3,
    "nms_score_threshold": 0.0,
    "y_scale": 10.0,
    "x_scale": 9.0,
    "h_scale": 5.0,
    "w_scale": 4.0,
}


def operands(is_quantized: bool = False, columns: int = 5) -> list[Any]:
    """Boxes that overlap a lot. The 8-bit scores have many ties."""
    reals = [noise(1, ANCHORS, 4), noise(1, ANCHORS, columns, low=0, high=1), noise(ANCHORS, 4, low=0.1, high=0.6)]
    if not is_quantized:
        return reals
    grids = (1 / 32, 128), (1 / 256, 0), (1 / 256, 0)
    return [
        Quantized((x / scale + zero).astype(np.uint8), scale, zero)
        for x, (scale, zero) in zip(reals, grids, strict=True)
    ]


def detector(tensors: list[Any], **changes: Any) -> Any:
    return model_of("TFLite_Detection_PostProcess", *tensors, using=OPTIONS | changes, outputs=4, inputs=2)


def check(tensors: list[Any], **changes: Any) -> None:
    content, values = serialize(detector(tensors, **changes)), [as_array(x) for x in tensors]
    expected = run_litert(content, values)
    # LiteRT leaves the rest unwritten.
    written = int(expected[3][0]) * (
        1 if changes.get("use_regular_nms") else changes.get("max_classes_per_detection", 1)
    )
    for output in expected[:3]:
        output[:, written:] = 0
    for device in "reference", DEVICE:
        assert_same(run_on(device, content, values), expected, f"{changes} on {device}")


@pytest.mark.parametrize("is_quantized", [False, True])
@pytest.mark.parametrize("columns", [4, 5])
def test_both_kinds_of_suppression(is_quantized: bool, columns: int) -> None:
    for changes in grid(nms_score_threshold=[0.0, 0.98, 2.0], nms_iou_threshold=[0.3, 1.0]):
        check(operands(is_quantized, columns), **changes)
        for most in 3, 100:
            check(operands(is_quantized, columns), use_regular_nms=True, detections_per_class=most, **changes)


@pytest.mark.parametrize("is_regular", [False, True])
def test_several_classes_for_each_detection(is_regular: bool) -> None:
    check(operands(), max_classes_per_detection=3, use_regular_nms=is_regular)


def test_bad_options() -> None:
    with pytest.raises(tercel.UnsupportedError, match="the option soft_sigma"):
        tercel.Interpreter(model_content=serialize(detector(operands(), soft_sigma=0.5)))
    with pytest.raises(tercel.InvalidModelError, match="max_detections 0 is not in"):
        tercel.Interpreter(model_content=serialize(detector(operands(), max_detections=0)))
    model = detector(operands())
    node = model.subgraphs[0].operators[0]
    node.customOptions = node.customOptions[-20:]
    with pytest.raises(tercel.InvalidModelError, match="custom option"):
        tercel.Interpreter(model_content=serialize(model))
