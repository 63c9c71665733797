"""Times each family of ONNX operators on a small and a large input, beside ONNX Runtime."""

import argparse
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

import tercel

Array = NDArray[Any]
# The side of a square input.
SIDES = (16, 512)
GENERATOR = np.random.default_rng(0)


@dataclass
class Case:
    """One node. Its `inputs` are fed, and its `constants` follow them."""

    family: str
    operator: str
    inputs: list[Array]
    constants: list[Any] = field(default_factory=list)
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: int = 1

    def feed(self) -> dict[str, Array]:
        return {f"x{i}": x for i, x in enumerate(self.inputs)}

    def model(self) -> bytes:
        weights = [numpy_helper.from_array(np.asarray(x), f"w{i}") for i, x in enumerate(self.constants)]
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.feed().items()
        ]
        results = [onnx.ValueInfoProto(name=f"y{i}") for i in range(self.outputs)]
        names = [*self.feed(), *(weight.name for weight in weights)]
        node = helper.make_node(self.operator, names, [result.name for result in results], **self.attributes)
        graph = helper.make_graph([node], self.family, ports, results, weights)
        model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 20)])
        return bytes(onnx.shape_inference.infer_shapes(model).SerializeToString())


def reals(*shape: int) -> Array:
    return GENERATOR.uniform(-1, 1, shape).astype(np.float32)


def integers(limit: int, *shape: int) -> Array:
    return GENERATOR.integers(limit, size=shape)


def elementwise_cases(n: int) -> Iterator[Case]:
    x, whole = reals(n, n), integers(100, n, n)
    yield Case("arithmetic", "Add", [x, reals(n, n)])
    yield Case("broadcast", "Mul", [x, reals(n, 1)])
    yield Case("activation", "Sigmoid", [x])
    yield Case("logarithm", "Log", [x + 2])
    yield Case("inverse angle", "Atan", [x])
    yield Case("comparison", "Less", [x, reals(n, n)])
    yield Case("choice", "Where", [x > 0, x, reals(n, n)])
    yield Case("logic", "And", [x > 0, reals(n, n) > 0])
    yield Case("int64 arithmetic", "Add", [whole, whole + 1])
    yield Case("int64 comparison", "Equal", [whole, whole.T.copy()])
    yield Case("int32 bits", "BitwiseXor", [whole.astype(np.int32), whole.T.astype(np.int32, order="C")])
    yield Case("float64 arithmetic", "Mul", [x.astype(np.float64), x.astype(np.float64)])
    yield Case("float16 arithmetic", "Add", [x.astype(np.float16), x.astype(np.float16)])
    yield Case("cast to float16", "Cast", [x], attributes={"to": TensorProto.FLOAT16})
    yield Case("cast from float16", "Cast", [x.astype(np.float16)], attributes={"to": TensorProto.FLOAT})
    yield Case("cast to int64", "Cast", [x * 100], attributes={"to": TensorProto.INT64})
    yield Case("cast from int64", "Cast", [whole], attributes={"to": TensorProto.FLOAT})
    yield Case("quantize", "QuantizeLinear", [x], [np.float32(0.01), np.uint8(128)])
    yield Case("dequantize", "DequantizeLinear", [whole.astype(np.uint8)], [np.float32(0.01), np.uint8(128)])


def axis_cases(n: int) -> Iterator[Case]:
    x = reals(n, n)
    yield Case("sum", "ReduceSum", [x], [[1]])
    yield Case("int64 sum", "ReduceSum", [integers(100, n, n)], [[1]])
    yield Case("arg max", "ArgMax", [x], attributes={"axis": 1})
    yield Case("softmax", "Softmax", [x])
    yield Case("layer norm", "LayerNormalization", [x], [reals(n), reals(n)])
    yield Case("running sum", "CumSum", [x], [1])
    yield Case("top k", "TopK", [x], [[5]], outputs=2)
    yield Case("unique", "Unique", [reals(8 * n)])
    yield Case("loss", "SoftmaxCrossEntropyLoss", [x, integers(n, n)])
    yield Case("transform", "DFT", [reals(n // 4, n, 1)])


def moving_cases(n: int) -> Iterator[Case]:
    x = reals(n, n)
    yield Case("transpose", "Transpose", [x])
    yield Case("concat", "Concat", [x, reals(n, n)], attributes={"axis": 1})
    yield Case("pad", "Pad", [x], [[1, 1, 1, 1]])
    yield Case("slice", "Slice", [x], [[1, 1], [-1, -1]])
    yield Case("gather rows", "Gather", [x, integers(n, n)])
    yield Case("gather columns", "Gather", [x, integers(n, n)], attributes={"axis": 1})
    yield Case("gather elements", "GatherElements", [x, integers(n, n, n)], attributes={"axis": 1})
    yield Case("scatter rows", "ScatterND", [x, GENERATOR.permutation(n)[:, None], reals(n, n)])
    yield Case("scatter elements", "ScatterElements", [x, integers(n, n, n), x], attributes={"reduction": "add"})
    yield Case("non-zero", "NonZero", [x > 0])
    yield Case("triangle", "Trilu", [x])
    boxes = np.concatenate([corners := reals(1, 4 * n, 2), corners + np.float32(0.2)], 2)
    yield Case("suppression", "NonMaxSuppression", [boxes, reals(1, 4, 4 * n)], [[n // 4], [np.float32(0.5)]])


def image_cases(n: int) -> Iterator[Case]:
    side, channels = max(n // 8, 8), max(n // 16, 4)
    image, volume = reals(1, channels, side, side), reals(1, channels, 8, side // 2, side // 2)
    yield Case("product", "MatMul", [reals(n // 4, n)], [reals(n, n)])
    yield Case("float64 product", "MatMul", [reals(n // 4, n).astype(np.float64)], [reals(n, n).astype(np.float64)])
    yield Case("einsum", "Einsum", [reals(4, n // 4, n), reals(4, n // 4, n)], attributes={"equation": "bik,bjk->bij"})
    yield Case("convolution", "Conv", [image], [reals(channels, channels, 3, 3)])
    yield Case("3-D convolution", "Conv", [volume], [reals(channels, channels, 3, 3, 3)])
    yield Case("transposed", "ConvTranspose", [image], [reals(channels, channels, 2, 2)], {"strides": [2, 2]})
    yield Case("pool", "MaxPool", [image], attributes={"kernel_shape": [3, 3], "strides": [2, 2]})
    yield Case("3-D pool", "AveragePool", [volume], attributes={"kernel_shape": [2, 2, 2], "strides": [2, 2, 2]})
    yield Case("resize", "Resize", [image], [reals(0), np.array([1, 1, 2, 2], np.float32)], {"mode": "linear"})
    yield Case("grid sample", "GridSample", [image, reals(1, side, side, 2)])
    regions = np.sort(np.abs(reals(side, 2, 2)) * side, 1).reshape(-1, 4)
    bins = {"output_height": 7, "output_width": 7, "sampling_ratio": 2}
    yield Case("regions", "RoiAlign", [image, regions, integers(1, side)], attributes=bins)
    weights = [reals(1, 4 * side, side), reals(1, 4 * side, side)]
    yield Case("recurrent", "LSTM", [reals(side, 1, side)], weights, {"hidden_size": side})


def seconds_of(calls: list[Callable[[], Any]], budget: float) -> list[float]:
    """The calls take turns. Each one's figure is the mean of its best turn."""
    turns = 5
    best = [float("inf")] * len(calls)
    for _ in range(turns):
        for index, call in enumerate(calls):
            call()
            count, start = 0, time.perf_counter()
            while (spent := time.perf_counter() - start) < budget / turns or count == 0:
                call()
                count += 1
            best[index] = min(best[index], spent / count)
    return best


def race(case: Case, threads: int, budget: float) -> list[float]:
    model, feed = case.model(), case.feed()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    ours = tercel.InferenceSession(model, tercel.SessionOptions(intra_op_num_threads=threads))
    theirs = onnxruntime.InferenceSession(model, options)
    for actual, expected in zip(ours.run(None, feed), theirs.run(None, feed), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-3 * float(np.abs(expected).max()), err_msg=case.family)
    return seconds_of([lambda: ours.run(None, feed), lambda: theirs.run(None, feed)], budget)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help="beginnings of the families' names; all by default")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=0.1, help="for each runtime on each input")
    arguments = parser.parse_args()
    print(f"{'microseconds':20}" + f"{'Tercel':>12}{'ORT':>9}{'lead':>7}" * len(SIDES))
    for cases in (elementwise_cases, axis_cases, moving_cases, image_cases):
        for sizes in zip(*map(cases, SIDES), strict=True):
            if sizes[0].family.startswith(tuple(arguments.families) or ""):
                times = [race(case, arguments.threads, arguments.seconds) for case in sizes]
                cells = (f"{ours * 1e6:12.1f}{theirs * 1e6:9.1f}{theirs / ours:6.2f}x" for ours, theirs in times)
                print(f"{sizes[0].family:20}" + "".join(cells), flush=True)


if __name__ == "__main__":
    main()
