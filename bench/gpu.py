"""Races Tercel on an NVIDIA GPU against PyTorch with cuDNN and CUDA graphs. docs/gpu.md has the rules."""

import argparse
import copy
import itertools
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from torch.fx.experimental.optimization import fuse

MODELS = ["mobilenet_v2", "mobilenet_v3_large", "efficientnet_b0", "resnet18", "resnet50", "vit_b_16"]
CALLS = 200
SHAPE = (3, 224, 224)
LIMITS = {"exact": 1e-4, "fast": 2e-2}

torch.set_grad_enabled(False)
torch.backends.cudnn.benchmark = True
torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False


def seeded(name: str) -> torch.nn.Module:
    """With batch norm fitted to noise, and no layer left at zero, so that the output says something."""
    torch.manual_seed(0)
    model: torch.nn.Module = torchvision.models.get_model(name)
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
        if isinstance(layer, torch.nn.Linear) and not layer.weight.any():
            layer.reset_parameters()
    model(torch.randn(4, *SHAPE))
    return model.eval()


def calls_for(batch: int) -> int:
    return max(CALLS // batch, 10)


def median_ms(call: Callable[[], object], calls: int) -> float:
    times = []
    for _ in range(calls + calls // 10):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[-calls:])


def time_graph(
    model: torch.nn.Module, image: torch.Tensor, dtype: torch.dtype, layout: torch.memory_format
) -> tuple[float, float]:
    """With the data on the device, and from and to host memory."""
    model = copy.deepcopy(model).to("cuda", dtype).to(memory_format=layout)
    host = image.to(dtype).contiguous(memory_format=layout)
    resident = host.cuda()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            model(resident)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = model(resident)

    def on_device() -> None:
        graph.replay()
        torch.cuda.synchronize()

    def through_host() -> None:
        resident.copy_(host)
        graph.replay()
        output.cpu()

    return median_ms(on_device, calls_for(len(image))), median_ms(through_host, calls_for(len(image)))


def time_peer(model: torch.nn.Module, image: torch.Tensor, precision: str) -> tuple[float, float]:
    if any(isinstance(layer, torch.nn.BatchNorm2d) for layer in model.modules()):
        model = fuse(model)
    dtype = torch.float32 if precision == "exact" else torch.float16
    times = [time_graph(model, image, dtype, layout) for layout in (torch.contiguous_format, torch.channels_last)]
    return min(own for own, _ in times), min(host for _, host in times)


def export(name: str, folder: Path) -> None:
    """The model for both runtimes, and two images with PyTorch's scores for them."""
    torch.set_num_threads(1)
    model, images = seeded(name), torch.randn(2, *SHAPE)
    torch.save(model, folder / f"{name}.pt")
    np.savez(folder / f"{name}.npz", images=images.numpy(), scores=model(images).numpy())
    # The exporter does not know PyTorch's fused attention, which the peer keeps.
    torch.backends.mha.set_fastpath_enabled(False)
    torch.onnx.export(
        model,
        (images,),
        folder / f"{name}.onnx",
        input_names=["image"],
        output_names=["scores"],
        dynamic_axes={"image": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )


@dataclass(frozen=True)
class Case:
    name: str
    precision: str
    batch: int
    folder: Path
    options: argparse.Namespace

    def batched(self, what: str) -> np.ndarray:
        return np.asarray(np.load(self.folder / f"{self.name}.npz")[what][np.arange(self.batch) % 2])

    def tercel(self, command: str, *more: object, portable: bool = False) -> str:
        words = [self.options.tercel, command, self.folder / f"{self.name}.onnx", *more]
        words += ["--device", self.options.device, "--precision", self.precision]
        environment = os.environ | {"TERCEL_OPENCL_PORTABLE": str(int(portable))}
        return subprocess.check_output(list(map(str, words)), text=True, env=environment)

    def distance(self, portable: bool = False) -> float:
        """From PyTorch's scores. It leaves the compiled program in the cache."""
        with tempfile.TemporaryDirectory() as own:
            np.save(f"{own}/image.npy", self.batched("images"))
            self.tercel("run", f"{own}/image.npy", "--output", own, portable=portable)
            error = np.load(f"{own}/scores.npy") - self.batched("scores")
        return float(np.sqrt(np.mean(error**2)) / abs(self.batched("scores")).max())

    def bench(self, portable: bool = False) -> Any:
        shape = "x".join(map(str, (self.batch, *SHAPE)))
        report = self.tercel("bench", "--shape", shape, "--runs", calls_for(self.batch), "--json", portable=portable)
        return json.loads(report)


def race(case: Case, distance: float, portable: bool) -> float:
    """Prints a row, and gives Tercel's lead."""
    own = case.bench()
    model = torch.load(case.folder / f"{case.name}.pt", weights_only=False)
    peer, peer_host = time_peer(model, torch.from_numpy(case.batched("images")), case.precision)
    lead: float = peer / own["median_ms"]
    print(
        f"{case.name:20} {own['median_ms']:8.3f} {peer:8.3f} {lead:5.2f}x | {own['host_median_ms']:11.3f} "
        f"{peer_host:8.3f} | {own['load_ms'] + own['first_run_ms']:10.1f} | {distance:8.1e}",
        f"| portable {case.bench(portable=True)['median_ms']:.3f}" if portable else "",
        flush=True,
    )
    return lead


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, help="torchvision's names")
    parser.add_argument("--tercel", default="tercel", help="the command")
    parser.add_argument("--device", default="gpu")
    parser.add_argument(
        "--precision", nargs="+", choices=list(LIMITS), default=list(LIMITS), help="against float32 or 16"
    )
    parser.add_argument("--batch", nargs="+", type=int, default=[1])
    parser.add_argument("--portable", action="store_true", help="also time Tercel without vendor instructions")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor() as processes:
            list(processes.map(export, options.models, itertools.repeat(Path(folder))))
        print(f"against PyTorch {torch.__version__} on {torch.cuda.get_device_name()}")
        for batch, precision in itertools.product(options.batch, options.precision):
            cases = [Case(name, precision, batch, Path(folder), options) for name in options.models]
            with ThreadPoolExecutor() as threads:
                both = [threads.map(Case.distance, cases, itertools.repeat(way)) for way in {False, options.portable}]
                distances = np.max([list(way) for way in both], axis=0)
            title = f"{precision}, batch {batch}, ms"
            print(f"{title:20} {'Tercel':>8} {'PyTorch':>8} {'lead':>6} | with copies  PyTorch | warm start | distance")
            leads = [race(case, distance, options.portable) for case, distance in zip(cases, distances, strict=True)]
            print(f"geometric mean {statistics.geometric_mean(leads):.2f}x")
            if not distances.max() <= LIMITS[precision]:
                raise SystemExit(f"a distance is over the limit of {LIMITS[precision]}")


if __name__ == "__main__":
    main()
