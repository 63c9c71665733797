"""Measures what changing input shapes cost: the time that a new one adds to a run, and the memory that many leave."""

import argparse
import itertools
import math
import multiprocessing
import random
import re
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import tercel
from files import locate

# One for each of the model's inputs.
Shapes = tuple[tuple[int, ...], ...]


def factorings(product: int, count: int) -> Iterator[tuple[int, ...]]:
    if count == 1:
        yield (product,)
    for first in range(1, product + 1 if count > 1 else 0):
        if product % first == 0:
            yield from ((first, *rest) for rest in factorings(product // first, count - 1))


def images(cells: int) -> Iterator[Shapes]:
    """The detector works on cells of 32x32 pixels, and rounds a side up by as many as 3."""
    for (batch, rows, columns), short, narrow in itertools.product(factorings(cells, 3), range(4), range(4)):
        yield ((batch, 3, 32 * rows - short, 32 * columns - narrow),)


def texts(tokens: int) -> Iterator[Shapes]:
    """The mask and the token types may broadcast. Without that, thousands of shapes would need long texts."""
    for batch, length in factorings(tokens, 2):
        if length <= 512:
            for mask, types in itertools.product(itertools.product({1, batch}, {1, length}), repeat=2):
                yield (batch, length), mask, types


@dataclass(frozen=True)
class Subject:
    model: str
    # What a program would feed.
    usual: list[Shapes]
    # All that have one size.
    of_size: Callable[[int], Iterator[Shapes]]

    def smallest(self, count: int) -> list[Shapes]:
        return list(itertools.islice(itertools.chain.from_iterable(map(self.of_size, itertools.count(1))), count))


SUBJECTS = [
    Subject(
        "ppocr_det_f32.onnx", [((1, 3, 32 * h, 32 * w),) for h in range(5, 16, 2) for w in range(6, 21, 2)], images
    ),
    Subject("minilm.onnx", [((1, length),) * 3 for length in range(8, 129, 2)], texts),
]


def runner(path: Path, threads: int) -> Callable[[Shapes], float]:
    """A function that runs the model on ones, and returns the milliseconds."""
    session = tercel.Session(tercel.Model.load(path), threads=threads)
    ports = session.model.inputs

    def run(shapes: Shapes) -> float:
        inputs = {port.name: np.ones(shape, port.dtype) for port, shape in zip(ports, shapes, strict=True)}
        start = time.perf_counter()
        session.run(inputs)
        return 1000 * (time.perf_counter() - start)

    return run


def added_times(path: Path, threads: int, all_shapes: list[Shapes]) -> list[float]:
    """How much longer each shape but the first takes when it is new."""
    run = runner(path, threads)
    return [run(shapes) - min(run(shapes), run(shapes)) for shapes in all_shapes][1:]


def resident_after(path: Path, threads: int, all_shapes: list[Shapes], count: int) -> list[float]:
    """Resident megabytes and their peak, after `count` shapes. The list itself takes some, whatever the count."""
    run = runner(path, threads)
    for shapes in all_shapes[:count]:
        run(shapes)
    status = Path("/proc/self/status").read_text()
    return [int(re.findall(rf"{field}:\s*(\d+)", status)[0]) * 1024 / 1e6 for field in ("VmRSS", "VmHWM")]


def largest_first(all_shapes: list[Shapes]) -> list[Shapes]:
    random.Random(0).shuffle(all_shapes)
    largest = max(all_shapes, key=lambda shapes: math.prod(shapes[0]))
    return [largest, *(shapes for shapes in all_shapes if shapes != largest)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10_000, help="shapes for the memory figure (default: 10000)")
    parser.add_argument("--threads", type=int, default=1, help="default: 1")
    args = parser.parse_args()
    # Each figure comes from a fresh process.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for subject in SUBJECTS:
            model = locate(subject.model), args.threads
            usual = largest_first(subject.usual)
            added = pool.apply(added_times, (*model, usual))
            print(f"{subject.model}\n  a new shape adds {statistics.median(added):.2f} ms, the median of {len(added)}")
            many = largest_first(list({usual[0], *subject.smallest(args.count)}))
            alone, after = (pool.apply(resident_after, (*model, many, count)) for count in (1, len(many)))
            for name, one, all_of_them in zip(("resident", "at the peak"), alone, after, strict=True):
                print(
                    f"  {name}: {one:.1f} MB for {many[0][0]} alone, {all_of_them:.1f} MB after {len(many)} shapes"
                    f" ({all_of_them / one - 1:+.1%})",
                    flush=True,
                )


if __name__ == "__main__":
    main()
