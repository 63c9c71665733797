"""Frames as a model's input, against ONNX Runtime's resizing, Pillow's, and the standards' colours."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper
from PIL import Image

import tercel
from conftest import DEVICE, WriteModel
from onnx_models import model_of, run_onnx_runtime
from operands import Array

RANDOM = np.random.default_rng(0)
PIXELS = RANDOM.integers(0, 256, (48, 64, 3), np.uint8)

Make = Callable[..., tercel.ImageInput]


@pytest.fixture
def make(write_model: WriteModel) -> Make:
    def image_input(port: str, **options: Any) -> tercel.ImageInput:
        model = write_model(f"({port} x) => ({port} y) {{ y = Identity(x) }}")
        return tercel.ImageInput(tercel.Model.load(model), **options)

    return image_input


def fed(image: tercel.ImageInput, *planes: Array) -> Array:
    return tercel.Session(image.model, device=DEVICE).run(dict(zip(["x", "x/uv"], planes, strict=False)))[0]


def bilinear(pixels: Array, height: int, width: int) -> Array:
    planes = {"x": pixels.astype(np.float32).transpose(2, 0, 1)[None].copy()}
    sizes = {"sizes": np.array([1, pixels.shape[2], height, width])}
    node = helper.make_node("Resize", ["x", "", "", "sizes"], ["y"], mode="linear")
    return run_onnx_runtime(model_of([node], planes, sizes), planes)[0][0].transpose(1, 2, 0)


@pytest.mark.parametrize("format", ["rgb", "bgr"])
@pytest.mark.parametrize("model_takes_bgr", [False, True])
@pytest.mark.parametrize(("height", "width"), [(7, 5), (48, 64), (50, 99)])
def test_resizes_swaps_and_scales(make: Make, format: str, model_takes_bgr: bool, height: int, width: int) -> None:
    scaling = {"mean": [120, 110, 100], "deviation": [50, 60, 70]}
    colours = PIXELS[..., ::-1] if (format == "bgr") != model_takes_bgr else PIXELS
    expected = (bilinear(colours, height, width) - scaling["mean"]) / scaling["deviation"]
    # Within a larger frame of four bytes a pixel.
    frame = np.pad(PIXELS, [(1, 2), (3, 4), (0, 1)])[1:-2, 3:-4, :3]
    options = {"format": format, "model_takes_bgr": model_takes_bgr, **scaling}
    assert_allclose(fed(make(f"float[{height},{width},3]", **options), frame), expected, atol=1e-4)
    planar = fed(make(f"float[1,3,{height},{width}]", **options), frame)
    assert_allclose(planar[0].transpose(1, 2, 0), expected, atol=1e-4)


def test_antialiases_as_pillow_does(make: Make) -> None:
    expected = Image.fromarray(PIXELS[..., 0].astype(np.float32)).resize((9, 7), Image.Resampling.BILINEAR)
    assert_allclose(fed(make("float[1,7,9]", format="grey", antialias=True), PIXELS[..., 0])[0], expected, atol=1e-3)


# The standards' colour bars, as Y, U and V: white, black, red, green and blue.
BARS = {
    "bt601": [(235, 128, 128), (16, 128, 128), (81, 90, 240), (145, 54, 34), (41, 240, 110)],
    "bt709": [(235, 128, 128), (16, 128, 128), (63, 102, 240), (173, 42, 26), (32, 240, 118)],
    "bt601_full": [(255, 128, 128), (0, 128, 128), (76, 85, 255), (150, 44, 21), (29, 255, 107)],
}


@pytest.mark.parametrize("yuv", BARS)
@pytest.mark.parametrize("order", [1, -1])
def test_colour_bars(make: Make, yuv: str, order: int) -> None:
    image = make("uint8[4,4,3]", format="nv12", yuv=yuv, model_takes_bgr=order < 0)
    for (y, u, v), colour in zip(BARS[yuv], [(255,) * 3, (0,) * 3, *(255 * np.eye(3))], strict=True):
        frame = np.array([[y, y], [y, y], [u, v]], np.uint8)
        assert_allclose(fed(image, frame)[1, 2], colour[::order], atol=1)


def test_nv12_in_one_array_or_two(make: Make) -> None:
    luma, chroma = PIXELS[..., 0], PIXELS[:24, :32, 1:]
    y, (u, v) = bilinear(luma[..., None], 20, 30)[..., 0], bilinear(chroma, 20, 30).transpose(2, 0, 1) - 128
    expected = np.clip([y + 1.402 * v, y - 0.344136 * u - 0.714136 * v, y + 1.772 * u], 0, 255)
    with_stride = np.pad(np.vstack([luma, chroma.reshape(24, 64)]), [(0, 0), (0, 16)])[:, :64]
    assert_allclose(fed(make("float[3,20,30]", format="nv12", yuv="bt601_full"), with_stride), expected, atol=5e-3)
    apart = make("float[3,20,30]", format="nv12_planes", yuv="bt601_full")
    assert_allclose(fed(apart, luma, chroma), expected, atol=5e-3)


@pytest.mark.parametrize("seed", range(12))
def test_the_mapping_leads_back_to_the_frame(make: Make, seed: int) -> None:
    """Each pixel holds the coordinates of its own centre."""
    height, width = np.random.default_rng(seed).integers(30, 250, 2).tolist()
    frame = np.stack([*np.indices((height, width)), np.zeros((height, width))], -1).astype(np.uint8)
    image = make("float[21,26,3]", letterbox=True, fill=255, mean=-0.5)
    found, place = fed(image, frame), image.mapping(height, width)
    rows, columns = np.nonzero(found[..., 2] < 1)
    assert_allclose(found[rows, columns, 0], (rows + 0.5 - place.top) / place.scale_y, atol=1e-3)
    assert_allclose(found[rows, columns, 1], (columns + 0.5 - place.left) / place.scale_x, atol=1e-3)
    assert_array_equal(found[found[..., 2] >= 1], 255.5)
    shown_height, shown_width = np.ptp(rows) + 1, np.ptp(columns) + 1
    assert shown_height == 21 or shown_width == 26
    assert (place.top, place.left) == ((21 - shown_height) // 2, (26 - shown_width) // 2)
    assert abs(shown_width * height - shown_height * width) <= max(height, width) / 2


def test_other_inputs_stay(write_model: WriteModel) -> None:
    model = tercel.Model.load(write_model("(float gain, float[n,3,h,w] x) => (float[n,3,h,w] y) { y = Mul(x, gain) }"))
    session = tercel.Session(tercel.ImageInput(model, "x").model, device=DEVICE)
    for frame in PIXELS, PIXELS[:9, :5]:
        found = session.run({"gain": np.array(2, np.float32), "x": frame})[0]
        assert_array_equal(found[0], 2.0 * frame.transpose(2, 0, 1))


@pytest.mark.parametrize(
    ("port", "options", "message"),
    [
        ("float[1,4,8,8]", {}, 'input "x": the shape .1,4,8,8. is not that of one'),
        ("bool[3,8,8]", {}, "a picture cannot be bool"),
        ("float[3,8,8]", {"fill": 256}, "from 0 to 255"),
        ("float[3,8,8]", {"format": "yuyv"}, "not one of rgb, bgr, grey, nv12, nv12_planes"),
    ],
)
def test_names_what_does_not_fit(make: Make, port: str, options: dict[str, Any], message: str) -> None:
    with pytest.raises(tercel.InvalidArgumentError, match=message):
        make(port, **options)
