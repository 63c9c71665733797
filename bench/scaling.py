"""Measures how the time and memory of a load and a first run grow with the model; see docs/embedding.md."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from race import cpu_name

GROWTH = 10
# Every image is [1, SIDE, SIDE, SIDE], and so the same in either format's layout.
SIDE = 4
IMAGE = [1, SIDE, SIDE, SIDE]


class Graph:
    """Values are numbers, and operators have ONNX's names."""

    def __init__(self) -> None:
        self.count = 0
        self.inputs: dict[int, list[int]] = {}
        self.constants: dict[int, NDArray[np.float32]] = {}
        self.nodes: list[tuple[str, list[int], int]] = []
        self.outputs: list[int] = []
        self.random = np.random.default_rng(0)

    def value(self) -> int:
        self.count += 1
        return self.count - 1

    def input(self, shape: list[int] = IMAGE) -> int:
        self.inputs[value := self.value()] = shape
        return value

    def weights(self, *shape: int) -> int:
        self.constants[value := self.value()] = (self.random.random(shape, np.float32) - 0.5) / shape[-1]
        return value

    def apply(self, operator: str, *inputs: int) -> int:
        self.nodes.append((operator, list(inputs), value := self.value()))
        return value

    def conv(self, x: int) -> int:
        return self.apply("Conv", x, self.weights(SIDE, 1, 1, SIDE), self.weights(SIDE))


def elementwise(graph: Graph, nodes: int) -> list[int]:
    x = first = graph.input()
    while len(graph.nodes) < nodes:
        x = graph.apply("Tanh", graph.apply("Add", x, first))
    return [x]


def convolutions(graph: Graph, nodes: int) -> list[int]:
    x = graph.input()
    while len(graph.nodes) < nodes:
        x = graph.apply("Relu", graph.conv(x))
    return [x]


def residuals(graph: Graph, nodes: int) -> list[int]:
    x = graph.input()
    while len(graph.nodes) < nodes:
        x = graph.apply("Tanh", graph.apply("Add", x, graph.conv(graph.apply("Relu", graph.conv(x)))))
    return [x]


def fan_out(graph: Graph, nodes: int) -> list[int]:
    x = graph.input()
    return [graph.apply("Concat", *(graph.conv(x) for _ in range(nodes)))]


def long_skips(graph: Graph, nodes: int) -> list[int]:
    """Half of all values are alive at once."""
    values = [graph.input()]
    while len(graph.nodes) < nodes / 2:
        values.append(graph.conv(values[-1]))
    x = values.pop()
    for skipped in reversed(values):
        x = graph.apply("Add", x, skipped)
    return [x]


def ports(graph: Graph, nodes: int) -> list[int]:
    return [graph.apply("Tanh", graph.input()) for _ in range(nodes)]


def initializers(graph: Graph, nodes: int) -> list[int]:
    x = graph.input()
    while len(graph.nodes) < nodes:
        x = graph.apply("Add", x, graph.weights(*IMAGE))
    return [x]


def weights(graph: Graph, nodes: int) -> list[int]:
    """Two products, with 8 KB of weights for each node of the other forms."""
    x = graph.apply("Gemm", graph.input([1, 1024]), graph.weights(nodes, 1024))
    return [graph.apply("Gemm", graph.apply("Relu", x), graph.weights(1024, nodes))]


Form = Callable[[Graph, int], list[int]]
FORMS: list[Form] = [elementwise, convolutions, residuals, fan_out, long_skips, ports, initializers, weights]


def as_onnx(graph: Graph) -> bytes:
    attributes: dict[str, dict[str, Any]] = {"Concat": {"axis": 1}, "Gemm": {"transB": 1}}
    filters = {inputs[1] for operator, inputs, _ in graph.nodes if operator == "Conv"}
    content = helper.make_graph(
        [helper.make_node(op, list(map(str, xs)), [str(y)], **attributes.get(op, {})) for op, xs, y in graph.nodes],
        "graph",
        [helper.make_tensor_value_info(str(x), TensorProto.FLOAT, shape) for x, shape in graph.inputs.items()],
        [helper.make_tensor_value_info(str(y), TensorProto.FLOAT, None) for y in graph.outputs],
        [
            numpy_helper.from_array(array.transpose(0, 3, 1, 2) if value in filters else array, str(value))
            for value, array in graph.constants.items()
        ],
    )
    return bytes(helper.make_model(content, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString())


def as_tflite(graph: Graph) -> bytes:
    code, kind = schema.BuiltinOperator, schema.BuiltinOptions
    operators = {
        "Add": (code.ADD,),
        "Relu": (code.RELU,),
        "Tanh": (code.TANH,),
        "Gemm": (code.FULLY_CONNECTED,),
        "Conv": (code.CONV_2D, kind.Conv2DOptions, schema.Conv2DOptionsT(strideW=1, strideH=1)),
        "Concat": (code.CONCATENATION, kind.ConcatenationOptions, schema.ConcatenationOptionsT(axis=3)),
    }
    tensors = [schema.TensorT(name=str(value), shape=graph.inputs.get(value)) for value in range(graph.count)]
    buffers = [schema.BufferT()]
    for value, array in graph.constants.items():
        tensors[value].shape, tensors[value].buffer = list(array.shape), len(buffers)
        buffers.append(schema.BufferT(data=array.reshape(-1).view(np.uint8)))
    nodes = [schema.OperatorT(list(operators).index(op), xs, [y], *operators[op][1:]) for op, xs, y in graph.nodes]
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(entry[0], builtinCode=entry[0]) for entry in operators.values()],
        subgraphs=[schema.SubGraphT(tensors, list(graph.inputs), graph.outputs, nodes)],
        buffers=buffers,
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


FORMATS = {"onnx": as_onnx, "tflite": as_tflite}


def write(folder: Path, form: Form, nodes: int, suffix: str) -> Path:
    path = folder / f"{form.__name__}_{nodes}.{suffix}"
    if not path.exists():
        graph = Graph()
        graph.outputs = form(graph, nodes)
        path.write_bytes(FORMATS[suffix](graph))
    return path


def measure(tercel: Path, path: Path) -> tuple[float, float]:
    """Milliseconds and megabytes, in a fresh process."""
    options = ["--device=cpu", "--threads=1", "--runs=1", "--json"]
    report = json.loads(subprocess.check_output([tercel, "bench", path, *options]))
    return report["load_ms"] + report["first_run_ms"], report["peak_resident_bytes"] / 1e6


def growth(before: float, after: float, unit: str) -> str:
    return f"{before:8.1f} to {after:6.1f} {unit} {after / before:5.1f}x"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the forms that have one of these in their names")
    parser.add_argument("--tercel", type=Path, default=Path("build/tercel"), help="the command (default: %(default)s)")
    parser.add_argument("--nodes", type=int, default=2000, help="of the smaller models (default: %(default)s)")
    parser.add_argument("--rounds", type=int, default=5, help="processes for each model (default: %(default)s)")
    parser.add_argument("--folder", type=Path, help="keep the models here, and use those that it has")
    args = parser.parse_args()
    forms = [form for form in FORMS if any(word in form.__name__ for word in args.words or [""])]
    print(cpu_name(), flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        for form, suffix in ((form, suffix) for form in forms for suffix in FORMATS):
            paths = [write(args.folder or Path(scratch), form, n, suffix) for n in (1, args.nodes, GROWTH * args.nodes)]
            rounds = [[measure(args.tercel, path) for path in paths] for _ in range(args.rounds)]
            times, (least, small, large) = np.min(rounds, axis=0).T
            line = growth(times[1], times[2], "ms") + growth(small - least, large - least, "MB")
            print(f"{form.__name__:13}{suffix:7}{line}", flush=True)


if __name__ == "__main__":
    main()
