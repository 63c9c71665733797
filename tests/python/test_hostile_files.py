"""Small files that once took much memory or read out of bounds. Fuzzing or reading the code found each."""

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tercel
from circle_models import as_circle
from conftest import tercel_command
from operands import noise
from test_circle import circle_model
from tflite_models import Quantized, model_of, run, serialize

LIMITS = {"memory": 5e7}


def constant(name, *numbers):
    return f"{name} = Constant<value=int64[{len(numbers)}]{{{', '.join(map(str, numbers))}}}>()"


@pytest.mark.parametrize(
    "body",
    [
        f"{constant('s', 1, 1 << 32, 3, 3)}  e = Expand(x, s)  y = MaxPool<kernel_shape=[2, 2]>(e)",
        f"{constant('s', 1, 1 << 28)}  a = Expand(x, s)  b = Transpose<perm=[0, 1, 3, 2]>(a)  y = MatMul(a, b)",
        "y = ConvTranspose<strides=[3000, 3000], output_padding=[2999, 2999]>(x, x)",
        f'{constant("s", 1, 1, 1, 1 << 24)}  y = Resize(x, "", "", s)',
        f"{constant('a', 0)}  {constant('b', 1 << 26)}  {constant('c', 1)}  r = Range(a, b, c)  y = Cast<to=1>(r)",
        f"{constant('s', 1 << 26)}  n = ConstantOfShape<value=int64[1]{{0}}>(s)  q = SplitToSequence(x, n)  y = Neg(x)",
        f"{constant('s', 1, 1 << 40, 1, 2)}  e = Expand(x, s)  t = Transpose<perm=[0, 1, 3, 2]>(e)"
        "  p = MatMul(t, e)  w = Softmax(p)  y = MatMul(w, t)",
    ],
    ids=["channels", "depth", "phases", "resampling", "range", "list", "heads"],
)
def test_tables_count_against_the_memory_limit(write_model, body):
    model = tercel.Model(write_model(f"(float[1,1,1,1] x) => (float[] y) {{ {body} }}"), limits=LIMITS)
    with pytest.raises(tercel.Error, match="above the limit memory="):
        tercel.InferenceSession(model).run(None, {"x": noise(1, 1, 1, 1)})


def test_operators_that_share_one_long_name():
    builder = flatbuffers.Builder()

    def repeated(table, count):
        builder.StartVector(4, count, 4)
        for _ in range(count):
            builder.PrependUOffsetTRelative(table)
        return builder.EndVector()

    tensors = repeated(schema.TensorT(name="n" * 100_000).Pack(builder), 2)
    operators = repeated(schema.OperatorT(inputs=[0], outputs=[1]).Pack(builder), 20_000)
    codes = repeated(schema.OperatorCodeT(builtinCode=schema.BuiltinOperator.NEG).Pack(builder), 1)
    schema.SubGraphStart(builder)
    schema.SubGraphAddTensors(builder, tensors)
    schema.SubGraphAddOperators(builder, operators)
    graphs = repeated(schema.SubGraphEnd(builder), 1)
    schema.ModelStart(builder)
    schema.ModelAddVersion(builder, 3)
    schema.ModelAddOperatorCodes(builder, codes)
    schema.ModelAddSubgraphs(builder, graphs)
    builder.Finish(schema.ModelEnd(builder), b"TFL3")
    with pytest.raises(tercel.Error, match="above the limit memory="):
        tercel.Model.from_bytes(bytes(builder.Output()), limits=LIMITS)


def test_soft_suppression_of_too_many_boxes():
    settings = map(np.float32, [0.5, -10, 0.5])
    operands = noise(1000, 4), noise(1000), np.array(1000, np.int32), *map(np.array, settings)
    content = serialize(model_of("NON_MAX_SUPPRESSION_V5", *operands, result=[np.int32, np.float32, np.int32]))
    with pytest.raises(tercel.UnsupportedError, match="comparisons of boxes are above the limit step="):
        tercel.InferenceSession(tercel.Model.from_bytes(content, limits={"step": 1e5})).run(None, {"t0": operands[0]})


def test_a_quantized_operator_that_also_updates_variables():
    x, weights, table, cache = (
        Quantized(np.ones((1, 1, 8), np.int8), 0.5),
        np.eye(8, dtype="f"),
        noise(1, 1, 4),
        noise(1, 6, 2, 4),
    )
    model = circle_model("ATTENTION", x, *[weights] * 4, table, table, noise(1, 1, 1, 1), cache, cache, np.int64([0]))
    for tensor in model.subgraphs[0].tensors[8:10]:
        tensor.isVariable, tensor.buffer = True, 0
    # With one key, attention gives that key's value.
    np.testing.assert_allclose(run(tercel.Interpreter(model_content=as_circle(model)), [x.integers])[0], 0.5, rtol=1e-6)


def test_an_output_whose_scales_do_not_fit_its_real_shape(tmp_path):
    x = np.zeros(6, np.int8)
    model = model_of("CAST", x, result=Quantized(x, [1, 2], axis=2))
    model.subgraphs[0].tensors[1].shape = [1, 1, 2]
    (tmp_path / "model.tflite").write_bytes(serialize(model))
    assert "scales do not fit axis 2 of [6]" in tercel_command("compare", tmp_path / "model.tflite", status=4)
