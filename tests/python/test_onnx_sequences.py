"""ONNX's recurrent layers against ONNX Runtime, and its Fourier transforms against NumPy."""

from typing import Any

import numpy as np
import pytest
from onnx import helper

import tercel
from onnx_models import check, model_of, run_onnx_runtime, run_tercel
from operands import Array, assert_same, grid, noise, scalar

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
STEPS, BATCH, DEPTH, UNITS = 5, 4, 6, 7


def layer_operands(cell: str, sides: int, steps: int = STEPS) -> list[Array | None]:
    """All but the lengths and the peepholes."""
    width = GATES[cell] * UNITS
    shapes = [(steps, BATCH, DEPTH), (sides, width, DEPTH), (sides, width, UNITS), (sides, 2 * width), None]
    shapes += [(sides, BATCH, UNITS)] * (2 if cell == "LSTM" else 1)
    return [noise(*shape, low=-0.8, high=0.8, seed=i) if shape else None for i, shape in enumerate(shapes)]


def check_layer(cell: str, operands: list[Array | None], **attributes: Any) -> None:
    check(cell, *operands, outputs=3 if cell == "LSTM" else 2, hidden_size=UNITS, **attributes)


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("cell", "more"), [("RNN", {}), ("GRU", {}), ("GRU", {"linear_before_reset": 1}), ("LSTM", {})]
)
def test_layer(cell: str, more: dict[str, int], direction: str) -> None:
    sides = 2 if direction == "bidirectional" else 1
    operands = layer_operands(cell, sides)
    check_layer(cell, operands, direction=direction, **more)
    check_layer(cell, operands[:3], direction=direction, **more)
    check_layer(cell, layer_operands(cell, sides, steps=1), direction=direction, **more)
    check_layer(cell, operands, direction=direction, clip=0.5, **more)
    for lengths in [5, 5, 5, 5], [3, 3, 5, 1], [2, 0, 4, 4]:
        operands[4] = np.array(lengths, np.int32)
        check_layer(cell, operands, direction=direction, **more)


def test_peepholes_and_coupled_gates() -> None:
    operands = [*layer_operands("LSTM", 2), noise(2, 3 * UNITS, low=-1, high=1)]
    for case in grid(input_forget=[0, 1], clip=[0.7, 100.0]):
        check_layer("LSTM", operands, direction="bidirectional", **case)


def test_activations() -> None:
    for name in "Relu", "Softsign", "Softplus", "Sigmoid":
        check_layer("GRU", layer_operands("GRU", 1), activations=["Sigmoid", name])
    for name in "Affine", "LeakyRelu", "ThresholdedRelu", "ScaledTanh", "Elu":
        parameters = {"activation_alpha": [0.3, 0.4], "activation_beta": [0.6, 0.2]}
        check_layer("LSTM", layer_operands("LSTM", 1), activations=["HardSigmoid", "Tanh", name], **parameters)
    check_layer("RNN", layer_operands("RNN", 2), direction="bidirectional", activations=["Relu", "Tanh"])


@pytest.mark.parametrize("per_gate", [False, True])
def test_dynamically_quantized_lstm(per_gate: bool) -> None:
    x, _, _, bias, _, h, c = layer_operands("LSTM", 2)
    assert x is not None
    shape = (2, 4 * UNITS) if per_gate else (2,)
    operands = [noise(2, depth, 4 * UNITS, low=-60, high=60, dtype=np.int8) for depth in (DEPTH, UNITS)]
    grids = [(noise(*shape, low=0.005, high=0.01, seed=i), np.zeros(shape, np.int8)) for i in (0, 1)]
    given = [*operands, bias, None, h, c, None, *grids[0], *grids[1]]
    weights = {f"w{i}": value for i, value in enumerate(given) if value is not None}
    names = ["x", *(f"w{i}" if value is not None else "" for i, value in enumerate(given))]
    attributes: dict[str, Any] = {"domain": "com.microsoft", "hidden_size": UNITS, "direction": "bidirectional"}
    model = model_of([helper.make_node("DynamicQuantizeLSTM", names, ["y", "h", "c"], **attributes)], {"x": x}, weights)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    assert_same(run_tercel(model, {"x": x}), run_onnx_runtime(model, {"x": x}), "DynamicQuantizeLSTM")


def run_node(operator: str, x: Array, *weights: Array | None, opset: int = 19, **attributes: Any) -> list[Array]:
    names = ["" if value is None else f"w{i}" for i, value in enumerate(weights)]
    constants = {name: value for name, value in zip(names, weights, strict=True) if value is not None}
    node = helper.make_node(operator, ["x", *names], ["y"], **attributes)
    return run_tercel(model_of([node], {"x": x}, constants, opset), {"x": x})


def test_bad_layers_are_refused() -> None:
    x, weights, recurrent = layer_operands("GRU", 1, steps=3000)[:3]
    assert x is not None
    assert run_node("GRU", x, weights, recurrent, linear_before_reset=1)[0].shape == (3000, 1, BATCH, UNITS)
    with pytest.raises(tercel.UnsupportedError, match="at most 2048 steps, not 3000"):
        run_node("GRU", x, weights, recurrent)
    with pytest.raises(tercel.Error, match=r"expected R of shape \[1,28,7\], got \[1,21,7\]"):
        run_node("LSTM", x, weights, recurrent)
    with pytest.raises(tercel.Error, match=r"length 3001 is not in 0\.\.3000"):
        run_node("GRU", x, weights, recurrent, None, np.full(BATCH, 3001, np.int32))
    with pytest.raises(tercel.Error, match="1 activations are too few"):
        run_node("GRU", x, weights, recurrent, activations=["Tanh"])


def as_complex(x: Array) -> Array:
    return x[..., 0] + 1j * x[..., 1] if x.shape[-1] == 2 else x[..., 0].astype(float)


def as_parts(x: Array) -> list[Array]:
    return [np.stack([x.real, x.imag], -1).astype(np.float32)]


# One stage, several, prime radices, and lengths with a large prime factor.
@pytest.mark.parametrize("length", [1, 2, 3, 16, 61, 64, 65, 67, 74, 122, 134, 225, 400, 512, 1009, 2048, 3**7, 37**2])
def test_dft(length: int) -> None:
    for parts in 1, 2:
        x = noise(3, length, parts)
        assert_same(run_node("DFT", x), as_parts(np.fft.fft(as_complex(x))), "forward")
        assert_same(run_node("DFT", x, inverse=1), as_parts(np.fft.ifft(as_complex(x))), "inverse")
    x = noise(3, length, 1)
    half = as_parts(np.fft.rfft(as_complex(x)))
    assert_same(run_node("DFT", x, onesided=1), half, "one-sided")
    assert_same(run_node("DFT", half[0], scalar(length, np.int64), onesided=1, inverse=1), [x], "and back")


def test_dft_axes_and_lengths() -> None:
    x = noise(3, 70, 5, 2)
    for case in grid(axis=[0, 1, -2], length=[4, 96]):
        expected = np.fft.fft(as_complex(x), case["length"], case["axis"] % x.ndim)
        arguments = scalar(case["length"], np.int64), scalar(case["axis"], np.int64)
        assert_same(run_node("DFT", x, *arguments, opset=20), as_parts(expected), str(case))
    with pytest.raises(tercel.UnsupportedError, match="longer than"):
        run_node("DFT", x, scalar(2**40, np.int64))
    with pytest.raises(tercel.Error, match="only a real signal"):
        run_node("DFT", x, onesided=1)


def test_stft() -> None:
    x = noise(2, 700, 1)
    for case in grid(length=[16, 400], step=[1, 160, 900], onesided=[0, 1], has_window=[False, True]):
        length, step = case["length"], case["step"]
        window = noise(length, low=0, high=1) if case["has_window"] else None
        frames = np.lib.stride_tricks.sliding_window_view(as_complex(x), length, 1)[:, ::step]
        expected = (np.fft.rfft if case["onesided"] else np.fft.fft)(frames if window is None else frames * window)
        arguments = scalar(step, np.int64), window, scalar(length, np.int64)
        assert_same(run_node("STFT", x, *arguments, onesided=case["onesided"]), as_parts(expected), str(case))


def test_tables() -> None:
    for case in grid(name=["Hann", "Hamming", "Blackman"], periodic=[0, 1]):
        check(f"{case['name']}Window", scalar(33, np.int64), periodic=case["periodic"])
    for bands, length in (8, 16), (40, 400):
        check("MelWeightMatrix", *(scalar(n, np.int64) for n in (bands, length, 16000)), scalar(20), scalar(7600))
