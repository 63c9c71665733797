"""TFLite's recurrent layers and Fourier transform against LiteRT."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tercel
from operands import Array, assert_same, grid, noise
from tflite_models import Operand, Quantized, append, as_array, check, model_of, open_litert, options, run, serialize

STEPS, BATCH, DEPTH, UNITS, PROJECTED = 4, 2, 6, 8, 5
RELU, TANH = 1, 4
KINDS = [{"hybrid": False}, {"hybrid": True}, {"hybrid": True, "asymmetric": True}]


def weights(*shape: int, seed: int, hybrid: bool = False) -> Array | Quantized:
    if hybrid:
        return Quantized(noise(*shape, low=-127, high=127, dtype=np.int8, seed=seed), 0.004 + seed * 1e-4)
    return noise(*shape, low=-0.7, high=0.7, seed=seed)


def layer_model(
    operator: str,
    operands: Sequence[Operand],
    states: list[int],
    intermediates: Sequence[Quantized] = (),
    **settings: Any,
) -> Any:
    """The operands `states` are variables."""
    model = model_of(operator, *operands, **settings)
    graph = model.subgraphs[0]
    node = graph.operators[0]
    for index in states:
        if operands[index] is not None:
            vars(graph.tensors[node.inputs[index]]).update(isVariable=True, buffer=0)
    node.intermediates = list(range(len(graph.tensors), len(graph.tensors) + len(intermediates)))
    for coding in intermediates:
        graph.tensors.append(schema.TensorT(type=schema.TensorType.INT16, shape=[0]))
        coding.describe(graph.tensors[-1])
    return model


def run_twice(
    operator: str, operands: Sequence[Operand], *more: Any, **settings: Any
) -> tuple[list[Array], list[Array]]:
    """Our outputs and LiteRT's."""
    assert operands[0] is not None
    content, x = serialize(layer_model(operator, operands, *more, **settings)), [as_array(operands[0])]
    ours, theirs = tercel.Interpreter(model_content=content), open_litert(content)
    return run(ours, x) + run(ours, x), run(theirs, x) + run(theirs, x)


def check_layer(operator: str, operands: Sequence[Operand], states: list[int], **settings: Any) -> None:
    assert_same(*run_twice(operator, operands, states, **settings), f"{operator} {vars(settings['using'])}")


def sequence(time_major: bool, seed: int = 0) -> Array:
    return noise(*((STEPS, BATCH) if time_major else (BATCH, STEPS)), DEPTH, low=-1, seed=seed)


def gates(*shape: int, seed: int, coupled: bool, hybrid: bool = False, count: int = 4) -> list[Operand]:
    return [None if coupled and i == 0 else weights(*shape, seed=seed + i, hybrid=hybrid) for i in range(count)]


def lstm_weights(coupled: bool, peepholes: bool, projects: bool, hybrid: bool, seed: int = 0) -> list[Operand]:
    return [
        *gates(UNITS, DEPTH, seed=seed, coupled=coupled, hybrid=hybrid),
        *gates(UNITS, PROJECTED if projects else UNITS, seed=seed + 4, coupled=coupled, hybrid=hybrid),
        *(gates(UNITS, seed=seed + 8, coupled=coupled, hybrid=hybrid, count=3) if peepholes else [None] * 3),
        *gates(UNITS, seed=seed + 11, coupled=coupled),
        *(
            [weights(PROJECTED, UNITS, seed=seed, hybrid=hybrid), weights(PROJECTED, seed=1)]
            if projects
            else [None] * 2
        ),
    ]


def lstm_states(projects: bool) -> list[Operand]:
    return [noise(BATCH, PROJECTED if projects else UNITS), noise(BATCH, UNITS)]


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_lstm(kind: dict[str, bool]) -> None:
    common = {"fusedActivationFunction": TANH, "asymmetricQuantizeInputs": "asymmetric" in kind}
    for case in grid(coupled=[False, True], peepholes=[False, True], projects=[False, True]):
        plain = [*lstm_weights(**case, hybrid=kind["hybrid"]), *lstm_states(case["projects"])]
        for operands in plain, plain + gates(UNITS, seed=20, coupled=case["coupled"]):
            for time_major, clip in (False, 0), (True, 0.4):
                # An output that is clipped at both ends would put an asymmetric zero point on a tie.
                clips = {"cellClip": clip, "projClip": 0 if "asymmetric" in kind else clip}
                using = options("UnidirectionalSequenceLSTM", timeMajor=time_major, **clips, **common)
                check_layer("UNIDIRECTIONAL_SEQUENCE_LSTM", [sequence(time_major), *operands], [18, 19], using=using)
        using = options("LSTM", **common | {"fusedActivationFunction": RELU})
        check_layer("LSTM", [noise(BATCH, DEPTH), *plain], [18, 19], using=using)


@pytest.mark.parametrize("hybrid", [False, True])
def test_bidirectional_lstm(hybrid: bool) -> None:
    for case in grid(time_major=[False, True], merges=[False, True], auxiliary=["none", "added", "backward"]):
        if case["merges"] and not case["time_major"]:
            continue  # LiteRT then steps through the states by the width of the merged output
        operands: list[Operand] = [sequence(case["time_major"])]
        operands += lstm_weights(False, False, False, hybrid) + lstm_weights(False, True, False, hybrid, seed=30)
        operands += lstm_states(False) * 2
        operands += [None if case["auxiliary"] == "none" else sequence(case["time_major"], seed=1)]
        added = gates(UNITS, DEPTH, seed=50, coupled=False, hybrid=hybrid, count=8)
        operands += added if case["auxiliary"] == "added" else [None] * 8
        fields = {"fusedActivationFunction": TANH, "timeMajor": case["time_major"], "mergeOutputs": case["merges"]}
        using = options("BidirectionalSequenceLSTM", **fields)
        check_layer("BIDIRECTIONAL_SEQUENCE_LSTM", operands, [35, 36, 37, 38], using=using, outputs=2 - case["merges"])


def integers(*shape: int, bound: int, dtype: type, scale: float, seed: int = 0, zero: int = 0) -> Quantized:
    return Quantized(noise(*shape, low=-bound, high=bound, dtype=dtype, seed=seed), scale, zero)


def test_integer_lstm() -> None:
    """LiteRT rounds its fixed-point curves and products in other ways, which may move h by a step at each rounding."""
    for case in grid(coupled=[False, True], peepholes=[False, True], projects=[False, True], norms=[False, True]):

        def each_gate(count: int, coupled: bool = case["coupled"], **fields: Any) -> list[Operand]:
            return [None if coupled and i == 0 else integers(UNITS, **fields, seed=i) for i in range(count)]

        layer = lstm_weights(case["coupled"], False, case["projects"], hybrid=True)
        if case["peepholes"]:
            layer[8:11] = each_gate(3, bound=30000, dtype=np.int16, scale=2**-15)
        layer[11:15] = each_gate(4, bound=9000, dtype=np.int32, scale=1e-4)
        if case["projects"]:
            layer[15] = integers(PROJECTED, UNITS, bound=127, dtype=np.int8, scale=2 / 127 / UNITS)  # a gain near 1
            layer[16] = integers(PROJECTED, bound=3000, dtype=np.int32, scale=1e-4)
        h = integers(BATCH, PROJECTED if case["projects"] else UNITS, bound=1, dtype=np.int8, scale=0.012, zero=3)
        x = integers(BATCH, STEPS, DEPTH, bound=127, dtype=np.int8, scale=0.02, zero=-9)
        operands = [x, *layer, h, integers(BATCH, UNITS, bound=1, dtype=np.int16, scale=2**-12)]
        operands += each_gate(4, bound=30000, dtype=np.int16, scale=2**-15) if case["norms"] else []
        intermediates = [Quantized(h.integers, 2**-11)] * 4 + [h]
        using = options("UnidirectionalSequenceLSTM", fusedActivationFunction=TANH, cellClip=6)
        results = run_twice("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, [18, 19], intermediates, using=using, result=h)
        for ours, theirs in zip(*results, strict=True):
            np.testing.assert_allclose(
                ours.astype(int), theirs.astype(int), atol=1 + case["projects"], err_msg=str(case), strict=True
            )


def rnn_operands(hybrid: bool, seed: int = 0) -> list[Operand]:
    matrices = [weights(UNITS, depth, seed=seed, hybrid=hybrid) for depth in (DEPTH, UNITS)]
    return [*matrices, weights(UNITS, seed=seed), noise(BATCH, UNITS)]


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_rnn(kind: dict[str, bool]) -> None:
    forward, backward = rnn_operands(kind["hybrid"]), rnn_operands(kind["hybrid"], seed=1)
    for case in grid(fusedActivationFunction=[0, RELU, TANH], asymmetricQuantizeInputs=["asymmetric" in kind]):
        check_layer("RNN", [noise(BATCH, DEPTH), *forward], [4], using=options("RNN", **case))
        for time_major in False, True:
            x, using = sequence(time_major), options("SequenceRNN", timeMajor=time_major, **case)
            check_layer("UNIDIRECTIONAL_SEQUENCE_RNN", [x, *forward], [4], using=using)
            if time_major and kind["hybrid"]:
                continue  # LiteRT's two layouts then disagree with each other
            using = options("BidirectionalSequenceRNN", timeMajor=time_major, **case)
            operands = [x, *forward, *backward, None, None, None]
            check_layer("BIDIRECTIONAL_SEQUENCE_RNN", operands, [4, 8], using=using, outputs=2)


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_svdf(kind: dict[str, bool]) -> None:
    for rank, memory, activation in (1, 1, RELU), (2, 3, TANH):
        matrices = [weights(UNITS * rank, depth, seed=1, hybrid=kind["hybrid"]) for depth in (DEPTH, memory)]
        operands = [noise(BATCH, DEPTH), *matrices, noise(UNITS), noise(BATCH, UNITS * rank * memory)]
        using = options(
            "SVDF", rank=rank, fusedActivationFunction=activation, asymmetricQuantizeInputs="asymmetric" in kind
        )
        check_layer("SVDF", operands, [4], using=using)


def test_integer_svdf() -> None:
    operands = [
        integers(BATCH, DEPTH, bound=127, dtype=np.int8, scale=0.02, zero=-9),
        weights(2 * UNITS, DEPTH, seed=0, hybrid=True),
        integers(2 * UNITS, 3, bound=9000, dtype=np.int16, scale=1e-4),
        integers(UNITS, bound=10**7, dtype=np.int32, scale=1e-7),
        integers(BATCH, 6 * UNITS, bound=1, dtype=np.int16, scale=1e-3),
    ]
    using, result = options("SVDF", rank=2, fusedActivationFunction=RELU), Quantized(np.zeros(1, np.int8), 0.02, -128)
    for ours, theirs in zip(*run_twice("SVDF", operands, [4], using=using, result=result), strict=True):
        np.testing.assert_allclose(ours.astype(int), theirs.astype(int), atol=1, strict=True)


def spectrum_model(x: Array, lengths: list[int], last: str) -> Any:
    model = model_of("RFFT2D", x, lengths, result=np.complex64)
    append(model, "RESHAPE", [-1, lengths[1] // 2 + 1], result=np.complex64)
    append(model, last)
    return model


def test_fourier_transform() -> None:
    for case in grid(shape=[(3, 1, 512), (2, 5, 100)], lengths=[[1, 512], [8, 64], [4, 128]]):
        x = noise(*case["shape"])
        for last in "COMPLEX_ABS", "REAL", "IMAG", "CAST":
            content = serialize(spectrum_model(x, case["lengths"], last))
            assert_same(run(tercel.Interpreter(model_content=content), [x]), run(open_litert(content), [x]), str(case))


def test_complex_tensors_stay_among_their_operators() -> None:
    with pytest.raises(tercel.UnsupportedError, match=r"\(ABS\): the operator does not take complex64"):
        tercel.Interpreter(model_content=serialize(spectrum_model(noise(1, 8), [1, 8], "ABS")))
    with pytest.raises(tercel.UnsupportedError, match="complex64 is supported only between operators"):
        tercel.Interpreter(model_content=serialize(model_of("RFFT2D", noise(1, 8), [1, 8], result=np.complex64)))


def test_cumulative_sum() -> None:
    for case in grid(exclusive=[False, True], reverse=[False, True]):
        check("CUMSUM", noise(3, 9, 4), -2, using=options("Cumsum", **case))


def test_a_layer_with_any_operand_amiss_runs_or_is_refused() -> None:
    lstm: list[Operand] = [sequence(True), *lstm_weights(False, True, True, hybrid=True), *lstm_states(True)]
    layers: dict[str, tuple[list[Operand], list[int]]] = {
        "UNIDIRECTIONAL_SEQUENCE_LSTM": (lstm + gates(UNITS, seed=20, coupled=False), [18, 19]),
        "RNN": ([noise(BATCH, DEPTH), *rnn_operands(hybrid=False)], [4]),
        "SVDF": (
            [noise(BATCH, DEPTH), noise(UNITS, DEPTH), noise(UNITS, 3), noise(UNITS), noise(BATCH, 3 * UNITS)],
            [4],
        ),
    }
    using = {
        "SVDF": options("SVDF", rank=1),
        "UNIDIRECTIONAL_SEQUENCE_LSTM": options("UnidirectionalSequenceLSTM", timeMajor=True),
    }
    wrong: list[Operand] = [None, noise(), noise(0, 3), noise(3), noise(3, 3), noise(3, 3, 3), noise(3, dtype=np.int32)]
    for operator, (operands, states) in layers.items():
        refused = 0
        for case in grid(index=range(1, len(operands)), operand=wrong):
            changed = [case["operand"] if i == case["index"] else operand for i, operand in enumerate(operands)]
            model = layer_model(operator, changed, states, using=using.get(operator))
            try:
                run(tercel.Interpreter(model_content=serialize(model)), [np.asarray(operands[0])])
            except tercel.Error:
                refused += 1
        assert refused >= (len(operands) - 1) * (len(wrong) - 2)
