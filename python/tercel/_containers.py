"""ONNX's sequences and optionals. Each crosses as two tensors: its elements, and an outline that gives their shapes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidArgumentError
from ._native import Port

_KINDS = {"sequence": "seq({})", "optional": "optional({})", "optional_sequence": "optional(seq({}))"}


@dataclass(frozen=True)
class Container:
    """A sequence is a list of arrays, and an optional without a value is None."""

    port: Port
    outline: str
    kind: str

    def type_name(self, tensor_type: str) -> str:
        return _KINDS[self.kind].format(tensor_type)

    def to_tensors(self, value: Any) -> dict[str, Any]:
        if value is None and self.kind != "sequence":
            elements, outline = np.empty(0, self.port.dtype), []
        elif self.kind == "optional":
            elements, outline = value, [0]
        elif isinstance(value, list) and all(getattr(x, "dtype", None) == self.port.dtype for x in value):
            elements = np.concatenate([x.ravel() for x in value]) if value else np.empty(0, self.port.dtype)
            outline = [len(value), *(number for x in value for number in (x.ndim, *x.shape))]
        else:
            raise InvalidArgumentError(f'input "{self.port.name}": expected a list of {self.port.dtype} arrays')
        return {self.port.name: elements, self.outline: np.array(outline, np.int64)}

    def from_tensors(self, tensors: dict[str, NDArray[Any]]) -> Any:
        elements, outline = tensors[self.port.name], iter(tensors[self.outline].tolist())
        if next(outline, None) is None:
            return None
        if self.kind == "optional":
            return elements
        arrays = []
        for rank in outline:
            shape = [next(outline) for _ in range(rank)]
            first, elements = np.split(elements, [math.prod(shape)])
            arrays.append(first.reshape(shape))
        return arrays


def containers_among(ports: list[Port]) -> dict[str, Container]:
    names = {port.name for port in ports}
    candidates = (Container(port, f"{port.name}.{kind}_outline", kind) for port in ports for kind in _KINDS)
    return {container.port.name: container for container in candidates if container.outline in names}


def named_ports(ports: list[Port], containers: dict[str, Container]) -> list[Port]:
    """Those that the file names. The outlines follow them."""
    return ports[: len(ports) - len(containers)]
