"""TFLite models of one operator, and their check against LiteRT."""

from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import interpreter as litert
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import DTypeLike

import tercel
from operands import Array, assert_same

# An integer or a list stands for int32, and None for an input that is left out.
Operand = Array | int | list[Any] | None


def type_code(dtype: DTypeLike) -> int:
    return int(getattr(schema.TensorType, np.dtype(dtype).name.upper()))


def options(kind: str, **fields: Any) -> Any:
    """`options("Softmax", beta=2)` is a SoftmaxOptions."""
    table = getattr(schema, f"{kind}OptionsT")()
    assert set(fields) <= set(vars(table))
    vars(table).update(fields)
    return table


def as_array(operand: Array | int | list[Any]) -> Array:
    return operand if isinstance(operand, np.ndarray) else np.array(operand, np.int32)


def model_of(
    operator: str,
    *operands: Operand,
    using: Any = None,
    result: DTypeLike = np.float32,
    outputs: int = 1,
    inputs: int = 1,
) -> Any:
    """The first `inputs` operands are inputs, and the others weights. The outputs' shapes are not declared."""
    code = getattr(schema.BuiltinOperator, operator)
    graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[])
    model = schema.ModelT(version=3, subgraphs=[graph], buffers=[schema.BufferT()])
    version = 2 if operator == "BROADCAST_TO" else 1  # the lowest that LiteRT knows
    model.operatorCodes = [schema.OperatorCodeT(min(code, 127), version=version, builtinCode=code)]

    def add_tensor(dtype: DTypeLike, shape: tuple[int, ...] = ()) -> int:
        graph.tensors.append(schema.TensorT(name=f"t{len(graph.tensors)}", type=type_code(dtype), shape=list(shape)))
        return len(graph.tensors) - 1

    def add_operand(value: Array) -> int:
        index = add_tensor(value.dtype, value.shape)
        if index < inputs:
            graph.inputs.append(index)
        else:
            graph.tensors[index].buffer = len(model.buffers)
            model.buffers.append(schema.BufferT(data=np.frombuffer(value.tobytes(), np.uint8)))
        return index

    indices = [-1 if operand is None else add_operand(as_array(operand)) for operand in operands]
    graph.outputs = [add_tensor(result) for _ in range(outputs)]
    options_type = getattr(schema.BuiltinOptions, type(using).__name__.removesuffix("T")) if using else 0
    graph.operators = [
        schema.OperatorT(inputs=indices, outputs=graph.outputs, builtinOptionsType=options_type, builtinOptions=using)
    ]
    return model


def serialize(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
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


def check(operator: str, *operands: Operand, **settings: Any) -> None:
    """Tercel agrees with LiteRT's own kernels whether all operands are inputs, only the first is, or none."""
    values = [as_array(operand) for operand in operands if operand is not None]
    contents = {
        count: serialize(model_of(operator, *operands, inputs=count, **settings)) for count in (0, 1, len(values))
    }
    plain = litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    expected = run(litert.Interpreter(model_content=contents[len(values)], experimental_op_resolver_type=plain), values)
    fields = vars(settings["using"]) if "using" in settings else ""
    for count, content in contents.items():
        context = f"{operator} {fields} on {[value.shape for value in values]}, {count} of them inputs"
        assert_same(run(tercel.Interpreter(model_content=content), values), expected, context)
