"""`tercel run` on pictures, seen through a model that returns its input."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from numpy.typing import NDArray
from PIL import Image

from conftest import WriteModel, tercel_command

PIXELS = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)

Command = Callable[..., str]


@pytest.fixture
def run(tmp_path: Path, write_model: WriteModel) -> Command:
    Image.fromarray(PIXELS).save(tmp_path / "picture.png")

    def command(port: str, *options: object, file: str = "picture.png", status: int = 0) -> str:
        model = write_model(f"({port} x) => ({port} y) {{ y = Identity(x) }}")
        return tercel_command("run", model, *options, tmp_path / file, "-o", tmp_path, status=status)

    return command


def resized(width: int, height: int) -> NDArray[Any]:
    """Pillow's bilinear filter on each channel, in floats."""
    planes = [Image.fromarray(plane) for plane in PIXELS.astype(np.float32).transpose(2, 0, 1)]
    return np.stack([np.asarray(plane.resize((width, height), Image.Resampling.BILINEAR)) for plane in planes], -1)


@pytest.mark.parametrize(
    ("port", "options", "expected"),
    [
        ("float[1,7,11,3]", [], resized(11, 7)[None]),
        ("float[1,3,47,64]", [], resized(64, 47).transpose(2, 0, 1)[None]),
        ("float[20,30,3]", ["--std", 255], PIXELS / 255),
        ("float[n,3,h,w]", [], PIXELS.transpose(2, 0, 1)[None]),
        ("float[n,h,w,3]", ["--shape", "1x8x40x3"], resized(40, 8)[None]),
        (
            "float[3,20,30]",
            ["--mean", "1,2,-3", "--std", "2,4,8"],
            ((PIXELS - [1, 2, -3]) / [2, 4, 8]).transpose(2, 0, 1),
        ),
        ("uint8[20,30,3]", [], PIXELS),
        ("uint8[20,30,3]", ["--mean", 100], np.maximum(PIXELS, 100) - 100),
        ("int8[20,30,3]", [], PIXELS - 128.0),
    ],
)
def test_fits_the_input(tmp_path: Path, run: Command, port: str, options: list[object], expected: NDArray[Any]) -> None:
    run(port, *options)
    found = np.load(tmp_path / "y.npy")
    assert found.shape == expected.shape
    assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize("port", ["float[1,1,20,30]", "float[1,20,30,1]", "float[1,20,30]"])
def test_turns_colour_to_grey(tmp_path: Path, run: Command, port: str) -> None:
    assert "grey" in run(port)
    assert_allclose(np.load(tmp_path / "y.npy").squeeze(), PIXELS @ [0.299, 0.587, 0.114], rtol=1e-6)


@pytest.mark.parametrize(
    ("file", "mode"), [("a.bmp", "RGB"), ("a.bmp", "L"), *(("a.png", m) for m in ["RGBA", "P", "L"])]
)
def test_decodes_each_kind_of_file(tmp_path: Path, run: Command, file: str, mode: str) -> None:
    image = Image.fromarray(PIXELS).convert(mode)
    image.save(tmp_path / file)
    run("uint8[20,30,3]", file=file)
    assert_array_equal(np.load(tmp_path / "y.npy"), image.convert("RGB"))


def test_letterboxes_and_swaps_colours(tmp_path: Path, run: Command) -> None:
    assert "30x25 BGR, letterboxed at scale 1,1 and offset 0,2" in run("uint8[25,30,3]", "--letterbox", 114, "--bgr")
    expected = np.pad(PIXELS[..., ::-1], [(2, 3), (0, 0), (0, 0)], constant_values=114)
    assert_array_equal(np.load(tmp_path / "y.npy"), expected)


def test_prints_the_scaling(run: Command) -> None:
    assert "30x20 as 5x4 RGB, scaled as (pixel - 0) / 1" in run("float[1,4,5,3]")
    assert "(pixel - 1,2,3) / 127.5" in run("float[1,4,5,3]", "--mean", "1,2,3", "--std", 127.5)


@pytest.mark.parametrize(
    ("port", "options", "message"),
    [
        ("float[1,600]", [], "[1,600] is not that of one grey or RGB picture"),
        ("float[2,3,8,8]", [], "[2,3,8,8] is not that of one"),
        ("float[1,3,8,8]", ["--mean", "1,2"], "one for each of 3 channel(s), not 2"),
        ("float[1,3,8,8]", ["--std", 0], "the deviation must not be 0"),
        ("float[1,3,8,8]", ["--mean", "nan"], "finite"),
        ("float[1,3,8,8]", ["--shape", "1x3x9x9"], "expected float32[1,3,8,8], got float32[1,3,9,9]"),
    ],
)
def test_names_what_does_not_fit(run: Command, port: str, options: list[object], message: str) -> None:
    assert message in run(port, *options, status=2)


@pytest.mark.parametrize("file", ["cut.png", "cut.jpg", "cut.bmp"])
def test_rejects_a_truncated_picture(tmp_path: Path, run: Command, file: str) -> None:
    path = tmp_path / file
    Image.fromarray(PIXELS).save(path)
    assert "30x20" in run("float[1,3,8,8]", file=file)
    path.write_bytes(path.read_bytes()[:-100])
    assert f'{file}, for input "x": this is not a readable' in run("float[1,3,8,8]", file=file, status=2)
