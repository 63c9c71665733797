"""TFLite models of one operator, and their check against LiteRT."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from unittest import mock

import flatbuffers
import numpy as np
from ai_edge_litert import interpreter as litert
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from numpy.typing import DTypeLike

import tercel
from operands import Array, assert_same


@dataclass
class Quantized:
    """Integers and their grid. As a result, only their type counts."""

    integers: Array
    scale: float | Sequence[float] | Array
    zero: int | Sequence[int] = 0
    axis: int = 0
    is_int4: bool = False

    def describe(self, tensor: Any) -> None:
        scales = np.atleast_1d(np.asarray(self.scale, np.float32))
        zeros = [self.zero] * len(scales) if isinstance(self.zero, int) else list(self.zero)
        tensor.quantization = schema.QuantizationParametersT(
            scale=scales, zeroPoint=zeros, quantizedDimension=self.axis
        )
        if self.is_int4:
            tensor.type = schema.TensorType.INT4


# An integer or a list stands for int32, and None for an input that is left out.
Operand = Array | Quantized | int | list[Any] | None
Result = DTypeLike | Quantized


def type_code(dtype: DTypeLike) -> int:
    return int(getattr(schema.TensorType, np.dtype(dtype).name.upper()))


def options(kind: str, **fields: Any) -> Any:
    """`options("Softmax", beta=2)` is a SoftmaxOptions."""
    table = getattr(schema, f"{kind}OptionsT")()
    assert set(fields) <= set(vars(table))
    vars(table).update(fields)
    return table


def as_array(operand: Array | Quantized | int | list[Any]) -> Array:
    if isinstance(operand, Quantized):
        return operand.integers
    return operand if isinstance(operand, np.ndarray) else np.array(operand, np.int32)


def stored(operand: Array | Quantized | int | list[Any]) -> Array:
    """The bytes of a weight."""
    data = np.frombuffer(as_array(operand).tobytes(), np.uint8)
    if isinstance(operand, Quantized) and operand.is_int4:
        nibbles = np.pad(data & 15, (0, data.size % 2))
        return np.asarray(nibbles[::2] | nibbles[1::2] << 4)
    return data


def set_options(node: Any, table: Any) -> None:
    kind = type(table).__name__.removesuffix("T")
    if hasattr(schema.BuiltinOptions2, kind):
        node.builtinOptions2Type, node.builtinOptions2 = getattr(schema.BuiltinOptions2, kind), table
    else:
        node.builtinOptionsType, node.builtinOptions = getattr(schema.BuiltinOptions, kind), table


def model_of(
    operator: str,
    *operands: Operand,
    using: Any = None,
    result: Result | list[Result] = np.float32,
    outputs: int = 1,
    inputs: int = 1,
) -> Any:
    """The first `inputs` operands are inputs, and the others weights. The outputs' shapes are not declared.

    A custom operator is `using` a dictionary, or bytes. `result` is that of all `outputs`, or a list of each.
    """
    graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
    model = schema.ModelT(version=3, subgraphs=[graph], buffers=[schema.BufferT()], operatorCodes=[])
    append(model, operator, *operands, using=using, result=result, outputs=outputs, inputs=inputs)
    return model


def append(
    model: Any,
    operator: str,
    *operands: Operand,
    using: Any = None,
    result: Result | list[Result] = np.float32,
    outputs: int = 1,
    inputs: int = 0,
) -> None:
    """Adds an operator that reads the model's outputs and then `operands`, and whose results replace them."""
    is_custom = isinstance(using, dict | bytes)
    code = getattr(schema.BuiltinOperator, "CUSTOM" if is_custom else operator)
    graph = model.subgraphs[0]
    version = 2 if operator == "BROADCAST_TO" else 1  # the lowest that LiteRT knows
    model.operatorCodes.append(
        schema.OperatorCodeT(min(code, 127), operator if is_custom else None, version=version, builtinCode=code)
    )

    def add_tensor(kind: Result, shape: tuple[int, ...] = ()) -> int:
        dtype = kind.integers.dtype if isinstance(kind, Quantized) else kind
        graph.tensors.append(schema.TensorT(name=f"t{len(graph.tensors)}", type=type_code(dtype), shape=list(shape)))
        if isinstance(kind, Quantized):
            kind.describe(graph.tensors[-1])
        return len(graph.tensors) - 1

    def add_operand(operand: Array | Quantized | int | list[Any]) -> int:
        value = as_array(operand)
        index = add_tensor(operand if isinstance(operand, Quantized) else value.dtype, value.shape)
        if index < inputs:
            graph.inputs.append(index)
        else:
            graph.tensors[index].buffer = len(model.buffers)
            model.buffers.append(schema.BufferT(data=stored(operand)))
        return index

    indices = graph.outputs + [-1 if operand is None else add_operand(operand) for operand in operands]
    graph.outputs = list(map(add_tensor, result if isinstance(result, list) else [result] * outputs))
    node = schema.OperatorT(len(graph.operators), inputs=indices, outputs=graph.outputs)
    if is_custom:
        node.customOptions = list(using if isinstance(using, bytes) else flexbuffers.Dumps(using))
    elif using:
        set_options(node, using)
    graph.operators.append(node)


def serialize(model: Any, identifier: bytes = b"TFL3") -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=identifier)
    return bytes(builder.Output())


def run(interpreter: Any, values: list[Array]) -> list[Array]:
    """The first of `values` are the inputs."""
    interpreter.allocate_tensors()
    for port, value in zip(interpreter.get_input_details(), values, strict=False):
        interpreter.set_tensor(port["index"], value)
    interpreter.invoke()
    # LiteRT cannot hand out an empty tensor.
    return [
        np.asarray(interpreter.get_tensor(port["index"]))
        if all(port["shape"])
        else np.empty(port["shape"], port["dtype"])
        for port in interpreter.get_output_details()
    ]


# The code of each operator that has been compared with LiteRT, and whether it had quantized operands.
GIVEN_TO_LITERT: set[tuple[int, bool]] = set()


def note_operators(content: bytes) -> None:
    model = schema.Model.GetRootAs(content)
    for graph in map(model.Subgraphs, range(model.SubgraphsLength())):
        for node in map(graph.Operators, range(graph.OperatorsLength())):
            operands = (graph.Tensors(index) for index in map(node.Inputs, range(node.InputsLength())) if index >= 0)
            is_quantized = any(tensor.Quantization() for tensor in operands)
            GIVEN_TO_LITERT.add((model.OperatorCodes(node.OpcodeIndex()).BuiltinCode(), is_quantized))


def open_litert(content: bytes) -> Any:
    note_operators(content)
    plain = litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return litert.Interpreter(model_content=content, experimental_op_resolver_type=plain)


def run_litert(content: bytes, values: list[Array]) -> list[Array]:
    return run(open_litert(content), values)


def run_on(device: str, content: bytes, values: list[Array]) -> list[Array]:
    with mock.patch.dict(os.environ, TERCEL_DEVICE=device):
        return run(tercel.Interpreter(model_content=content), values)


# LiteRT has no quantized form of these, or it is no mere rounding of the float one and has tests of its own.
WITHOUT_TWIN = {
    "BATCH_MATMUL",
    "BITCAST",
    "CAST",
    "CONV_2D",
    "CONV_3D",
    "CONV_3D_TRANSPOSE",
    "DEPTHWISE_CONV_2D",
    "FULLY_CONNECTED",
    "TRANSPOSE_CONV",
}


def check_quantized_twin(content: bytes, values: list[Array]) -> None:
    """With int8 for each float32 of a model of one operator, Tercel is within a step of LiteRT's float result."""
    model = schema.ModelT.InitFromPackedBuf(content)
    graph, code = model.subgraphs[0], model.operatorCodes[0].builtinCode
    is_float = [tensor.type == schema.TensorType.FLOAT32 for tensor in graph.tensors]
    if not any(is_float) or code in {getattr(schema.BuiltinOperator, name) for name in WITHOUT_TWIN}:
        return
    grids: dict[int, Quantized] = {}

    def rounded(index: int, x: Array) -> Array:
        if not is_float[index]:
            return x
        # A power of two keeps the floats exact. What stands for no bound saturates.
        scale = 2.0 ** np.frexp(np.abs(x[np.abs(x) < 1e30]).max(initial=0))[1] / 64
        levels = np.clip(np.round(np.nan_to_num(x.astype(float)) / scale), -128, 127)
        grids[index] = Quantized(np.asarray(levels, np.int8), scale)
        return np.asarray(grids[index].integers * scale, np.float32)

    constants = {
        index: model.buffers[tensor.buffer]
        for index, tensor in enumerate(graph.tensors)
        if is_float[index] and tensor.buffer
    }
    for index, buffer in constants.items():
        buffer.data = stored(rounded(index, np.frombuffer(bytes(buffer.data), np.float32)))
    reals = list(map(rounded, graph.inputs, values))
    exact = run_litert(serialize(model), reals)
    list(map(rounded, graph.outputs, exact))
    for index, quantized in grids.items():
        graph.tensors[index].type = schema.TensorType.INT8
        quantized.describe(graph.tensors[index])
        if index in constants:
            constants[index].data = stored(quantized)
    ours = run_on(
        "cpu", serialize(model), [as_array(grids.get(index, x)) for index, x in zip(graph.inputs, reals, strict=True)]
    )
    for index, actual, expected in zip(graph.outputs, ours, exact, strict=True):
        assert actual.shape == expected.shape
        np.testing.assert_allclose(
            actual.astype(int), as_array(grids.get(index, expected)), rtol=0, atol=is_float[index]
        )
    GIVEN_TO_LITERT.add((code, True))


def check(operator: str, *operands: Operand, **settings: Any) -> None:
    """Tercel agrees with LiteRT's own kernels whether all operands are inputs, only the first is, or none.

    So does the model once it is quantized.
    """
    values = [as_array(operand) for operand in operands if operand is not None]
    contents = {
        count: serialize(model_of(operator, *operands, inputs=count, **settings)) for count in (0, 1, len(values))
    }
    expected = run_litert(contents[len(values)], values)
    fields = vars(settings["using"]) if "using" in settings else ""
    for count, content in contents.items():
        context = f"{operator} {fields} on {[value.shape for value in values]}, {count} of them inputs"
        assert_same(run(tercel.Interpreter(model_content=content), values), expected, context)
    if not any(isinstance(operand, Quantized) for operand in operands):
        check_quantized_twin(contents[1], values)
