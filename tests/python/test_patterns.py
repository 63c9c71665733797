"""Norms, attention and rotary embeddings, spelt out as exporters write them, become one step each."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import onnx
import pytest
from onnx import numpy_helper

import tflite_models as tflite
from conftest import WriteModel, tercel_command
from onnx_models import run_onnx_runtime, run_tercel
from operands import assert_same, floats, mask, noise


def report_of(path: Path) -> dict[str, Any]:
    return dict(json.loads(tercel_command("bench", path, "--json", "--runs", 1, "--threads", 1)))


def steps_of(path: Path, **weights: tuple[int, ...]) -> Counter[str]:
    """How often each primitive runs, once the model has its weights and agrees with ONNX Runtime."""
    model = onnx.load(path)
    for seed, (name, shape) in enumerate(weights.items()):
        model.graph.initializer.append(numpy_helper.from_array(noise(*shape, low=-0.4, high=0.4, seed=seed), name))
    onnx.save(model, path)
    inputs = {}
    for seed, port in enumerate(model.graph.input):
        tensor = port.type.tensor_type
        draw = mask if tensor.elem_type == onnx.TensorProto.BOOL else noise
        inputs[port.name] = draw(*(size.dim_value for size in tensor.shape.dim), seed=seed)
    assert_same(run_tercel(model, inputs), run_onnx_runtime(model, inputs), onnx.printer.to_text(model.graph))
    names = ("attention", "normalize", "softmax", "reduce", "copy", "dot", "map")
    kernels = [step["kernel"] for step in report_of(path)["steps"]]
    return Counter(name for kernel in kernels for name in names for _ in range(kernel.count(name)))


NUMBERS = "float eps = {1e-5}, float one = {1}, float two = {2}, float half = {0.5}, float zero = {0}"
VARIANCE = """
    mean = ReduceMean<axes = [-1]>(x)
    centred = Sub(x, mean)
    square = Pow(centred, two)
    variance = ReduceMean<axes = [-1]>(square)
    padded = Add(variance, eps)
    deviation = Sqrt(padded)
"""
NORMS = {
    "operator": "y = LayerNormalization(x, scale, shift)",
    "pytorch": VARIANCE + "a = Div(centred, deviation) b = Mul(a, scale) y = Add(b, shift)",
    "plain": VARIANCE + "y = Div(centred, deviation)",
    "keras": VARIANCE
    + """inverse = Reciprocal(deviation) factor = Mul(inverse, scale) a = Mul(x, factor) b = Mul(mean, factor)
         offset = Sub(shift, b) y = Add(a, offset)""",
    "tensorflow": VARIANCE
    + "inverse = Reciprocal(deviation) c = Sub(x, mean) a = Mul(c, inverse) b = Mul(a, scale) y = Add(b, shift)",
    "flax": """mean = ReduceMean<axes = [-1]>(x) a = Mul(x, x) b = ReduceMean<axes = [-1]>(a) c = Mul(mean, mean)
               d = Sub(b, c) e = Max(zero, d) f = Add(e, eps) g = Sqrt(f) h = Reciprocal(g) factor = Mul(h, scale)
               centred = Sub(x, mean) i = Mul(centred, factor) y = Add(i, shift)""",
    "llama": """square = Pow(x, two) a = ReduceMean<axes = [-1]>(square) b = Add(a, eps) c = Sqrt(b) d = Div(one, c)
                e = Mul(x, d) y = Mul(scale, e)""",
}


@pytest.mark.parametrize("form", NORMS)
@pytest.mark.parametrize("shape", ["1,1,24", "2,5,24"])
def test_a_norm_is_one_step(write_model: WriteModel, form: str, shape: str) -> None:
    path = write_model(f"(float[{shape}] x) => (float[{shape}] y) <{NUMBERS}> {{ {NORMS[form]} }}")
    assert steps_of(path, scale=(24,), shift=(24,)) == {"normalize": 1}


def test_a_tflite_norm_is_one_step(tmp_path: Path) -> None:
    x = noise(2, 5, 24)
    model = tflite.model_of("MEAN", x, [-1], using=tflite.options("Reducer", keepDims=True))
    graph = model.subgraphs[0]

    def add(operator: str, tensors: list[int], *weights: tflite.Operand, using: Any = None) -> int:
        graph.outputs = tensors
        tflite.append(model, operator, *weights, using=using)
        return int(graph.outputs[0])

    source, mean = graph.inputs[0], graph.outputs[0]
    variance = add("MEAN", [add("SQUARED_DIFFERENCE", [source, mean])], [-1], using=graph.operators[0].builtinOptions)
    factor = add("MUL", [add("RSQRT", [add("ADD", [variance], floats(1e-3))])], noise(24))
    offset = add("SUB", [add("MUL", [mean, factor])], noise(24, seed=1))
    graph.operators[-1].inputs.reverse()
    add("ADD", [add("MUL", [source, factor]), offset])
    path = tmp_path / "norm.tflite"
    path.write_bytes(content := tflite.serialize(model))
    assert_same(tflite.run_on("cpu", content, [x]), tflite.run_litert(content, [x]), "layer norm")
    assert [step["kernel"] for step in report_of(path)["steps"]] == ["normalize"]


def test_a_scale_for_each_line_stays_outside(write_model: WriteModel) -> None:
    path = write_model(f"(float[6,6] x) => (float[6,6] y) <{NUMBERS}> {{ {NORMS['pytorch']} }}")
    assert steps_of(path, scale=(6, 1), shift=(6,)) == {"normalize": 1, "map": 1}


def test_only_axes_that_are_last_in_memory_are_fused(write_model: WriteModel) -> None:
    def between_convolutions(norm: str) -> Counter[str]:
        body = f"x = Conv(image, first) {norm} z = Conv(y, second)"
        path = write_model(f"(float[1,3,9,9] image) => (float[1,1,9,9] z) <{NUMBERS}> {{ {body} }}")
        return steps_of(path, first=(8, 3, 1, 1), second=(1, 8, 1, 1), scale=(8,), shift=(8,))

    assert not {"normalize", "copy"} & set(between_convolutions("y = InstanceNormalization(x, scale, shift)"))
    assert between_convolutions(NORMS["plain"].replace("[-1]", "[1]")) == {"dot": 2, "normalize": 1}


PRODUCT = "raw = MatMul(q, kt) "
SOFTMAX = " p = Softmax<axis = -1>(s)"
SCORES = {
    "bert": PRODUCT + "a = Div(raw, two) s = Add(a, bias)" + SOFTMAX,
    "sdpa": """a = Mul(q, half) b = Mul(kt, half) c = MatMul(a, b) s = Add(c, bias) d = Softmax<axis = -1>(s)
               e = IsNaN(d) p = Where(e, zero, d)""",
    "unmasked": "s = MatMul(q, kt)" + SOFTMAX,
    "masked_fill": PRODUCT + "s = Where(flags, lowest, raw)" + SOFTMAX,
    "gpt2": PRODUCT + "a = Mul(raw, half) b = Where(flags, a, lowest) s = Add(b, bias)" + SOFTMAX,
}


def attention_layer(write_model: WriteModel, scores: str, batch: int, length: int = 7, outputs: str = "") -> Path:
    return write_model(f"""
        (float[{batch},{length},24] x, float[{batch},1,1,{length}] bias, bool[{batch},1,1,{length}] flags)
        => (float[{batch},{length},24] y {outputs})
        <{NUMBERS}, float lowest = {{-3e38}}, int64[4] split = {{0, 0, 3, 8}}, int64[3] joined = {{0, 0, 24}}> {{
            q0 = MatMul(x, wq) q1 = Add(q0, shift) q2 = Reshape(q1, split) q = Transpose<perm = [0, 2, 1, 3]>(q2)
            k0 = MatMul(x, wk) k1 = Reshape(k0, split) kt = Transpose<perm = [0, 2, 3, 1]>(k1)
            v0 = MatMul(x, wv) v1 = Reshape(v0, split) v = Transpose<perm = [0, 2, 1, 3]>(v1)
            {scores}
            o0 = MatMul(p, v) o1 = Transpose<perm = [0, 2, 1, 3]>(o0) o2 = Reshape(o1, joined)
            o3 = MatMul(o2, wo) o4 = Add(o3, shift) o5 = Add(x, o4) y = LayerNormalization(o5, shift, shift)
        }}""")


LAYER = {"wq": (24, 24), "wk": (24, 24), "wv": (24, 24), "wo": (24, 24), "shift": (24,)}


@pytest.mark.parametrize("form", SCORES)
@pytest.mark.parametrize("batch", [1, 2])
def test_a_layer_is_products_attention_and_a_norm(write_model: WriteModel, form: str, batch: int) -> None:
    steps = steps_of(attention_layer(write_model, SCORES[form], batch), **LAYER)
    assert steps.pop("map", 0) == ("flags" in SCORES[form])  # which makes a bias of them
    assert set(steps) == {"dot", "attention", "normalize"}


@pytest.mark.parametrize(
    ("scores", "outputs"),
    [
        (SCORES["bert"], ", float[1,3,7,7] p"),
        (PRODUCT + "s = Where(flags, two, raw)" + SOFTMAX, ""),
        (PRODUCT + "p = Softmax<axis = 2>(raw)", ""),
    ],
)
def test_other_formulas_keep_their_softmax(write_model: WriteModel, scores: str, outputs: str) -> None:
    assert steps_of(attention_layer(write_model, scores, 1, outputs=outputs), **LAYER)["softmax"] == 1


def test_the_scores_are_never_held(write_model: WriteModel) -> None:
    length = 600
    path = attention_layer(write_model, SCORES["sdpa"], 1, length)
    steps_of(path, **LAYER)
    assert report_of(path)["arena_bytes"] < 4 * length * length / 2


@pytest.mark.parametrize("batch", [1, 2])
def test_batch_and_heads_may_share_an_axis(write_model: WriteModel, batch: int) -> None:
    heads = "\n".join(
        f"{x}0 = Reshape({x}, split) {x}1 = Transpose<perm = [0, 2, 1, 3]>({x}0) {x}2 = Reshape({x}1, flat)"
        for x in "qkv"
    )
    shape = f"float[{batch},7,24]"
    path = write_model(f"""
        ({shape} q, {shape} k, {shape} v) => (float[{batch},7,3,8] y)
        <int64[4] split = {{0, 0, 3, 8}}, int64[3] flat = {{-1, 7, 8}}, int64[4] apart = {{-1, 3, 7, 8}}> {{
            {heads} kt = Transpose<perm = [0, 2, 1]>(k2) s = MatMul(q2, kt) {SOFTMAX}
            a = MatMul(p, v2) b = Reshape(a, apart) y = Transpose<perm = [0, 2, 1, 3]>(b)
        }}""")
    assert steps_of(path) == {"attention": 1}


@pytest.mark.parametrize("groups", [1, 2, 3])
def test_repeated_keys_and_values_are_not_copied(write_model: WriteModel, groups: int) -> None:
    repeats = "\n".join(
        f"{x}0 = Unsqueeze({x}, axis) {x}1 = Expand({x}0, wide) {x}2 = Reshape({x}1, all)" for x in "kv"
    )
    path = write_model(f"""
        (float[2,6,1,8] q, float[2,{groups},9,8] k, float[2,{groups},9,8] v) => (float[2,6,1,8] y)
        <{NUMBERS}, int64[1] axis = {{2}},
         int64[5] wide = {{1, 1, {6 // groups}, 1, 1}}, int64[4] all = {{2, 6, 9, 8}}> {{
            {repeats} kt = Transpose<perm = [0, 1, 3, 2]>(k2) a = Mul(kt, half) s = MatMul(q, a) {SOFTMAX}
            y = MatMul(p, v2)
        }}""")
    assert steps_of(path) == {"attention": 1}


def test_a_dynamically_quantized_product_is_scaled_as_it_is_summed(write_model: WriteModel) -> None:
    weights = ", ".join(str(value) for value in range(0, 240, 5))
    path = write_model(f"""
        (float[2,5,8] x) => (float[2,5,6] y) <uint8[8,6] weights = {{{weights}}}> {{
            q, step, zero = DynamicQuantizeLinear(x) sums = MatMulInteger(q, weights, zero) real = Cast<to = 1>(sums)
            scales = Mul(step, scale) scaled = Mul(real, scales) y = Add(shift, scaled)
        }}""")
    steps_of(path, scale=(6,), shift=(6,))
    assert "dot" in report_of(path)["steps"][-1]["kernel"]


TURNS = {
    "halves": "a = Slice(x, at0, at4, last) b = Slice(x, at4, at8, last) c = Neg(b) turned = Concat<axis = -1>(c, a)",
    "interleaved": """a = Slice(x, at0, at8, last, at2) b = Slice(x, at1, at8, last, at2) c = Neg(b)
                      d = Unsqueeze(c, last) e = Unsqueeze(a, last) f = Concat<axis = -1>(d, e) shape = Shape(x)
                      turned = Reshape(f, shape)""",
}


@pytest.mark.parametrize("form", TURNS)
def test_a_rotary_embedding_is_one_step(write_model: WriteModel, form: str) -> None:
    places = ", ".join(f"int64[1] at{i} = {{{i}}}" for i in (0, 1, 2, 4, 8))
    path = write_model(f"""
        (float[2,5,3,8] heads, float[2,1,5,8] cos, float[2,1,5,8] sin) => (float[2,5,3,8] y)
        <{places}, int64[1] last = {{-1}}> {{
            x = Transpose<perm = [0, 2, 1, 3]>(heads) {TURNS[form]}
            g = Mul(x, cos) h = Mul(turned, sin) sum = Add(g, h) y = Transpose<perm = [0, 2, 1, 3]>(sum)
        }}""")
    assert steps_of(path) == {"map": 1}
