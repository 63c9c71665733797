"""The operators that ONNX Runtime's transformer optimiser writes. ONNX's node tests cover the standard ones."""

from typing import Any

import numpy as np
import pytest
from onnx import helper

import tercel
from onnx_models import Operand, check, model_of, run_tercel
from operands import Array, grid, mask, noise, scalar


def check_microsoft(operator: str, *operands: Operand, **options: Any) -> None:
    check(operator, *operands, domain="com.microsoft", **options)


def small(*shape: int, seed: int = 0) -> Array:
    return noise(*shape, low=-1, high=1, seed=seed)


def int32(values: object) -> Array:
    return np.array(values, np.int32)


def paddings(rows: int, keys: int) -> list[Array | None]:
    flags = mask(2, rows, keys) | (np.arange(keys) == 0)
    return [None, int32([keys, 2]), int32(flags[:, 0]), int32(flags)]


def test_activations() -> None:
    x, bias = noise(2, 3, 20), noise(20)
    check_microsoft("Gelu", x)
    check_microsoft("BiasGelu", x, bias)
    check_microsoft("FastGelu", x)
    check_microsoft("FastGelu", x, bias)
    check_microsoft("QuickGelu", x)
    check_microsoft("QuickGelu", x, alpha=1.0)


def test_fused_matmul() -> None:
    for flags in grid(transA=[0, 1], transB=[0, 1], transBatchA=[0, 1], transBatchB=[0, 1]):
        check_microsoft("FusedMatMul", noise(4, 4, 4, 4), noise(4, 4, 4, 4, seed=1), alpha=0.5, **flags)


@pytest.mark.parametrize("shape", [(), (6,)])
def test_quantized_products(shape: tuple[int, ...]) -> None:
    a, b = noise(2, 3, 16, low=0, high=255, dtype=np.uint8), noise(16, 6, low=0, high=255, dtype=np.uint8)
    scale, zero = noise(*shape, low=0.01, high=0.02), noise(*shape, low=100, high=150, dtype=np.uint8)
    check_microsoft("DynamicQuantizeMatMul", noise(2, 3, 16), b, scale, zero, noise(6))
    check_microsoft("DynamicQuantizeMatMul", noise(2, 3, 16), b, scale)
    check_microsoft("MatMulIntegerToFloat", a, b, scalar(0.1), scale, scalar(120, np.uint8), zero, noise(6))
    check_microsoft("MatMulIntegerToFloat", a, b, scalar(0.1), scale)


def test_norms() -> None:
    x, skip, scale, shift, bias = noise(2, 3, 20), noise(2, 3, 20, seed=1), noise(20), small(20), small(20, seed=1)
    check("SimplifiedLayerNormalization", x, scale, epsilon=0.1)
    check_microsoft("SkipLayerNormalization", x, skip, scale)
    check_microsoft("SkipLayerNormalization", x, skip[0], scale, shift, bias, epsilon=0.1)
    check_microsoft("SkipSimplifiedLayerNormalization", x, skip, scale, bias)


def test_embedding() -> None:
    words, segments, flags = int32([[3, 1, 4], [1, 5, 9]]), int32([[0, 0, 1], [1, 0, 1]]), int32([[1, 1, 0], [1, 1, 1]])
    tables, norm = (noise(10, 8), noise(6, 8)), (noise(8), small(8))
    check_microsoft("EmbedLayerNormalization", words, segments, *tables, noise(2, 8), *norm, flags, outputs=3)
    check_microsoft("EmbedLayerNormalization", words, None, *tables, None, *norm, None, words % 6, outputs=2)
    shapes = (10, 8), (6, 8), (2, 8), (8,), (8,)
    codes = [noise(*shape, low=0, high=255, dtype=np.uint8, seed=seed) for seed, shape in enumerate(shapes)]
    grids = [scalar(0.01 * i) for i in range(1, 6)] + [scalar(100 + 10 * i, np.uint8) for i in range(5)]
    check_microsoft("QEmbedLayerNormalization", words, segments, *codes, flags, *grids, outputs=2)


def test_attention() -> None:
    x, weights, bias = small(2, 3, 8), small(8, 24), small(24)
    for causal in 0, 1:
        for padding in [*paddings(3, 3), int32([3, 2, 0, 0])]:
            check_microsoft("Attention", x, weights, bias, padding, num_heads=2, unidirectional=causal)
        for padding in paddings(3, 7):
            past = small(2, 2, 2, 4, 4)
            check_microsoft("Attention", x, weights, bias, padding, past, num_heads=2, unidirectional=causal, outputs=2)
    check_microsoft("Attention", x, weights, bias, int32([3, 3, 1, 2]), num_heads=2, mask_filter_value=-1.0)
    check_microsoft("Attention", x, weights, bias, None, None, small(1, 2, 3, 3), num_heads=2, scale=0.3)
    check_microsoft("Attention", x, weights, bias, num_heads=2, qkv_hidden_sizes=[6, 6, 12])


def test_quantized_attention() -> None:
    x, weights = noise(2, 3, 8, low=0, high=255, dtype=np.uint8), noise(8, 24, low=0, high=255, dtype=np.uint8)
    scales, zeros = (scalar(0.01), scalar(0.005)), (scalar(120, np.uint8), scalar(130, np.uint8))
    check_microsoft("QAttention", x, weights, small(24), *scales, int32([3, 2]), *zeros, num_heads=2)


def test_multi_head_attention() -> None:
    q, k, v = small(2, 3, 8), small(2, 5, 8), small(2, 5, 12)
    for padding in paddings(3, 5):
        check_microsoft("MultiHeadAttention", q, k, v, small(28), padding, small(2, 1, 3, 5), num_heads=2)
    caches = small(2, 2, 4, 4), small(2, 2, 4, 4, seed=1)
    check_microsoft("MultiHeadAttention", q, *caches, small(24), num_heads=2)
    for causal in 0, 1:
        operands = q, q * 0.5, -q, None, None, None, *caches
        check_microsoft("MultiHeadAttention", *operands, num_heads=2, unidirectional=causal, outputs=3)


@pytest.mark.parametrize(
    ("rows", "lengths", "room"), [(4, [4, 4], 0), (4, [4], 9), (1, [6, 6], 5), (1, [7, 4], 9), (3, [8], 5), (3, [6], 9)]
)
def test_group_query_attention(rows: int, lengths: list[int], room: int) -> None:
    batch = len(lengths)
    q, k, v = small(batch, rows, 64), small(batch, rows, 32), small(batch, rows, 32, seed=1)
    rest = small(batch, 2, room, 16), small(batch, 2, room, 16, seed=1), int32(lengths) - 1, int32(max(lengths))
    tables = small(12, 8), small(12, 8, seed=1)
    options = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}
    check_microsoft("GroupQueryAttention", q, k, v, *rest, **options)
    check_microsoft("GroupQueryAttention", q, k, v, *rest, local_window_size=2, scale=0.4, **options)
    for interleaved in 0, 1:
        packed = np.concatenate([q, k, v], 2), None, None
        check_microsoft(
            "GroupQueryAttention", *packed, *rest, *tables, do_rotary=1, rotary_interleaved=interleaved, **options
        )


def test_rotary_embedding() -> None:
    tables = small(12, 4), small(12, 4, seed=1)
    for positions in [3], np.array([[0, 5, 2], [7, 1, 11]]):
        for flags in grid(interleaved=[0, 1]):
            check_microsoft("RotaryEmbedding", noise(2, 3, 16), positions, *tables, **flags)
            check_microsoft("RotaryEmbedding", noise(2, 2, 3, 8), positions, *tables, **flags)
            part = {"num_heads": 2, "rotary_embedding_dim": 8}
            check_microsoft("RotaryEmbedding", noise(2, 3, 24), positions, *tables, **part, **flags)


@pytest.mark.parametrize(
    ("operator", "attributes", "word"),
    [
        ("Attention", {"do_rotary": 1}, "do_rotary"),
        ("Attention", {"past_present_share_buffer": 1}, "past_present_share_buffer"),
        ("GroupQueryAttention", {"kv_num_heads": 1, "kv_cache_bit_width": 8}, "kv_cache_bit_width"),
    ],
)
def test_other_options_are_refused_by_name(operator: str, attributes: dict[str, Any], word: str) -> None:
    node = helper.make_node(operator, ["x", "x"], ["y"], domain="com.microsoft", num_heads=1, **attributes)
    inputs = {"x": noise(1, 2, 4)}
    with pytest.raises(tercel.UnsupportedError, match=word):
        run_tercel(model_of([node], inputs, {}), inputs)


def test_capped_scores() -> None:
    operands = noise(1, 3, 32), noise(1, 3, 16), noise(1, 3, 16, seed=1), None, None, int32([2]), int32(3)
    check_microsoft("GroupQueryAttention", *operands, outputs=3, num_heads=4, kv_num_heads=2, softcap=1.5)


@pytest.mark.parametrize(("name", "parameters"), [("Relu", []), ("Clip", [-1.0, 2.0]), ("HardSigmoid", [0.1, 0.4])])
def test_fused_activations(name: str, parameters: list[float]) -> None:
    listed = {"activation_params": parameters} if parameters else {}
    operands = noise(1, 2, 4, 4), noise(3, 2, 3, 3), noise(3), noise(1, 3, 2, 2)
    check_microsoft("FusedConv", *operands, activation=name, **listed)
    check_microsoft("FusedGemm", noise(3, 4), noise(4, 5), noise(5), activation="LeakyRelu", activation_alpha=0.3)


def test_gather_block_quantized() -> None:
    data, scales = noise(5, 16, low=0, high=255, dtype=np.uint8), noise(5, 2, low=0.1, high=1)
    for zeros in [], [noise(5, 1, low=0, high=255, dtype=np.uint8)]:
        check_microsoft("GatherBlockQuantized", data, np.array([[4, 0, -2]]), scales, *zeros, block_size=16)


def test_operators_that_onnx_runtime_has_for_gpus_alone() -> None:
    def run(operator: str, *operands: Array, **attributes: Any) -> Array:
        inputs = {f"x{i}": x for i, x in enumerate(operands)}
        domain = "" if operator in {"Conv", "Gelu"} else "com.microsoft"
        node = helper.make_node(operator, list(inputs), ["y"], domain=domain, **attributes)
        return run_tercel(model_of([node], inputs, {}, 20), inputs)[0]

    x, skip, scale, shift, w = noise(2, 3, 3, 6), noise(2, 6), noise(6), noise(6, seed=1), noise(4, 2, 2, 6)
    groups = x.reshape(2, 9, 2, 3)
    standard = (groups - groups.mean((1, 3), keepdims=True)) / np.sqrt(groups.var((1, 3), keepdims=True) + 1e-5)
    y = standard.reshape(x.shape) * scale + shift
    first, last = (0, 3, 1, 2), (0, 2, 3, 1)
    pairs = [
        (run("GroupNorm", x, scale, shift, groups=2, activation=1), y / (1 + np.exp(-y))),
        (run("SkipGroupNorm", x - skip[:, None, None], scale, shift, skip, groups=2, activation=0), y),
        (run("BiasAdd", x, shift, y), x + shift + y),
        (run("BiasSplitGelu", x, shift), (x + shift)[..., :3] * run("Gelu", (x + shift)[..., 3:])),
        (run("GemmFastGelu", skip, skip.T), run("Gelu", skip @ skip.T, approximate="tanh")),
        (run("NhwcConv", x, w), run("Conv", x.transpose(first), w.transpose(first)).transpose(last)),
    ]
    for actual, expected in pairs:
        np.testing.assert_allclose(actual, expected, atol=1e-4)
