"""How TFLite files are read, and what is said about bad ones."""

from typing import Any

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tercel
from operands import noise
from tflite_models import Quantized, model_of, options, run, run_litert, serialize

X, W = noise(2, 3), noise(3)


def load(model: Any) -> tercel.Interpreter:
    return tercel.Interpreter(model_content=serialize(model))


def addition(part: str = "model", **fields: Any) -> Any:
    """X + W, with `fields` of one of its tables replaced."""
    model = model_of("ADD", X, W, using=options("Add"))
    graph = model.subgraphs[0]
    tables = {
        "model": model,
        "code": model.operatorCodes[0],
        "buffer": model.buffers[1],
        "graph": graph,
        "operator": graph.operators[0],
        "weights": graph.tensors[1],
    }
    vars(tables[part]).update(fields)
    return model


def test_every_truncation_is_named() -> None:
    content = serialize(addition())
    # The last bytes are the terminator and the padding of a name.
    for length in range(1, len(content.rstrip(b"\0"))):
        with pytest.raises(tercel.InvalidModelError, match="truncated"):
            tercel.Interpreter(model_content=content[:length])


def test_all_that_is_unsupported_is_listed_at_once() -> None:
    model = addition()
    graph = model.subgraphs[0]
    codes = schema.BuiltinOperator
    for code in codes.SKIP_GRAM, codes.CUSTOM, codes.HASHTABLE, 999:
        outputs = [len(graph.tensors)]
        graph.tensors.append(schema.TensorT(name=f"after{code}"))
        graph.operators.append(schema.OperatorT(opcodeIndex=len(model.operatorCodes), inputs=[0], outputs=outputs))
        model.operatorCodes.append(schema.OperatorCodeT(builtinCode=code, customCode="Mine"))
    with pytest.raises(tercel.UnsupportedError) as caught:
        load(model)
    for place in (
        '"after30" (SKIP_GRAM)',
        '"after32" (custom Mine)',
        '"after136" (HASHTABLE)',
        '"after999" (number 999)',
    ):
        assert f"node {place}: the operator is not supported" in str(caught.value)


BYTES = X.astype(np.int8)
MULTI_AXIS = schema.QuantizationParametersT(detailsType=3, details=schema.MultiAxisQuantizationT())


def dequantization(*grid: Any, **fields: Any) -> Any:
    return model_of("DEQUANTIZE", Quantized(BYTES, *grid, **fields))


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (addition("weights", type=schema.TensorType.INT32, quantization=MULTI_AXIS), "multi-axis"),
        (addition("weights", isVariable=True), "variable tensor with data"),
        (addition("weights", type=schema.TensorType.COMPLEX64), "constant of complex64"),
        (addition("weights", type=schema.TensorType.STRING), "element type string"),
        (addition("operator", builtinOptions=options("Add", fusedActivationFunction=5)), "activation 5"),
        (addition(version=4), "schema version 4"),
        (model_of("FULLY_CONNECTED", X, X, using=options("FullyConnected", weightsFormat=1)), "weights_format"),
        (model_of("RELU", X, using=options("LeakyRelu", alpha=0.5)), "option in slot 0"),
        (dequantization(1, is_int4=True), "only constants may be int4"),
        (model_of("FULLY_CONNECTED", X, Quantized(X.astype(np.uint8), 1)), "uint8 weights"),
    ],
)
def test_refused_at_load(model: Any, cause: str) -> None:
    with pytest.raises(tercel.UnsupportedError, match=cause):
        load(model)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (addition(subgraphs=[]), "no subgraph"),
        (addition("graph", outputs=[-1]), "tensor -1 is not among the 3"),
        (addition("operator", inputs=[0, 3]), "tensor 3 is not among the 3"),
        (addition("operator", inputs=[0, -1]), "required input 1 is missing"),
        (addition("operator", inputs=[0, 2]), "depends on itself"),
        (addition("operator", opcodeIndex=1), "operator code 1 is not among the 1"),
        (addition("weights", buffer=2), "buffer 2 is not among the 2"),
        (addition("weights", buffer=0), '"t1" is never set'),
        (addition("weights", shape=[4]), "needs 16 bytes, but has 12"),
        (addition("buffer", offset=64, size=2**64 - 8), "weights lie beyond its end"),
        (model_of("ADD", X, W, using=options("Softmax", beta=1)), "expected options of type 11"),
        (model_of("MAX_POOL_2D", X, using=options("Pool2D")), "stride_h 0"),
        (dequantization(0), 'tensor "t0": the scale 0 is not positive and finite'),
        (dequantization(-1), "the scale -1 is not"),
        (dequantization(np.inf), "the scale inf is not"),
        (dequantization([1, np.nan]), "the scale nan is not"),
        (dequantization([1, 2], axis=1), "2 scales do not fit axis 1"),
        (dequantization([1, 2], axis=2), "axis 2 is out of range"),
        (dequantization([1, 2], [0, 0, 0]), "3 zero points do not fit 2 scales"),
        (dequantization(1, 128), "the zero point 128 is not in -128..127"),
        (model_of("DEQUANTIZE", BYTES), "has no scale"),
        (model_of("FULLY_CONNECTED", Quantized(BYTES, 1), BYTES, result=Quantized(BYTES, 1)), "has no scale"),
        (addition("weights", type=schema.TensorType.INT4), "needs 2 bytes, but has 12"),
    ],
)
def test_invalid_at_load(model: Any, cause: str) -> None:
    with pytest.raises(tercel.InvalidModelError, match=cause):
        load(model)


def test_old_files_have_only_the_short_operator_code() -> None:
    model = addition("code", deprecatedBuiltinCode=schema.BuiltinOperator.MUL)
    model.subgraphs[0].operators[0].builtinOptions = None
    np.testing.assert_array_equal(run(load(model), [X])[0], X * W)


def test_bfloat16_weights() -> None:
    model = model_of("CAST", (W.view(np.uint32) >> 16).astype(np.uint16), inputs=0)
    model.subgraphs[0].tensors[0].type = schema.TensorType.BFLOAT16
    np.testing.assert_array_equal(run(load(model), []), run_litert(serialize(model), []))


def test_weights_after_the_flatbuffer() -> None:
    content = serialize(addition("buffer", data=None, offset=1001, size=W.nbytes)).ljust(1001) + W.tobytes()
    np.testing.assert_array_equal(run(tercel.Interpreter(model_content=content), [X])[0], X + W)
