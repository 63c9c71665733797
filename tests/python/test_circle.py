"""Circle files: TFLite's operators in them, and their own against ONE's runtime or their definition."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tercel
from circle_models import Fields, as_circle, circle_model, ggml_weights
from conftest import ROOT
from operands import assert_same, grid, noise, scalar
from tflite_graphs import graphs
from tflite_models import Quantized, append, model_of, options, run, run_litert, run_on, serialize

MODELS = ROOT.parent / "shared" / "models"
GGML = {"Q4_0": -2, "Q4_1": -3, "Q8_0": -4, "Q8_1": -5}
needs_models = pytest.mark.skipif(not MODELS.is_dir(), reason=f"the published models are not in {MODELS}")


def expect(model, values, expected):
    content = as_circle(model)
    for device in "cpu", "reference":
        assert_same(run_on(device, content, values), [expected.astype(np.float32)], device)


@pytest.fixture
def run_onert(tmp_path):
    infer = pytest.importorskip("onert.infer")

    def run(content, values, shape=None):
        """ONE needs the output's shape in the file."""
        if shape:
            content.subgraphs[0].tensors[-1].shape = list(shape)
        (tmp_path / "model.circle").write_bytes(as_circle(content) if shape else content)
        return infer.session(str(tmp_path / "model.circle")).infer(values)[0]

    return run


def inputs_for(content):
    ports = tercel.Model.from_bytes(content).inputs
    return [
        noise(*port.default_shape, low=0, high=1 if port.dtype.kind == "f" else 100, dtype=port.dtype) for port in ports
    ]


@needs_models
def test_the_published_sample(run_onert):
    content = (MODELS / "sample_conv_pool_f32.circle").read_bytes()
    values = inputs_for(content)
    assert tercel.Model.from_bytes(content).format == "circle"
    assert_same(run_on("cpu", content, values), [run_onert(content, values)], "")


@needs_models
@pytest.mark.parametrize("path", sorted(MODELS.glob("*.tflite")), ids=lambda path: path.stem)
def test_published_models_rewritten_as_circle(path):
    content = path.read_bytes()
    values = inputs_for(content)
    np.testing.assert_equal(run_on("cpu", as_circle(content), values), run_on("cpu", content, values))


def test_a_loop_rewritten_as_circle():
    main, condition, body = graphs(3)
    count, _ = condition.input([1], np.int32), condition.input([3])
    condition.returns(condition.apply("LESS", count, condition.constant([4]), result=condition.tensor([1], np.bool_)))
    count, x = body.input([1], np.int32), body.input([3])
    body.returns(body.apply("ADD", count, body.constant([1])), body.apply("ADD", body.apply("SIN", x), x))
    main.returns(*main.loop(condition, body, [main.input([1], np.int32), main.input([3])]))
    content, values = main.content(), [np.int32([1]), noise(3)]
    assert_same(run_on("cpu", as_circle(content), values), run_litert(content, values), "")


def test_instance_norm():
    for case in grid(shape=[(2, 5, 4, 3), (2, 3, 7)], epsilon=[0, 0.1], size=[1, 3], relu=[0, 1]):
        x, gamma, beta = noise(*case["shape"]) / 99, noise(case["size"]), noise(case["size"], seed=1)
        axes, along = ((1, 2), [-1]) if x.ndim == 4 else (2, [-1, 1])
        standard = (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + (case["epsilon"] or 1e-5))
        y = standard * gamma.reshape(along) + beta.reshape(along)
        model = circle_model(
            "INSTANCE_NORM", x, gamma, beta, fields=[np.float32(case["epsilon"]), np.int8(case["relu"])]
        )
        expect(model, [x], np.maximum(y, 0) if case["relu"] else y)


def test_rms_norm(run_onert):
    for case in grid(shape=[(2, 3, 8), (1, 2, 3, 8)], epsilon=[0, 0.1], size=[1, 8]):
        x = noise(*case["shape"]) / 999
        model = circle_model("RMS_NORM", x, noise(case["size"]), fields=[np.float32(case["epsilon"])])
        expect(model, [x], run_onert(model, [x], x.shape))


def turned(x, sin, cos):
    first, second = np.split(x, 2, -1)
    return x * cos + np.concatenate([-second, first], -1) * sin


def test_rope_against_onert(run_onert):
    values = [noise(1, 3, 1, 8), noise(1, 1, 1, 8), noise(1, 1, 1, 8, seed=1)]
    model = circle_model("ROPE", *values, fields=[np.int32(0)], inputs=3)
    expect(model, values, run_onert(model, values, values[0].shape))


def test_rope_with_a_row_for_each_token():
    x, sin, cos = noise(2, 3, 5, 8), noise(1, 1, 5, 8), noise(1, 1, 5, 8, seed=1)
    expect(circle_model("ROPE", x, sin, cos, fields=[np.int32(0)]), [x], turned(x, sin, cos))
    swapped = np.stack([-x[..., 1::2], x[..., ::2]], -1).reshape(x.shape)
    expect(circle_model("ROPE", x, sin, cos, fields=[np.int32(1)]), [x], x * cos + swapped * sin)


@pytest.mark.parametrize("case", list(grid(batch=[1, 2], has_bias=[False, True], gives_all=[0, 1])), ids=str)
def test_gru(case):
    x, h = noise(4, case["batch"], 5), noise(case["batch"], 3) / 3
    w, r, b, c = noise(9, 5) / 4, noise(9, 3) / 4, noise(9) * case["has_bias"], noise(9, seed=1) * case["has_bias"]
    fields = np.int8([0, case["gives_all"], case["batch"] > 1])
    model = circle_model("GRU", x, w, b if b.any() else None, r, c if c.any() else None, h, fields=fields)
    steps = []
    for step in x:
        (xz, xr, xn), (hz, hr, hn) = np.split(step @ w.T + b, 3, 1), np.split(h @ r.T + c, 3, 1)
        update, reset = 1 / (1 + np.exp(-xz - hz)), 1 / (1 + np.exp(-xr - hr))
        h = update * h + (1 - update) * np.tanh(xn + reset * hn)
        steps.append(h)
    expect(model, [x], np.stack(steps if case["gives_all"] else steps[-1:]))


def test_attention_keeps_its_caches():
    weights = [noise(8, 8, seed=seed) / 4 for seed in range(4)]
    keys, values = np.zeros((2, 1, 6, 2, 4), np.float32)
    table, hidden = noise(1, 1, 4), noise(1, 1, 1, 6)
    model = circle_model(
        "ATTENTION", noise(1, 1, 8), *weights, table, table, hidden, keys, values, np.int64([0]), inputs=11
    )
    graph = model.subgraphs[0]
    graph.inputs = [0, 5, 6, 7, 10, 1, 2, 3, 4]
    graph.tensors[8].isVariable = graph.tensors[9].isVariable = True
    interpreter = tercel.Interpreter(model_content=as_circle(model))
    for position in range(4):
        x, cos, sin = noise(1, 1, 8, seed=position), np.cos(table * position), np.sin(table * position)
        hidden = np.where(np.arange(6) > position, -np.inf, 0).astype(np.float32).reshape(1, 1, 1, 6)
        q, k, v = ((x @ w.T).reshape(2, 4) for w in weights[:3])
        keys[0, position], values[0, position] = turned(k, sin[0], cos[0]), v
        scores = np.exp(np.einsum("hd,phd->hp", turned(q, sin[0], cos[0]), keys[0]) / 2 + hidden[0, 0])
        mixed = np.einsum("hp,phd->hd", scores / scores.sum(1, keepdims=True), values[0]).reshape(1, 1, 8)
        assert_same(run(interpreter, [x, cos, sin, hidden, np.int64([position]), *weights]), [mixed @ weights[3].T], "")


def with_ggml(kind, operator, *operands, at, **settings):
    """Operand number `at` becomes weights of that kind, whose values come second."""
    data, values = ggml_weights(kind, *operands[at].shape)
    model = model_of(operator, *operands, **settings)
    tensor = model.subgraphs[0].tensors[at]
    tensor.type, model.buffers[tensor.buffer].data = GGML[kind], data
    return model, values


@pytest.mark.parametrize("kind", GGML)
def test_ggml_weights(kind):
    x = noise(3, 64)
    model, weights = with_ggml(kind, "FULLY_CONNECTED", x, noise(5, 64), None, at=1, using=options("FullyConnected"))
    expect(model, [x], x @ weights.T)


@pytest.mark.parametrize("kind", ["Q4_0", "Q8_0"])
def test_ggml_weights_against_onert(kind, run_onert):
    # ONE rounds x to 8 bits in blocks of 32, which leaves these numbers as they are.
    x = noise(3, 64, low=-127, high=127).round()
    x[:, ::32] = 127
    model, _ = with_ggml(kind, "FULLY_CONNECTED", x, noise(5, 64), None, at=1, using=options("FullyConnected"))
    expect(model, [x], run_onert(model, [x], (3, 5)))


def test_shuffled_weights():
    x, weights = noise(2, 5), noise(32, 5)
    shuffled = weights.reshape(2, 16, 5).transpose(0, 2, 1).reshape(32, 5)
    expect(
        model_of("FULLY_CONNECTED", x, shuffled, using=options("FullyConnected", weightsFormat=127)), [x], x @ weights.T
    )


def test_uint4():
    levels = noise(7, low=0, high=16, dtype=np.uint8)
    model = model_of("DEQUANTIZE", Quantized(levels, 0.5, 9, is_int4=True), inputs=0)
    model.subgraphs[0].tensors[0].type = -1
    expect(model, [], (levels - 9.0) / 2)


@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize(("code", "levels"), [(-6, np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])), (-7, np.arange(128) / 64)])
def test_microscaling(axis, code, levels):
    x = noise(40, 70) * 10 ** noise(40, 1)
    x[:32, :32], x[35, 40] = 0, 4096
    model = model_of("QUANTIZE", x)
    model.subgraphs[0].tensors[1].type = code
    model.subgraphs[0].tensors[1].quantization = schema.QuantizationParametersT(
        detailsType=2, details=Fields(np.int32(axis))
    )
    append(model, "DEQUANTIZE")
    expected = np.moveaxis(x, axis, -1).copy()
    for line in expected:
        for block in np.split(line, range(32, len(line), 32)):
            scale = 2.0 ** (np.frexp(np.abs(block).max())[1] - np.frexp(levels[-1])[1])
            block[:] = np.sign(block) * scale * levels[np.abs(np.abs(block[:, None]) / scale - levels).argmin(1)]
    np.testing.assert_array_equal(run_on("cpu", serialize(model, b"CIR0"), [x])[0], np.moveaxis(expected, -1, axis))


@pytest.mark.parametrize(
    ("operator", "reason"),
    [("BCQ_GATHER", "not published"), ("BCQ_FULLY_CONNECTED", "not published"), ("RUN_MODEL", "NPU")],
)
def test_refused_operators(operator, reason):
    with pytest.raises(tercel.UnsupportedError, match=f"{operator}.*{reason}"):
        tercel.Model.from_bytes(as_circle(circle_model(operator, scalar(1))))


def test_what_is_circles_alone():
    model = circle_model("RMS_NORM", noise(2, 4), noise(4))
    with pytest.raises(tercel.UnsupportedError, match="number -6"):
        tercel.Model.from_bytes(serialize(model))
    model.subgraphs[0].debugMetadataIndex = 1
    with pytest.raises(tercel.UnsupportedError, match="CHANNELS_FIRST"):
        tercel.Model.from_bytes(serialize(model, b"CIR0"))
    model.subgraphs[0].tensors[1].externalBuffer = 1
    with pytest.raises(tercel.UnsupportedError, match="Huffman"):
        tercel.Model.from_bytes(as_circle(model))
    model, _ = with_ggml("Q4_0", "ADD", noise(1, 32), noise(1, 32), at=1)
    for shape, cause in ([2, 32], "need 36 bytes, but have 18"), ([2, 16], "blocks of 32"):
        model.subgraphs[0].tensors[1].shape = shape
        with pytest.raises(tercel.InvalidModelError, match=cause):
            tercel.Model.from_bytes(as_circle(model))
