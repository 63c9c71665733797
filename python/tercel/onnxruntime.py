"""ONNX Runtime's Python API: what the package `onnxruntime` holds."""

from . import _errors, _model, _native
from ._inference_session import PROVIDER as _PROVIDER
from ._inference_session import InferenceSession as InferenceSession
from ._inference_session import NodeArg as NodeArg
from ._ort_binding import IOBinding as IOBinding
from ._ort_binding import OrtValue as OrtValue
from ._ort_options import ExecutionMode as ExecutionMode
from ._ort_options import ExecutionOrder as ExecutionOrder
from ._ort_options import GraphOptimizationLevel as GraphOptimizationLevel
from ._ort_options import RunOptions as RunOptions
from ._ort_options import SessionOptions as SessionOptions

__version__ = "1.22.0"
"""That of the API, since programs compare it."""

EPFail = _errors.DeviceError
Fail = EngineError = RuntimeException = _errors.Error
InvalidArgument = _errors.InvalidArgumentError
InvalidGraph = InvalidProtobuf = NoModel = _errors.InvalidModelError
ModelMetadata = _model.Metadata
NoSuchFile = _errors.FileError
NotImplemented = _errors.UnsupportedError


def get_available_providers() -> list[str]:
    return [_PROVIDER]


get_all_providers = get_available_providers


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return __version__


def get_build_info() -> str:
    return f"Tercel {_native.__version__}"


def _do_nothing(*arguments: object, **options: object) -> None:
    """Tercel has no log and no telemetry, and needs none of CUDA's libraries."""


set_default_logger_severity = set_default_logger_verbosity = _do_nothing
disable_telemetry_events = enable_telemetry_events = preload_dlls = _do_nothing
