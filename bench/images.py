"""Times the conversion of a 1080p frame to a model's input against OpenCV's convert, resize and normalise."""

import statistics
import timeit
from collections.abc import Callable
from typing import Any, Literal

import cv2
import numpy as np
import onnx.parser
from numpy.typing import NDArray

import tercel

Format = Literal["nv12", "bgr"]
Array = NDArray[Any]

HEIGHT, WIDTH = 1080, 1920
MEAN, DEVIATION, FILL = (123.7, 116.3, 103.5), 58.0, 114


def frame_of(format: Format) -> Array:
    """A smooth picture, on which it matters little whether colours are converted before resizing or after."""
    picture = cv2.resize(np.random.default_rng(0).integers(0, 256, (9, 16, 3), np.uint8), (WIDTH, HEIGHT))
    if format == "bgr":
        return np.asarray(picture)
    planes = cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420)
    return np.vstack([planes[:HEIGHT], planes[HEIGHT:].reshape(2, -1).T.reshape(-1, WIDTH)])


def with_opencv(frame: Array, format: Format, size: int, letterbox: bool) -> Any:
    pixels = cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12) if format == "nv12" else frame
    height = size * HEIGHT // WIDTH if letterbox else size
    pixels = cv2.resize(pixels, (size, height))
    if letterbox:
        border = (size - height) // 2
        pixels = cv2.copyMakeBorder(pixels, border, border, 0, 0, cv2.BORDER_CONSTANT, value=(FILL,) * 3)
    return cv2.dnn.blobFromImage(pixels, 1 / DEVIATION, mean=MEAN, swapRB=format == "bgr")


def median_ms(work: Callable[[], object]) -> float:
    return 1e3 * statistics.median(timeit.repeat(work, number=1, repeat=200))


def race(format: Format, size: int, letterbox: bool, threads: int) -> str:
    port = f"float[1,3,{size},{size}]"
    source = f'<ir_version: 9, opset_import: ["": 17]> graph ({port} x) => ({port} y) {{ y = Identity(x) }}'
    model = tercel.Model.from_bytes(onnx.parser.parse_model(source).SerializeToString())
    image = tercel.ImageInput(model, format=format, letterbox=letterbox, fill=FILL, mean=MEAN, deviation=DEVIATION)
    session = tercel.Session(image.converter, device="cpu", threads=threads)
    cv2.setNumThreads(threads)
    frame = frame_of(format)
    levels = DEVIATION * np.abs(session.run({"x": frame})[0] - with_opencv(frame, format, size, letterbox)).max()
    ours = median_ms(lambda: session.run({"x": frame}))
    theirs = median_ms(lambda: with_opencv(frame, format, size, letterbox))
    case = f"{format} to {size}x{size}{', letterboxed' if letterbox else ''}"
    return f"| {case} | {threads} | {ours:.3f} | {theirs:.3f} | {levels:.1f} |"


def main() -> None:
    print(f"| Frame and input | Threads | Tercel, ms | OpenCV {cv2.__version__}, ms | Largest difference, of 255 |")
    print("|---|---|---|---|---|")
    formats: list[Format] = ["nv12", "bgr"]
    for format in formats:
        for size, letterbox in (224, False), (640, True), (640, False):
            for threads in 1, 2:
                print(race(format, size, letterbox, threads))


if __name__ == "__main__":
    main()
