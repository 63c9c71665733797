"""ONNX Runtime's Python API."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from os import PathLike
from typing import Any

from ._containers import Container, containers_among, named_ports
from ._errors import UnsupportedError
from ._native import InferenceSessionBase, Model, Port

_PROVIDER = "CPUExecutionProvider"
_ONNX_TYPE_NAMES = {"float32": "float", "float64": "double"}


@dataclass(slots=True)
class SessionOptions:
    intra_op_num_threads: int = 0
    """0 takes TERCEL_THREADS, or else the cores that the process may use."""
    device: str | None = None
    """One of `devices()`. None takes TERCEL_DEVICE, or else the CPU."""
    precision: str | None = None
    """Either "exact" or "fast". None takes TERCEL_PRECISION, or else "exact"."""


@dataclass(frozen=True)
class NodeArg:
    """An input or an output. A size that may vary is its name, or None."""

    name: str
    type: str
    shape: list[int | str | None]


class InferenceSession(InferenceSessionBase):
    """Runs an ONNX or TFLite model through ONNX Runtime's calls. `run` is the base's. Threads may share it."""

    def __init__(
        self,
        path_or_bytes: str | PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: Sequence[str | tuple[str, dict[str, Any]]] | None = None,
    ) -> None:
        names = [provider if isinstance(provider, str) else provider[0] for provider in providers or [_PROVIDER]]
        if _PROVIDER not in names:
            raise UnsupportedError(f"none of the providers {names} is available, only {_PROVIDER}")
        self._model = Model.from_bytes(path_or_bytes) if isinstance(path_or_bytes, bytes) else Model.load(path_or_bytes)
        options = sess_options or SessionOptions()
        super().__init__(self._model, options.device, options.intra_op_num_threads, options.precision)
        self._inputs, self._outputs = containers_among(self._model.inputs), containers_among(self._model.outputs)
        if self._inputs or self._outputs:
            vars(self)["run"] = self._run_with_containers

    def _run_with_containers(self, output_names: Sequence[str] | None, input_feed: dict[str, Any]) -> list[Any]:
        feed = dict(input_feed)
        for name, container in self._inputs.items():
            feed |= container.to_tensors(feed.get(name))
        names = list(output_names or (port.name for port in self.get_outputs()))
        asked = names + [container.outline for container in self._outputs.values()]
        tensors = dict(zip(asked, super().run(asked, feed), strict=True))
        return [self._outputs[name].from_tensors(tensors) if name in self._outputs else tensors[name] for name in names]

    def get_inputs(self) -> list[NodeArg]:
        return _node_args(self._model.inputs, self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        return _node_args(self._model.outputs, self._outputs)

    def get_providers(self) -> list[str]:
        return [_PROVIDER]


def _node_args(ports: list[Port], containers: dict[str, Container]) -> list[NodeArg]:
    return [_node_arg(port, containers.get(port.name)) for port in named_ports(ports, containers)]


def _node_arg(port: Port, container: Container | None) -> NodeArg:
    shape = [size if size >= 0 else name or None for size, name in zip_longest(port.shape or [], port.size_names)]
    tensor_type = f"tensor({_ONNX_TYPE_NAMES.get(port.dtype.name, port.dtype.name)})"
    return NodeArg(port.name, container.type_name(tensor_type) if container else tensor_type, shape)
