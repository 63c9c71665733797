"""LiteRT's Python API: what `ai_edge_litert.interpreter` and `tflite_runtime.interpreter` hold."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum
from functools import partial
from os import PathLike
from typing import Any, NoReturn, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidArgumentError, UnsupportedError
from ._model import Model
from ._native import InterpreterBase, Options, Port, SessionBase

__all__ = ["Delegate", "Interpreter", "OpResolverType", "SignatureRunner", "load_delegate"]


class OpResolverType(Enum):
    """Which of LiteRT's kernels to use. Tercel has one set."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


def load_delegate(library: str, options: Mapping[str, Any] | None = None) -> NoReturn:
    """Always fails, as LiteRT's does where the accelerator is absent, so that a program can go on without."""
    raise InvalidArgumentError(f"cannot load the delegate {library}: Tercel has devices instead; see tercel.devices()")


class Delegate:
    def __init__(self, library: str, options: Mapping[str, Any] | None = None) -> None:
        load_delegate(library, options)


class SignatureRunner:
    """Runs one signature. It takes the inputs, and gives the outputs, by the signature's names."""

    def __init__(self, interpreter: "Interpreter", signature_key: str) -> None:
        self._model = interpreter._model.signature(signature_key)
        self._session = SessionBase(interpreter, signature_key)
        self._output_names = [port.name for port in self._model.outputs]

    def __call__(self, /, **inputs: Any) -> dict[str, NDArray[Any]]:
        return dict(zip(self._output_names, self._session.run(inputs), strict=True))

    def get_input_details(self) -> dict[str, dict[str, Any]]:
        return {port.name: _details(port, port.default_shape) for port in self._model.inputs}

    def get_output_details(self) -> dict[str, dict[str, Any]]:
        return {port.name: _details(port, port.default_shape) for port in self._model.outputs}


class Interpreter(InterpreterBase):
    """Runs a model of any format through LiteRT's calls. Those that a program repeats are the base's, in C++."""

    def __init__(
        self,
        model_path: str | PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[Any] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        *,
        device: str | None = None,
        precision: str | None = None,
        **experimental: bool,
    ) -> None:
        """`device` and `precision` are as for `Session`. The other `experimental_` options have no effect."""
        if unknown := [name for name in experimental if not name.startswith("experimental_")]:
            raise TypeError(f"Interpreter has no option {unknown[0]!r}")
        if experimental_delegates:
            raise UnsupportedError("Tercel takes no delegates; choose a device instead")
        if model_path is not None and not model_content:
            self._model = Model.load(model_path)
        elif model_content is not None and not model_path:
            self._model = Model.from_bytes(bytes(model_content))
        else:
            raise InvalidArgumentError("give either model_path or model_content")
        threads = 0 if num_threads is None or num_threads == -1 else num_threads
        super().__init__(self._model.resizable(), Options(device, threads, precision, {}))

    def get_input_details(self) -> list[dict[str, Any]]:
        return list(map(_details, self._model.inputs, self._input_shapes()))

    def get_output_details(self) -> list[dict[str, Any]]:
        return list(map(_details, self._model.outputs, self._output_shapes()))

    def get_tensor_details(self, subgraph_index: int = 0) -> list[dict[str, Any]]:
        """A tensor that is neither an input nor an output has the shape that the file declares."""
        if subgraph_index != 0:
            raise UnsupportedError("only the tensors of subgraph 0 can be listed")
        inner = [_details(port, port.default_shape) for port in self._model.tensors]
        by_index = {
            details["index"]: details for details in inner + self.get_output_details() + self.get_input_details()
        }
        return [by_index[index] for index in sorted(by_index)]

    def tensor(self, tensor_index: SupportsIndex) -> Callable[[], NDArray[Any]]:
        """A function that gives a view of the tensor: of an input until it is resized, of an output as it is now."""
        return partial(self._view, tensor_index)

    def resize_tensor_input(
        self, input_index: SupportsIndex, tensor_size: Iterable[SupportsIndex], strict: bool = False
    ) -> None:
        """Call `allocate_tensors` next. With `strict`, only the sizes that are -1 in `shape_signature` can change."""
        shape = [operator.index(size) for size in tensor_size]
        for port in self._model.inputs if strict else []:
            if port.tensor_index == input_index and port.shape is not None and not _fits(shape, port.shape):
                raise InvalidArgumentError(f'input "{port.name}": a strict resize cannot make {shape} of {port.shape}')
        self._resize_input(input_index, shape)

    def reset_all_variables(self) -> None:
        """Gives all variables, resource variables too, the values that they started with."""
        self.reset_state()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        models = {name: self._model.signature(name) for name in sorted(self._model.signature_names)}
        return {
            name: {"inputs": sorted(p.name for p in model.inputs), "outputs": sorted(p.name for p in model.outputs)}
            for name, model in models.items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """The runner shares this interpreter's variables. A model with one signature needs no key."""
        if signature_key is None:
            names = self._model.signature_names
            if len(names) != 1:
                raise InvalidArgumentError(f"give a signature_key: the model's signatures are {names}")
            [signature_key] = names
        return SignatureRunner(self, signature_key)


def _fits(shape: list[int], declared: list[int]) -> bool:
    return len(shape) == len(declared) and all(
        wanted in (-1, size) for size, wanted in zip(shape, declared, strict=True)
    )


def _details(port: Port, shape: list[int]) -> dict[str, Any]:
    per_tensor = len(port.scales) == len(port.zero_points) == 1
    return {
        "name": port.name,
        "index": port.tensor_index,
        "shape": np.array(shape, np.int32),
        "shape_signature": np.array(port.shape or [], np.int32),
        "dtype": port.dtype.type,
        "quantization": (port.scales[0], port.zero_points[0]) if per_tensor else (0.0, 0),
        "quantization_parameters": {
            "scales": np.array(port.scales, np.float32),
            "zero_points": np.array(port.zero_points, np.int32),
            "quantized_dimension": port.quantized_axis,
            "block_size": 0,
        },
        "sparsity_parameters": {},
    }
