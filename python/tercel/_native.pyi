from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, SupportsIndex, overload

import numpy as np
from numpy.typing import NDArray

from ._reports import MemoryUse, NodePlacement, StepProfile

__version__: str

class Port:
    """An input or an output, as the model's file declares it."""

    @property
    def name(self) -> str: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def shape(self) -> list[int] | None:
        """-1 marks a size that may vary. None if even the rank is not declared."""

    @property
    def default_shape(self) -> list[int]:
        """`shape` with each varying size set to the one that the file was saved with, or else to 1."""

    @property
    def size_names(self) -> list[str]:
        """The file's name for each size, or an empty one."""

    @property
    def scales(self) -> list[float]:
        """real = scale * (stored - zero point). Empty unless the port is quantized."""

    @property
    def zero_points(self) -> list[int]: ...
    @property
    def quantized_axis(self) -> int: ...
    @property
    def tensor_index(self) -> int:
        """The number by which `Interpreter` knows the tensor."""

class ModelBase:
    def __init__(self, other: ModelBase, /) -> None: ...
    @property
    def format(self) -> str: ...
    @property
    def inputs(self) -> list[Port]: ...
    @property
    def outputs(self) -> list[Port]: ...
    @property
    def tensors(self) -> list[Port]:
        """Those of a TFLite or Circle file's first subgraph. Other formats list none."""

    @property
    def signature_names(self) -> list[str]: ...
    def _input_index(self, name: str, /) -> int: ...
    def _metadata(self) -> tuple[Any, ...]: ...
    def _content(self) -> bytes: ...
    def _signature(self, name: str, /) -> ModelBase: ...
    def _with_outputs(self, tensor_indices: Sequence[int], /) -> ModelBase: ...
    def _resizable(self) -> ModelBase: ...

def load(path: str | PathLike[str], limits: str, /) -> ModelBase: ...
def from_bytes(content: bytes, limits: str, /) -> ModelBase: ...

class ImageInputBase:
    def __init__(self, model: ModelBase, index: int, **options: Any) -> None: ...
    def _model(self) -> ModelBase: ...
    def _converter(self) -> ModelBase: ...
    def _mapping(self, height: int, width: int, /) -> tuple[Any, ...]: ...

def devices() -> dict[str, str]:
    """A description for the name of each device here."""

def operator_names(format: str) -> list[str]:
    """Those built in for "onnx", for "tflite", or for "circle" beyond TFLite's."""

def register_functions(name: str, shapes: Callable[..., Any], kernel: Callable[..., Any]) -> None: ...

class Options:
    def __init__(self, device: str | None, threads: int, precision: str | None, pins: dict[str, str]) -> None: ...

class SharedSession:
    @property
    def threads(self) -> int: ...
    @property
    def device(self) -> str:
        """The device and its instruction set or its make, such as "cpu (avx2)"."""

    def reset_state(self) -> None: ...
    def save_state(self) -> dict[str, NDArray[Any]]:
        """A copy of the model's variables and the paired inputs."""

    def restore_state(self, state: dict[str, NDArray[Any]]) -> None:
        """Copies `state`, which may come from any session of this model with the same pairs."""

    def placement(self) -> list[NodePlacement]:
        """Where each node of the last run ran, and why."""

    def memory_use(self) -> MemoryUse: ...

class PendingRun:
    """A run that goes on by itself. Dropping this cancels it."""

    def result(self) -> list[NDArray[Any]]:
        """Waits, and gives the outputs or raises the run's error."""

    def wait(self, timeout: float | None = None) -> bool:
        """Gives whether the run has ended, after at most `timeout` seconds."""

    def cancel(self) -> None:
        """Returns at once. Unless the run gets to its end first, `result` raises CancelledError."""

class SessionBase(SharedSession):
    @overload
    def __init__(self, model: ModelBase, options: Options, /) -> None: ...
    @overload
    def __init__(self, parent: SharedSession, signature: str, /) -> None: ...
    def run(
        self,
        inputs: dict[str, Any],
        outputs: Sequence[str] | None = None,
        *,
        out: dict[str, Any] | None = None,
        timeout: float | None = None,
    ) -> list[NDArray[Any]]:
        """Reads NumPy arrays or DLPack tensors in place, and returns the named outputs or all that are not paired.

        Later runs leave those arrays unchanged. An output that `out` names is written to the array given there. After
        `timeout` seconds, it raises CancelledError.
        """

    def run_async(
        self, inputs: dict[str, Any], outputs: Sequence[str] | None = None, *, timeout: float | None = None
    ) -> PendingRun:
        """Starts a run, and returns. The inputs must be left alone until it has ended."""

    def _pair(self, input: str, output: str, initial: Any) -> None: ...
    def profile(self, inputs: dict[str, Any], runs: int = 10) -> list[StepProfile]:
        """Runs `runs` times, and gives each step's median time."""

class RunOptionsBase:
    terminate: bool

class InferenceSessionBase(SharedSession):
    def __init__(self, model: ModelBase, options: Options, /) -> None: ...
    def run(
        self, output_names: Sequence[str] | None, input_feed: dict[str, Any], run_options: RunOptionsBase | None = None
    ) -> list[NDArray[Any]]:
        """Reads arrays in place and converts lists. Returns the named outputs, or all if none is named."""

    def _run_into(
        self,
        output_names: Sequence[str],
        input_feed: dict[str, Any],
        run_options: RunOptionsBase | None,
        out: dict[str, Any],
    ) -> list[NDArray[Any]]: ...

class InterpreterBase(SharedSession):
    def __init__(self, model: ModelBase, options: Options, /) -> None: ...
    def allocate_tensors(self) -> None:
        """Plans for the inputs' shapes. Inputs that are new or resized start as zeros."""

    def set_tensor(self, tensor_index: SupportsIndex, value: Any) -> None:
        """Copies `value`, which must have the input's type and shape."""

    def invoke(self) -> None: ...
    def get_tensor(self, tensor_index: SupportsIndex, subgraph_index: int = 0) -> NDArray[Any]:
        """A copy. A tensor that is neither an input nor an output is computed from the present inputs."""

    def _view(self, tensor_index: SupportsIndex, /) -> NDArray[Any]: ...
    def _resize_input(self, tensor_index: SupportsIndex, shape: Sequence[int], /) -> None: ...
    def _input_shapes(self) -> list[list[int]]: ...
    def _output_shapes(self) -> list[list[int]]: ...
