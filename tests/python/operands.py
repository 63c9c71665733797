"""Seeded operands for generated models, and the comparison of their results."""

import itertools
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]


def noise(*shape: int, low: float = -3, high: float = 3, dtype: DTypeLike = np.float32, seed: int = 0) -> Array:
    """Uniform numbers that depend on nothing but the arguments."""
    generator = np.random.default_rng(zlib.crc32(repr((shape, low, high, seed)).encode()))
    return np.asarray(generator.uniform(low, high, shape)).astype(dtype)


def mask(*shape: int, seed: int = 0) -> Array:
    return np.asarray(noise(*shape, seed=seed) > 0)


def floats(*values: float) -> Array:
    return np.array(values, np.float32)


def scalar(value: float, dtype: DTypeLike = np.float32) -> Array:
    return np.array(value, dtype)


def grid(**choices: Iterable[Any]) -> Iterator[dict[str, Any]]:
    """Every combination of the choices."""
    for values in itertools.product(*choices.values()):
        yield dict(zip(choices, values, strict=True))


def assert_same(ours: Sequence[Array], theirs: Sequence[Array], context: str) -> None:
    """Types and shapes are equal, and so are integers. Floats agree to 1e-5 of the largest finite one."""
    for actual, expected in zip(ours, theirs, strict=True):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), context
        if expected.dtype.kind == "f":
            largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
            np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5 * float(largest), err_msg=context)
        else:
            np.testing.assert_array_equal(actual, expected, err_msg=context)
