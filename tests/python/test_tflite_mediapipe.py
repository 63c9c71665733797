"""What MediaPipe's models need: its custom operators, against LiteRT's XNNPACK delegate, and sparse weights."""

import itertools
from typing import Any

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert
from ai_edge_litert import schema_py_generated as schema

import tercel
from operands import Array, assert_same, grid, mask, noise
from tflite_models import append, model_of, options, run, run_litert, serialize

SAME, VALID = 1, 2


def struct(*fields: int) -> bytes:
    return np.array(fields, np.int32).tobytes()


def run_model(model: Any, x: Array) -> list[Array]:
    return run(tercel.Interpreter(model_content=serialize(model)), [x])


def check_with_delegate(model: Any, x: Array, shapes: list[tuple[int, ...]]) -> None:
    """The delegate needs the `shapes` of the last tensors."""
    for tensor, shape in zip(model.subgraphs[0].tensors[-len(shapes) :], shapes, strict=True):
        tensor.shape = list(shape)
    assert_same(run_model(model, x), run(litert.Interpreter(model_content=serialize(model)), [x]), str(shapes))


def test_transposed_convolution() -> None:
    x = noise(2, 6, 5, 3)
    for case in grid(padding=[SAME, VALID], size=[(2, 2), (4, 3)], strides=[(2, 2), (2, 1)]):
        size, strides = np.array(case["size"]), np.array(case["strides"])
        sizes = strides * x.shape[1:3] + (0 if case["padding"] == SAME else size - strides)
        using = struct(case["padding"], *strides[::-1])
        model = model_of("Convolution2DTransposeBias", x, noise(4, *size, 3), noise(4), using=using)
        check_with_delegate(model, x, [(2, *sizes, 4)])


def test_pooling_and_unpooling() -> None:
    """No window here starts in the padding, which the delegate fills with the edge and may then pick."""
    for case in grid(padding=[SAME, VALID], size=[(2, 2), (3, 2)], image=[(6, 8), (8, 5)]):
        x, size = noise(2, *case["image"], 5), np.array(case["size"])
        sizes = (case["image"] + (size - 1) * (case["padding"] == SAME)) // size
        using = struct(case["padding"], *size[::-1], *size[::-1], *[0] * 5)
        model = model_of("MaxPoolingWithArgmax2D", x, using=using, outputs=2)
        append(model, "MaxUnpooling2D", using=struct(VALID) + using[4:])
        check_with_delegate(model, x, [(2, *sizes, 5)] * 2 + [(2, *(sizes * size), 5)])


def test_short_options_are_refused() -> None:
    with pytest.raises(tercel.Error, match="the options are too short"):
        run_model(model_of("MaxPoolingWithArgmax2D", noise(1, 2, 2, 1), using=struct(1, 2), outputs=2), noise(1))


def sparse_form(dense: Array, blocks: dict[int, int], order: list[int], formats: tuple[int, ...]) -> tuple[Array, Any]:
    """The stored values, and their description. `blocks` has the size along each axis that is cut."""
    cut = dense.reshape(
        [n for axis, size in enumerate(dense.shape) for n in (size // blocks.get(axis, 1), blocks.get(axis, 1))]
    )
    axes = [2 * axis for axis in range(dense.ndim)] + [2 * axis + 1 for axis in blocks]
    uncut = [axis for axis in range(cut.ndim) if axis not in axes]
    tree = cut.transpose([axes[i] for i in order] + uncut).squeeze(tuple(range(len(axes), cut.ndim)))
    nodes, levels = [tree], []
    for depth, (size, is_sparse) in enumerate(zip(tree.shape, formats, strict=True)):
        kept = [[i for i in range(size) if not is_sparse or node[i].any()] for node in nodes]
        levels.append(schema.DimensionMetadataT(format=is_sparse, denseSize=size))
        if is_sparse:
            kind = depth % 3 + 1
            vector = [schema.Int32VectorT, schema.Uint16VectorT, schema.Uint8VectorT][kind - 1]
            segments, indices = vector([0, *itertools.accumulate(map(len, kept))]), vector([*itertools.chain(*kept)])
            vars(levels[-1]).update(
                arraySegmentsType=kind, arraySegments=segments, arrayIndicesType=kind, arrayIndices=indices
            )
        nodes = [node[i] for node, chosen in zip(nodes, kept, strict=True) for i in chosen]
    return np.array(nodes, dense.dtype), schema.SparsityParametersT(order, list(blocks), levels)


def make_sparse(model: Any, index: int, values: Array, sparsity: Any) -> None:
    tensor = model.subgraphs[0].tensors[index]
    tensor.sparsity = sparsity
    model.buffers[tensor.buffer].data = np.frombuffer(values.tobytes(), np.uint8)


WEIGHTS = noise(6, 8) * mask(6, 8) * mask(6, 1)


@pytest.mark.parametrize("blocks", [{}, {1: 4}, {0: 3, 1: 2}], ids=str)
def test_densify(blocks: dict[int, int]) -> None:
    rank = 2 + len(blocks)
    for case in grid(order=[[0, 1], [1, 0]], formats=itertools.product([0, 1], repeat=rank), dtype=[np.float16]):
        dense = WEIGHTS.astype(case["dtype"])
        model = model_of("DENSIFY", dense, inputs=0, result=dense.dtype)
        make_sparse(model, 0, *sparse_form(dense, blocks, case["order"] + list(range(2, rank)), case["formats"]))
        np.testing.assert_array_equal(run_model(model, dense)[0], dense, err_msg=str(case), strict=True)


def sparse_product(x: Array, blocks: dict[int, int]) -> Any:
    model = model_of("FULLY_CONNECTED", x, WEIGHTS, noise(6), using=options("FullyConnected"))
    rank = 2 + len(blocks)
    make_sparse(model, 1, *sparse_form(WEIGHTS, blocks, list(range(rank)), (0, 1, 0)[:rank]))
    return model


def test_sparse_weights_without_densify() -> None:
    x = noise(3, 8)
    model = sparse_product(x, {})
    assert_same(run_model(model, x), run_litert(serialize(model), [x]), "single elements")


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("arrayIndices", 2, r"index 2 is not in 0\.\.1"),
        ("arraySegments", 99, "segments do not divide"),
        ("traversalOrder", 0, "traversal order"),
        ("blockMap", 2, "do not fit axis 2"),
    ],
)
def test_bad_sparsity_is_refused_at_load(field: str, value: int, message: str) -> None:
    model = sparse_product(noise(3, 8), {1: 4})
    sparsity = model.subgraphs[0].tensors[1].sparsity
    numbers = getattr(sparsity, field, None) or getattr(sparsity.dimMetadata[1], field).values
    numbers[-1] = value
    with pytest.raises(tercel.Error, match=message):
        tercel.Interpreter(model_content=serialize(model))
