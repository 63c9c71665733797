"""Operators that a program adds."""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._native import register_functions


class ArrayType(NamedTuple):
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


def register_operator(
    name: str,
    shapes: Callable[..., Iterable[tuple[DTypeLike, Sequence[int]]]],
    kernel: Callable[..., NDArray[Any] | Iterable[NDArray[Any]]],
) -> None:
    """For all models that are loaded from now on. `name` is a TFLite or Circle custom code, or ONNX's "domain.Type".

    Both functions get the node's inputs, with None for one that is left out, and its attributes by keyword. `shapes`
    gets each as an ArrayType, and gives a list with the (dtype, shape) of each output. `kernel` gets arrays, and gives
    such an array for each output, or the only one.
    """
    if not callable(shapes) or not callable(kernel):
        raise TypeError("the shape function and the kernel must be callable")

    def describe(inputs: list[Any], attributes: dict[str, Any]) -> list[tuple[NDArray[Any], list[int]]]:
        outputs = shapes(*(given and ArrayType(given[0], tuple(given[1])) for given in inputs), **attributes)
        return [(np.empty(0, dtype), list(map(operator.index, shape))) for dtype, shape in outputs]

    def compute(inputs: list[Any], attributes: dict[str, Any]) -> list[Any]:
        results = kernel(*inputs, **attributes)
        return [results] if isinstance(results, np.ndarray | np.generic) else list(results)

    register_functions(name, describe, compute)
