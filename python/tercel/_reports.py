"""What a session tells about its runs."""

from typing import Any, NamedTuple

import numpy as np


class NodePlacement(NamedTuple):
    """Where a node runs. A node that was folded away, or fused into another, is not listed by itself."""

    node: str
    op: str
    device: str
    dtype: np.dtype[Any]
    precision: str
    reason: str
    """Empty if it is where it was asked to be. On an "auto" device, what was measured."""


class StepProfile(NamedTuple):
    """One kernel launch of a run."""

    node: str
    kernel: str
    shape: list[int]
    multiplies: int
    bytes: int
    seconds: float
    floor_seconds: float
    """The larger of the multiplies at this machine's peak and the bytes at its bandwidth."""
    nodes: list[str]
    sources: list[int]
    """The earlier steps whose results it reads."""
    device: str


class MemoryUse(NamedTuple):
    """Bytes: for all intermediate tensors, for the most of them that are alive at once, and for the kernels' own."""

    arena: int
    peak_live: int
    scratch: int
