"""Pictures and camera frames as a model's input."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from ._model import Model, Recipe
from ._native import ImageInputBase


class FrameMapping(NamedTuple):
    """Where a frame lands in the model's input, which is `width` by `height`.

    The input's point (x, y) shows the frame's ((x - left) / scale_x, (y - top) / scale_y).
    """

    scale_x: float
    scale_y: float
    left: int
    top: int
    width: int
    height: int


class ImageInput(ImageInputBase):
    """Lets an input take uint8 frames of any size and strides. Their conversion becomes a part of the model.

    A pixel becomes (pixel - mean) / deviation. `shape` is the input's, where the model leaves it open.
    """

    def __init__(
        self,
        model: Model,
        input: int | str = 0,
        *,
        format: Literal["rgb", "bgr", "grey", "nv12", "nv12_planes"] = "rgb",
        yuv: Literal["bt601", "bt709", "bt601_full"] = "bt601",
        model_takes_bgr: bool = False,
        letterbox: bool = False,
        fill: float = 0,
        antialias: bool = False,
        mean: float | Sequence[float] = (),
        deviation: float | Sequence[float] = (),
        shape: Sequence[int] | None = None,
    ) -> None:
        options: dict[str, Any] = {
            "format": format,
            "yuv": yuv,
            "model_takes_bgr": model_takes_bgr,
            "letterbox": letterbox,
            "fill": fill,
            "antialias": antialias,
            "mean": np.ravel(mean).tolist(),
            "deviation": np.ravel(deviation).tolist(),
            "shape": None if shape is None else list(shape),
        }
        super().__init__(model, model._input_index(input) if isinstance(input, str) else input, **options)
        self._recipe: Recipe = partial(ImageInput, **options), (model, input)

    @property
    def model(self) -> Model:
        """The model with the same ports, except that this input takes frames."""
        return Model(self._model(), (getattr, (self, "model")))

    @property
    def converter(self) -> Model:
        """The conversion alone: a model from a frame to what the original input takes."""
        return Model(self._converter(), (getattr, (self, "converter")))

    def mapping(self, height: int, width: int) -> FrameMapping:
        """For a frame that shows so many pixels."""
        return FrameMapping(*self._mapping(height, width))

    def __reduce__(self) -> Recipe:
        return self._recipe
