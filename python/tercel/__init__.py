"""Runs TFLite and ONNX models, through LiteRT's calls, ONNX Runtime's or Tercel's own."""

from ._errors import (
    CancelledError,
    DeviceError,
    Error,
    FileError,
    InvalidArgumentError,
    InvalidModelError,
    OutOfMemoryError,
    UnsupportedError,
)
from ._image import FrameMapping, ImageInput
from ._inference_session import InferenceSession, NodeArg
from ._install import install_as, tflite_library
from ._model import Metadata, Model
from ._native import PendingRun, Port, __version__, devices, operator_names
from ._operators import ArrayType, register_operator
from ._ort_binding import IOBinding, OrtValue
from ._ort_options import RunOptions, SessionOptions
from ._reports import MemoryUse, NodePlacement, StepProfile
from ._session import Session
from .litert import Interpreter, SignatureRunner

__all__ = [
    "ArrayType",
    "CancelledError",
    "DeviceError",
    "Error",
    "FileError",
    "FrameMapping",
    "IOBinding",
    "ImageInput",
    "InferenceSession",
    "Interpreter",
    "InvalidArgumentError",
    "InvalidModelError",
    "MemoryUse",
    "Metadata",
    "Model",
    "NodeArg",
    "NodePlacement",
    "OrtValue",
    "OutOfMemoryError",
    "PendingRun",
    "Port",
    "RunOptions",
    "Session",
    "SessionOptions",
    "SignatureRunner",
    "StepProfile",
    "UnsupportedError",
    "__version__",
    "devices",
    "install_as",
    "operator_names",
    "register_operator",
    "tflite_library",
]
