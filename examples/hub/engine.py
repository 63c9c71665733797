"""What the examples share: one way to run a model on either runtime, and the options that choose it."""

import argparse
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from numpy.typing import NDArray

import tercel

os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

Array = NDArray[Any]
Arrays = dict[str, Array]
Result = TypeVar("Result")
RUNTIMES = ["tercel", "onnxruntime"]


class TercelModel:
    """`cache` has the first value of each `past_key_values.*` input that takes over the last run's `present.*`."""

    def __init__(self, path: str | Path, threads: int, cache: Arrays) -> None:
        self.session = tercel.Session(tercel.Model.load(path), threads=threads)
        for name, initial in cache.items():
            self.session.pair(name, present(name), initial)

    def reset(self) -> None:
        self.session.reset_state()

    def run(self, inputs: Arrays, outputs: list[str]) -> list[Array]:
        return self.session.run(inputs, outputs)


class OnnxRuntimeModel:
    """The same on ONNX Runtime, which needs the cache to be handed back with each run."""

    def __init__(self, path: str | Path, threads: int, cache: Arrays) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        self.session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self.cache = self.initial = cache
        self.presents = [present(name) for name in cache]

    def reset(self) -> None:
        self.cache = self.initial

    def run(self, inputs: Arrays, outputs: list[str]) -> list[Array]:
        results: list[Array] = self.session.run(outputs + self.presents, inputs | self.cache)
        self.cache = dict(zip(self.cache, results[len(outputs) :], strict=True))
        return results[: len(outputs)]


def present(past: str) -> str:
    return past.replace("past_key_values", "present")


@dataclass(frozen=True)
class Engine:
    runtime: str
    threads: int

    def load(self, path: str | Path, cache: Arrays | None = None) -> TercelModel | OnnxRuntimeModel:
        return (TercelModel if self.runtime == "tercel" else OnnxRuntimeModel)(path, self.threads, cache or {})


def option_parser(description: str | None, *, with_runtime: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    if with_runtime:
        parser.add_argument("--runtime", choices=RUNTIMES, default="tercel")
    parser.add_argument("--threads", type=int, default=0, help="default: the runtime's own")
    return parser


def timed(work: Callable[..., Result], *arguments: object) -> tuple[Result, float]:
    """The result, and the milliseconds that it took."""
    start = time.perf_counter()
    return work(*arguments), 1000 * (time.perf_counter() - start)
