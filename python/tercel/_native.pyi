from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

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

class Model:
    """A loaded TFLite or ONNX file; the content tells which. It is immutable, and sessions share its weights."""

    @staticmethod
    def load(path: str | PathLike[str]) -> Model:
        """Maps the file, which must not change while the model lives."""

    @staticmethod
    def from_bytes(content: bytes) -> Model: ...
    @property
    def format(self) -> str: ...
    @property
    def inputs(self) -> list[Port]: ...
    @property
    def outputs(self) -> list[Port]: ...
    @property
    def signature_names(self) -> list[str]: ...
    def signature(self, name: str) -> Model:
        """One of a TFLite file's named functions, as a model whose ports have the signature's names."""

def devices() -> dict[str, str]:
    """A description for the name of each device here."""

def operator_names(format: str) -> list[str]:
    """Those built in for "onnx", for "tflite", or for "circle" beyond TFLite's."""

def register_functions(name: str, shapes: Callable[..., Any], kernel: Callable[..., Any]) -> None: ...

class Session:
    """Runs a model. Threads that share a session take turns; separate sessions run at once."""

    def __init__(
        self, model: Model, *, device: str | None = None, threads: int = 0, precision: str | None = None
    ) -> None:
        """`device` is "gpu" or one of `devices()`, and `precision` is "exact" or "fast".

        The defaults follow TERCEL_DEVICE, TERCEL_THREADS and TERCEL_PRECISION.
        """

    @property
    def model(self) -> Model: ...
    @property
    def threads(self) -> int: ...
    @property
    def device(self) -> str:
        """The device and its instruction set or its make, such as "cpu (avx2)"."""

    def run(self, inputs: dict[str, Any], outputs: Sequence[str] | None = None) -> list[NDArray[Any]]:
        """Reads the NumPy arrays in place, and returns the named outputs or all that are not paired.

        Later runs leave those arrays unchanged.
        """

    def pair(self, input: str, output: str, initial: NDArray[Any] | np.generic | None = None) -> None:
        """Makes the input part of the state: each run reads what the last one left in the output, without a copy.

        It starts as a copy of `initial`, or else as zeros of its default shape.
        """

    def reset_state(self) -> None: ...
    def save_state(self) -> dict[str, NDArray[Any]]:
        """A copy of the model's variables and the paired inputs."""

    def restore_state(self, state: dict[str, NDArray[Any]]) -> None:
        """Copies `state`, which may come from any session of this model with the same pairs."""

    def signature(self, name: str) -> Session:
        """A session for one of the model's signatures. It shares this one's variables, and takes turns with it."""

class InferenceSessionBase:
    def __init__(self, model: Model, device: str | None, threads: int, precision: str | None) -> None: ...
    def run(self, output_names: Sequence[str] | None, input_feed: dict[str, Any]) -> list[NDArray[Any]]:
        """Reads the NumPy arrays in place, and returns the named outputs, or all if none is named."""

class InterpreterBase:
    def __init__(self, model: Model, device: str | None, threads: int, precision: str | None) -> None: ...
    def allocate_tensors(self) -> None:
        """Plans for the inputs' shapes. Inputs that are new or resized start as zeros."""

    def set_tensor(self, tensor_index: SupportsIndex, value: NDArray[Any] | np.generic) -> None:
        """Copies `value`, which must have the input's type and shape."""

    def invoke(self) -> None: ...
    def get_tensor(self, tensor_index: SupportsIndex) -> NDArray[Any]:
        """A copy of an input or an output."""

    @property
    def _session(self) -> Session: ...
    def _resize_input(self, tensor_index: SupportsIndex, shape: Sequence[int], /) -> None: ...
    def _input_shapes(self) -> list[list[int]]: ...
    def _output_shapes(self) -> list[list[int]]: ...
