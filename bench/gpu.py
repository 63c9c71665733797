"""Races Tercel on an NVIDIA GPU against PyTorch with cuDNN and CUDA graphs, at batch 1. docs/gpu.md has the rules."""

import argparse
import copy
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from torch.fx.experimental.optimization import fuse

MODELS = ["mobilenet_v2", "mobilenet_v3_large", "efficientnet_b0", "resnet18", "resnet50", "vit_b_16"]
CALLS = 200
SHAPE = (1, 3, 224, 224)
LIMITS = {"exact": 1e-4, "fast": 2e-2}


def seeded(name: str) -> torch.nn.Module:
    """With batch norm fitted to noise, and no layer left at zero, so that the output says something."""
    torch.manual_seed(0)
    model: torch.nn.Module = torchvision.models.get_model(name)
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
        if isinstance(layer, torch.nn.Linear) and not layer.weight.any():
            layer.reset_parameters()
    model(torch.randn(4, *SHAPE[1:]))
    return model.eval()


def median_ms(call: Callable[[], object]) -> float:
    times = []
    for _ in range(CALLS + 20):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[-CALLS:])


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

    return median_ms(on_device), median_ms(through_host)


def time_peer(model: torch.nn.Module, image: torch.Tensor, precision: str) -> tuple[float, float]:
    if any(isinstance(layer, torch.nn.BatchNorm2d) for layer in model.modules()):
        model = fuse(model)
    dtype = torch.float32 if precision == "exact" else torch.float16
    times = [time_graph(model, image, dtype, layout) for layout in (torch.contiguous_format, torch.channels_last)]
    return min(own for own, _ in times), min(host for _, host in times)


def distance(output: np.ndarray, expected: np.ndarray) -> float:
    return float(np.sqrt(np.mean((output - expected) ** 2)) / abs(expected).max())


def race(name: str, folder: Path, options: argparse.Namespace) -> dict[str, Any]:
    model, image = seeded(name), torch.randn(SHAPE)
    file, picture = folder / f"{name}.onnx", folder / "image.npy"
    # The exporter does not know PyTorch's fused attention, which the peer keeps.
    torch.backends.mha.set_fastpath_enabled(False)
    torch.onnx.export(model, (image,), file, output_names=["scores"], opset_version=17, dynamo=False)
    torch.backends.mha.set_fastpath_enabled(True)
    np.save(picture, image.numpy())

    def tercel(command: str, device: str, *more: object) -> str:
        words = [options.tercel, command, file, picture, "--device", device, "--precision", options.precision, *more]
        return subprocess.run(list(map(str, words)), stdout=subprocess.PIPE, text=True, check=True).stdout

    def scores(device: str) -> np.ndarray:
        tercel("run", device, "--output", folder)
        return np.asarray(np.load(folder / "scores.npy"))

    found = scores(options.device)
    report: dict[str, Any] = json.loads(tercel("bench", options.device, "--runs", CALLS, "--json"))
    report["distance"] = max(distance(found, scores("cpu")), distance(found, model(image).numpy()))
    report["peer_ms"], report["peer_host_ms"] = time_peer(model, image, options.precision)
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, help="torchvision's names")
    parser.add_argument("--tercel", default="tercel", help="the command")
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--precision", choices=list(LIMITS), default="exact", help="against float32 or float16")
    options = parser.parse_args()
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    print(f"{'ms':20} {'Tercel':>8} {'PyTorch':>8} {'lead':>6} | with copies {'PyTorch':>8} | warm start | distance")
    reports = []
    with tempfile.TemporaryDirectory() as folder:
        for name in options.models:
            reports.append(r := race(name, Path(folder), options))
            print(
                f"{name:20} {r['median_ms']:8.3f} {r['peer_ms']:8.3f} {r['peer_ms'] / r['median_ms']:5.2f}x | "
                f"{r['host_median_ms']:11.3f} {r['peer_host_ms']:8.3f} | {r['load_ms'] + r['first_run_ms']:10.1f} | "
                f"{r['distance']:.1e}",
                flush=True,
            )
    lead = statistics.geometric_mean(r["peer_ms"] / r["median_ms"] for r in reports)
    print(f"geometric mean {lead:.2f}x on {reports[0]['device']}, against PyTorch {torch.__version__}")
    if not all(r["distance"] <= LIMITS[options.precision] for r in reports):
        raise SystemExit(f"a distance is over the limit of {LIMITS[options.precision]}")


if __name__ == "__main__":
    main()
