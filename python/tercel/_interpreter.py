"""LiteRT's Python API."""

import operator
from collections.abc import Iterable
from os import PathLike
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidArgumentError
from ._native import InterpreterBase, Model, Port, Session


class SignatureRunner:
    """Runs one signature. It takes the inputs, and gives the outputs, by the signature's names."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._output_names = [port.name for port in session.model.outputs]

    def __call__(self, /, **inputs: NDArray[Any] | np.generic) -> dict[str, NDArray[Any]]:
        return dict(zip(self._output_names, self._session.run(inputs), strict=True))

    def get_input_details(self) -> dict[str, dict[str, Any]]:
        return {port.name: _details(port, port.default_shape) for port in self._session.model.inputs}

    def get_output_details(self) -> dict[str, dict[str, Any]]:
        return {port.name: _details(port, port.default_shape) for port in self._session.model.outputs}


class Interpreter(InterpreterBase):
    """Runs a TFLite or ONNX model through LiteRT's calls. Those that a program repeats are the base's, in C++."""

    def __init__(
        self,
        model_path: str | PathLike[str] | None = None,
        model_content: bytes | None = None,
        *,
        num_threads: int | None = None,
        device: str | None = None,
        precision: str | None = None,
    ) -> None:
        if model_path is not None and model_content is None:
            self._model = Model.load(model_path)
        elif model_content is not None and model_path is None:
            self._model = Model.from_bytes(model_content)
        else:
            raise InvalidArgumentError("give either model_path or model_content")
        super().__init__(self._model, device, num_threads or 0, precision)

    def get_input_details(self) -> list[dict[str, Any]]:
        return list(map(_details, self._model.inputs, self._input_shapes()))

    def get_output_details(self) -> list[dict[str, Any]]:
        return list(map(_details, self._model.outputs, self._output_shapes()))

    def resize_tensor_input(
        self, input_index: SupportsIndex, tensor_size: Iterable[SupportsIndex], strict: bool = False
    ) -> None:
        """Call `allocate_tensors` next. Whatever `strict` says, only sizes that the model lets vary can change."""
        self._resize_input(input_index, [operator.index(size) for size in tensor_size])

    def reset_all_variables(self) -> None:
        """Gives all variables, resource variables too, the values that they started with."""
        self._session.reset_state()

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
        return SignatureRunner(self._session.signature(signature_key))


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
