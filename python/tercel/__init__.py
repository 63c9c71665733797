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
from ._inference_session import InferenceSession, NodeArg, SessionOptions
from ._interpreter import Interpreter, SignatureRunner
from ._native import Model, Port, Session, __version__, devices, operator_names
from ._operators import ArrayType, register_operator

__all__ = [
    "ArrayType",
    "CancelledError",
    "DeviceError",
    "Error",
    "FileError",
    "InferenceSession",
    "Interpreter",
    "InvalidArgumentError",
    "InvalidModelError",
    "Model",
    "NodeArg",
    "OutOfMemoryError",
    "Port",
    "Session",
    "SessionOptions",
    "SignatureRunner",
    "UnsupportedError",
    "__version__",
    "devices",
    "operator_names",
    "register_operator",
]
