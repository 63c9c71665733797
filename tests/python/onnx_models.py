"""ONNX models of one node, and their check against ONNX Runtime."""

from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import tercel
from operands import Array, assert_same

# A list stands for int64, and None for an input that is left out.
Operand = Array | list[int] | None


def declare(name: str, like: Array) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(like.dtype), like.shape)


def model_of(
    nodes: list[onnx.NodeProto], inputs: dict[str, Array], weights: dict[str, Array], opset: int = 19
) -> onnx.ModelProto:
    """The results of the last node are the outputs, declared as float32 of any shape."""
    graph = helper.make_graph(
        nodes,
        "graph",
        [declare(name, value) for name, value in inputs.items()],
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in nodes[-1].output],
        [numpy_helper.from_array(value, name) for name, value in weights.items()],
    )
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)])


def run_onnx_runtime(model: onnx.ModelProto, inputs: dict[str, Array]) -> list[Array]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return list(onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs))


def run_tercel(model: onnx.ModelProto, inputs: dict[str, Array]) -> list[Array]:
    return tercel.InferenceSession(model.SerializeToString()).run(None, inputs)


def check(operator: str, *operands: Operand, opset: int = 19, outputs: int = 1, **attributes: Any) -> None:
    """Tercel agrees with ONNX Runtime whether all operands are inputs, only the first is, or none."""
    names = ["" if operand is None else f"x{i}" for i, operand in enumerate(operands)]
    values = {
        name: np.array(operand, np.int64) if isinstance(operand, list) else operand
        for name, operand in zip(names, operands, strict=True)
        if operand is not None
    }
    node = helper.make_node(operator, names, [f"y{i}" for i in range(outputs)], **attributes)
    untyped = model_of([node], values, {}, opset)
    for output in untyped.graph.output:
        output.ClearField("type")
    expected = run_onnx_runtime(untyped, values)

    for count in {0, 1, len(values)}:
        inputs, weights = dict(list(values.items())[:count]), dict(list(values.items())[count:])
        model = model_of([node], inputs, weights, opset)
        for output, result in zip(model.graph.output, expected, strict=True):
            output.CopyFrom(declare(output.name, result))
        shapes = [value.shape for value in values.values()]
        context = f"{operator}-{opset} {attributes} on {shapes}, {count} of them inputs"
        assert_same(run_tercel(model, inputs), expected, context)
