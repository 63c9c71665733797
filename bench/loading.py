"""Measures load plus first run, peak memory and idle CPU time beside the peers, as README.md describes."""

import importlib
import multiprocessing
import os
import re
import statistics
import threading
import time
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from accuracy import limit, worst
from race import cpu_name, objection
from runtimes import PEERS, Run, declared_inputs, open_runtime
from suite import Arrays, Case, Outputs, case_parser, read_suite

MODULES = {"litert": "ai_edge_litert.interpreter", "mnn": "MNN"} | {
    name: name for name in ("tercel", "onnxruntime", "openvino", "ncnn")
}
PAUSE_SECONDS = 0.2


@dataclass
class Figures:
    milliseconds: float
    megabytes: float
    # All the CPU time of occasional calls, over that spent during them.
    cpu_ratio: float


def megabytes(field: str) -> float:
    (kibibytes,) = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / 1e6


def cpu_ratio(run: Run, calls: int) -> float:
    # Linux's clock for each other thread. The process's own is not up to date while they run.
    tasks = {int(task.name) for task in Path("/proc/self/task").iterdir()} - {threading.get_native_id()}
    clocks = [~task << 3 | 6 for task in tasks]

    def others() -> float:
        return sum(map(time.clock_gettime, clocks))

    for _ in range(2):
        run()
        time.sleep(PAUSE_SECONDS)
    within = between = 0.0
    for _ in range(calls):
        start = others() + time.thread_time()
        run()
        own, end = time.thread_time(), others()
        time.sleep(PAUSE_SECONDS)
        within += own + end - start
        between += others() - end
    return 1 + between / within


def measure(name: str, path: Path, inputs: Arrays, threads: int, calls: int) -> tuple[Figures, Outputs]:
    """In a fresh process. Importing the runtime does not count."""
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    if name in MODULES:
        importlib.import_module(MODULES[name])
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
    before, start = megabytes("VmRSS"), time.perf_counter()
    run = open_runtime(name, path, inputs, threads)
    outputs = run()
    milliseconds, peak = 1e3 * (time.perf_counter() - start), megabytes("VmHWM") - before
    outputs = [np.array(output) for output in outputs]
    return Figures(milliseconds, peak, cpu_ratio(run, calls) if calls else 1.0), outputs


def apart(name: str, path: Path, inputs: Arrays, threads: int, calls: int) -> Future[tuple[Figures, Outputs]]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure, name, path, inputs, threads, calls)


def compare(case: Case, threads: int, rounds: int, calls: int) -> dict[str, Figures]:
    """The fastest round of each runtime that counts."""
    inputs = case.inputs(declared_inputs(case.path))
    expected, second = (apart(name, case.path, inputs, 1, 0).result()[1] for name in ("oracle", "second_opinion"))
    allowed = 10 * limit(case, expected, worst(second, expected))
    best: dict[str, Figures] = {}
    for name in ["tercel", *PEERS[case.path.suffix]] * rounds:
        result = apart(name, case.path, inputs, threads, calls)
        if name != "tercel" and result.exception():
            continue
        figures, outputs = result.result()
        if not objection(outputs, expected, allowed):
            best[name] = min(best.get(name, figures), figures, key=lambda each: each.milliseconds)
    return best


def main() -> None:
    parser = case_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="fresh processes for each runtime (default: 3)")
    parser.add_argument("--calls", type=int, default=0, help="measure CPU time over this many, at five a second")
    args = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    print(f"{cpu_name()}, {args.threads} thread(s)", flush=True)
    units = {"milliseconds": "ms", "megabytes": "MB"} | ({"cpu_ratio": "x CPU"} if args.calls else {})
    leads: dict[str, list[float]] = {field: [] for field in units}
    for case in read_suite(args.suite, args.words):
        peers = compare(case, args.threads, args.rounds, args.calls)
        if "tercel" not in peers:
            raise SystemExit(f"{case.model}: Tercel's result is wrong")
        ours = peers.pop("tercel")
        line = f"{case.label:38}"
        for field, unit in units.items():
            theirs, name = min((getattr(figures, field), name) for name, figures in peers.items())
            leads[field].append(theirs / getattr(ours, field))
            line += f"{getattr(ours, field):8.2f} {unit} against {theirs:7.2f} {name:12}"
        print(line.rstrip(), flush=True)
    for field, values in leads.items():
        print(f"{field}: a lead of {statistics.geometric_mean(values):.2f}x on the best peer; least {min(values):.2f}x")


if __name__ == "__main__":
    main()
