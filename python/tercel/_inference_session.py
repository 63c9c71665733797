"""ONNX Runtime's session."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from os import PathLike
from threading import Thread
from typing import Any

from ._containers import Container, containers_among, named_ports
from ._errors import InvalidArgumentError
from ._model import Metadata, Model, Recipe
from ._native import InferenceSessionBase, Options, Port
from ._ort_binding import IOBinding, OrtValue, tensor_type_name
from ._ort_options import RunOptions, SessionOptions

PROVIDER = "CPUExecutionProvider"
_Providers = Sequence[str | tuple[str, dict[str, Any]]]


@dataclass(frozen=True)
class NodeArg:
    """An input or an output. A size that may vary is its name, or None."""

    name: str
    type: str
    shape: list[int | str | None]


class InferenceSession(InferenceSessionBase):
    """Runs a model of any format through ONNX Runtime's calls. `run` is the base's. Threads may share it."""

    def __init__(
        self,
        path_or_bytes: str | PathLike[str] | bytes | Model,
        sess_options: SessionOptions | None = None,
        providers: _Providers | None = None,
        provider_options: Sequence[dict[str, Any]] | None = None,
        **tuning: Any,
    ) -> None:
        """`sess_options.device` chooses the device, and providers have no effect."""
        _check_providers(providers)
        if isinstance(path_or_bytes, Model):
            self._model = path_or_bytes
        else:
            self._model = (
                Model.from_bytes(path_or_bytes) if isinstance(path_or_bytes, bytes) else Model.load(path_or_bytes)
            )
        self._options = options = sess_options or SessionOptions()
        for name in ("enable_profiling", "optimized_model_filepath"):
            if getattr(options, name):
                warnings.warn(f"Tercel writes no file for the option {name}", stacklevel=2)
        super().__init__(self._model, Options(options.device, options.intra_op_num_threads, options.precision, {}))
        self._inputs, self._outputs = containers_among(self._model.inputs), containers_among(self._model.outputs)
        self._input_args = _node_args(self._model.inputs, self._inputs)
        self._output_args = _node_args(self._model.outputs, self._outputs)
        if self._inputs or self._outputs:
            vars(self)["run"] = self._run_with_containers

    def _run_with_containers(
        self, output_names: Sequence[str] | None, input_feed: dict[str, Any], run_options: RunOptions | None = None
    ) -> list[Any]:
        feed = dict(input_feed)
        for name, container in self._inputs.items():
            feed |= container.to_tensors(feed.get(name))
        names = list(output_names or (port.name for port in self.get_outputs()))
        asked = names + [container.outline for container in self._outputs.values()]
        tensors = dict(zip(asked, super().run(asked, feed, run_options), strict=True))
        return [self._outputs[name].from_tensors(tensors) if name in self._outputs else tensors[name] for name in names]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: dict[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        feed = {name: value.numpy() for name, value in input_dict_ort_values.items()}
        return list(map(OrtValue, self.run(output_names, feed, run_options)))

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: dict[str, Any],
        callback: Callable[[list[Any], Any, str], None],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread runs the model, and gives `callback` the outputs, `user_data`, and an error's text or ""."""

        def work(feed: dict[str, Any]) -> None:
            try:
                outputs, complaint = self.run(output_names, feed, run_options), ""
            except Exception as error:
                outputs, complaint = [], str(error)
            callback(outputs, user_data, complaint)

        Thread(target=work, args=[dict(input_feed)]).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        if not iobinding._targets:
            raise InvalidArgumentError("bind at least one output")
        out = {name: array for name, array in iobinding._targets.items() if array is not None}
        iobinding._results = self._run_into(list(iobinding._targets), iobinding._inputs, run_options, out)

    def get_inputs(self) -> list[NodeArg]:
        return list(self._input_args)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._output_args)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Tercel takes every initializer as a constant."""
        return []

    def get_modelmeta(self) -> Metadata:
        return self._model.metadata

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {PROVIDER: {}}

    def set_providers(
        self, providers: _Providers | None = None, provider_options: Sequence[dict[str, Any]] | None = None
    ) -> None:
        _check_providers(providers)

    def disable_fallback(self) -> None:
        """A run that fails is never tried again elsewhere."""

    enable_fallback = disable_fallback

    def end_profiling(self) -> str:
        """No file's name, since none is written."""
        return ""

    def __reduce__(self) -> Recipe:
        return InferenceSession, (self._model, self._options)


def _check_providers(providers: _Providers | None) -> None:
    names = [provider if isinstance(provider, str) else provider[0] for provider in providers or [PROVIDER]]
    if PROVIDER not in names:
        warnings.warn(f"Tercel has none of the providers {names}, and uses its own device instead", stacklevel=3)


def _node_args(ports: list[Port], containers: dict[str, Container]) -> list[NodeArg]:
    return [_node_arg(port, containers.get(port.name)) for port in named_ports(ports, containers)]


def _node_arg(port: Port, container: Container | None) -> NodeArg:
    shape = [size if size >= 0 else name or None for size, name in zip_longest(port.shape or [], port.size_names)]
    tensor_type = tensor_type_name(port.dtype)
    return NodeArg(port.name, container.type_name(tensor_type) if container else tensor_type, shape)
