"""The TFLite operators that work by index or on bits, and those from StableHLO, against LiteRT."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tercel
from operands import assert_same, floats, grid, mask, noise, scalar
from tflite_graphs import Graph, graphs
from tflite_models import Quantized, check, check_quantized_twin, model_of, options, run, run_litert, run_on, serialize

X = noise(3, 5, 4)


def integers(*shape, dtype=np.int32, seed=0):
    info = np.iinfo(dtype)
    return np.random.default_rng(seed).integers(info.min, info.max, shape, dtype, endpoint=True)


def agree(model, *values):
    content = model if isinstance(model, bytes) else serialize(model)
    for device in "cpu", "reference":
        assert_same(run_on(device, content, list(values)), run_litert(content, list(values)), device)
    if not isinstance(model, bytes):
        check_quantized_twin(content, list(values))


@pytest.fixture(params=[np.float32, np.int8, np.uint8])
def typed(request):
    """Makes an operand of floats or of quantized integers, and gives the type of such a result."""
    if request.param == np.float32:
        return lambda x: x, np.float32
    zero = 100 if request.param == np.uint8 else -7
    return lambda x: Quantized((x * 9 + zero).astype(request.param), 0.1, zero), Quantized(
        scalar(0, request.param), 0.1, zero
    )


def test_moving_floats_and_quantized_integers(typed):
    of, result = typed
    for k in 1, 3, 4:
        check("TOPK_V2", of(X.round()), k, result=[result, np.int32])
    check("UNIQUE", of(noise(30).round()), result=[result, np.int32], using=options("Unique"))
    check("MATRIX_DIAG", of(X), result=result)
    check("MATRIX_SET_DIAG", of(X), of(noise(3, 4)), result=result)
    check("MATRIX_SET_DIAG", of(noise(2, 5)), of(noise(2)), result=result)
    check(
        "SPARSE_TO_DENSE",
        [[0, 1], [2, 3]],
        [3, 4],
        of(noise(2)),
        of(scalar(2)),
        result=result,
        using=options("SparseToDense"),
    )
    check("SPARSE_TO_DENSE", [1, 4], [6], of(scalar(1)), of(scalar(2)), result=result, using=options("SparseToDense"))
    check("DILATE", of(X), [1, 3, 2], of(scalar(2)), result=result)
    check("HASHTABLE_LOOKUP", [7, 1, -2, 30], [-2, 7, 11], of(X), result=[result, np.uint8])
    using = options("StablehloPad", edgePaddingLow=[1, -2, 0], edgePaddingHigh=[0, 2, -1], interiorPadding=[0, 2, 1])
    check("STABLEHLO_PAD", of(X), of(scalar(2)), using=using, result=result)


@pytest.mark.parametrize("shape", [(1, 5, 4), (3, 2, 4), (2, 2, 2), (3, 5, 4)], ids=str)
def test_dynamic_update_slice(shape):
    for start in [0, 0, 0], [1, 2, 1], [-3, 9, 1]:
        check("DYNAMIC_UPDATE_SLICE", X, noise(*shape, seed=1), start)
        x, update = (Quantized(integers(*sizes, dtype=np.int8), 0.1) for sizes in (X.shape, shape))
        check("DYNAMIC_UPDATE_SLICE", x, update, start, result=x)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_segments(dtype):
    x = noise(5, 2, 3, dtype=dtype)
    check("SEGMENT_SUM", x, [0, 0, 1, 2, 2], result=dtype)
    for case in grid(
        kind=["MAX", "MIN", "PROD", "SUM"], ids=[[3, 0, -1, 3, 1], [[0, 1], [1, 4], [4, 4], [-2, 0], [1, 1]]]
    ):
        check(f"UNSORTED_SEGMENT_{case['kind']}", x, case["ids"], 5, result=dtype)


def test_densify():
    for values in floats(1, -2, 3), Quantized(np.int8([1, -2, 3]), 0.5):
        model = model_of("DENSIFY", values, result=values if isinstance(values, Quantized) else np.float32, inputs=0)
        rows = schema.DimensionMetadataT(schema.DimensionType.DENSE, 3)
        segments, columns = schema.Int32VectorT([0, 2, 2, 3]), schema.Int32VectorT([0, 3, 1])
        entries = schema.DimensionMetadataT(schema.DimensionType.SPARSE_CSR, 0, 1, segments, 1, columns)
        tensor = model.subgraphs[0].tensors[0]
        tensor.shape, tensor.sparsity = [3, 4], schema.SparsityParametersT([0, 1], None, [rows, entries])
        agree(serialize(model))


def test_reverse_sequence():
    for along, across, lengths in (1, 0, [5, 0, 3]), (0, 2, [1, 2, 3, 3]):
        check("REVERSE_SEQUENCE", X, lengths, using=options("ReverseSequence", seqDim=along, batchDim=across))


def test_sparse_lookup():
    for combiner in range(3):
        places = [[0, 0, 0], [0, 0, 1], [1, 1, 0], [1, 1, 1], [2, 0, 0]]
        using = options("EmbeddingLookupSparse", combiner=combiner)
        agree(
            model_of("EMBEDDING_LOOKUP_SPARSE", [1, 2, 0, 2, 1], places, [3, 2, 2], noise(5, low=0.5), X, using=using),
            np.int32([1, 2, 0, 2, 1]),
        )


@pytest.mark.parametrize("sigma", [None, 0, 0.4])
def test_non_max_suppression(sigma):
    # LiteRT takes equal scores in any order, and a box without area again and again.
    corners, scores = noise(40, 2, low=0, high=1), np.float32(noise(40).argsort() - 8) / 32
    boxes = np.hstack([corners, corners + noise(40, 2, low=0.1, high=0.6) * np.sign(noise(40, 2))])
    for case in grid(limit=[1, 6, 50], overlap=[0, 0.3, 1], least=[0, 0.5]):
        operands = boxes, scores, case["limit"], scalar(case["overlap"]), scalar(case["least"])
        if sigma is None:
            check("NON_MAX_SUPPRESSION_V4", *operands, result=[np.int32, np.int32])
        else:
            check("NON_MAX_SUPPRESSION_V5", *operands, scalar(sigma), result=[np.int32, np.float32, np.int32])


def test_levels():
    for fields in grid(min=[-2.1, 0.5], max=[1, 2.7], numBits=[2, 8, 16]):
        check("FAKE_QUANT", X, using=options("FakeQuant", **fields))
    for dtype in np.float32, np.float64, np.int32, np.int64:
        check("BUCKETIZE", X.astype(dtype), using=options("Bucketize", boundaries=[-2, 0, 0, 1.5]), result=np.int32)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32])
def test_bits(dtype):
    x, y = integers(3, 8, dtype=dtype), integers(3, 8, dtype=dtype, seed=1)
    check("BITWISE_XOR", x, y[0], result=dtype)
    check("RIGHT_SHIFT", x, np.array([0, 1, 3, 7, 8, 15, 40, -1]).astype(dtype), result=dtype)
    for other in np.int8, np.uint16, np.int32, np.int64:
        parts = np.dtype(other).itemsize // x.itemsize
        check("BITCAST", x[:, :parts].copy() if parts > 1 else x, result=other)
    if np.iinfo(dtype).min < 0:
        check("STABLEHLO_AND", x, y, result=dtype)
        check("STABLEHLO_SHIFT_LEFT", x, y & 7, result=dtype)


def test_elementwise_from_stablehlo():
    check("ATAN2", X.round(), noise(3, 5, 4, seed=1).round())
    check("BITCAST", X, result=np.uint32)
    check("STABLEHLO_AND", mask(9), mask(9, seed=1), result=np.bool_)
    for case in grid(name=["ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"], dtype=[np.float32, np.int32]):
        a, b = (noise(3, 7, dtype=case["dtype"], seed=seed) for seed in (0, 1))
        check(f"STABLEHLO_{case['name']}", a, b, result=case["dtype"])


def with_body(model, operator, dtype=np.float32):
    """Adds a subgraph that applies `operator` to two scalars, or else gives the second."""
    body = Graph(model)
    a, b = body.input(dtype=dtype), body.input(dtype=dtype)
    body.returns(body.apply(operator, a, b) if operator else b)
    return model


@pytest.mark.parametrize(("function", "body"), list(enumerate(["ADD", "MULTIPLY", "MINIMUM", "MAXIMUM"], 1)))
def test_reduce_window(function, body):
    x = noise(6, 7, 3, low=0.5, high=1.5)
    for sizes, strides, dilations in ([2, 3, 1], [1, 2, 1], [1, 1, 1]), ([2, 2, 3], [3, 1, 2], [2, 3, 1]):
        using = options("ReduceWindow", reduceFunction=function)
        agree(model_of("REDUCE_WINDOW", x, scalar(1.1), *map(np.int64, (sizes, strides, dilations)), using=using), x)
        for fields in grid(baseDilations=[[1, 1, 1], [2, 1, 1]], padding=[[0] * 6, [1, 2, -1, 0, 0, 1]]):
            using = options(
                "StablehloReduceWindow",
                windowDimensions=sizes,
                windowStrides=strides,
                windowDilations=dilations,
                bodySubgraphIndex=1,
                **fields,
            )
            agree(with_body(model_of("STABLEHLO_REDUCE_WINDOW", x, scalar(1.1), using=using), f"STABLEHLO_{body}"), x)


@pytest.mark.parametrize(
    ("starts", "vector", "axes", "sizes", "collapsed", "offsets"),
    [
        ((2, 3, 2), 2, [1, 0], [1, 2, 2], [0], [2, 3]),
        ((2, 3), 0, [0, 2], [2, 5, 1], [2], [0, 2]),
        ((4, 1), 1, [0], [1, 5, 4], [0], [1, 2]),
        ((2, 3), 1, [0, 1, 2], [1, 1, 1], [0, 1, 2], []),
    ],
)
def test_boxes(starts, vector, axes, sizes, collapsed, offsets):
    indices = noise(*starts, low=0, high=6, dtype=np.int64)
    using = options(
        "StablehloGather",
        offsetDims=offsets,
        collapsedSliceDims=collapsed,
        startIndexMap=axes,
        indexVectorDim=vector,
        sliceSizes=sizes,
    )
    gathering = model_of("STABLEHLO_GATHER", X, indices, using=using, inputs=2)
    gathering.subgraphs[0].tensors[-1].shape = [1] * (len(starts) - 1 + len(offsets))  # LiteRT reads the rank
    agree(gathering, X, indices)
    updates = noise(*run_litert(serialize(gathering), [X, indices])[0].shape)
    using = options(
        "StablehloScatter",
        updateWindowDims=offsets,
        insertedWindowDims=collapsed,
        scatterDimsToOperandDims=axes,
        indexVectorDim=vector,
        updateComputationSubgraphIndex=1,
    )
    for body in None, "STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM":
        agree(
            with_body(model_of("STABLEHLO_SCATTER", X, indices // 2, updates, using=using, inputs=3), body),
            X,
            indices // 2,
            updates,
        )


def test_a_body_of_several_operators_is_refused():
    using = options("StablehloScatter", updateComputationSubgraphIndex=1)
    model = with_body(model_of("STABLEHLO_SCATTER", X, [0], X, using=using), "STABLEHLO_ADD")
    model.subgraphs[1].operators *= 2
    with pytest.raises(tercel.UnsupportedError, match="more than one operator"):
        tercel.Model.from_bytes(serialize(model))


def test_composite():
    main, parts = graphs(2)
    a, b = parts.input(X.shape), parts.input(X.shape)
    parts.returns(parts.apply("TANH", parts.apply("MUL", a, b)), parts.apply("NEG", b))
    x = main.input(X.shape)
    using = schema.StableHLOCompositeOptionsT("test.pair", parts.index, compositeAttributes=[0, 0, 0])
    main.returns(*main.add("STABLEHLO_COMPOSITE", [x, main.constant(-X)], [main.like(x), main.like(x)], using))
    agree(main.content(), X)


@pytest.mark.parametrize("count", [1, 2, 5])
def test_case(count):
    main, *branches = graphs(1 + count)
    for branch in branches:
        branch.returns(branch.apply("ADD", branch.input([2]), branch.constant(floats(1, branch.index))))
    index, x = main.input([1], np.int32), main.input([2])
    using = options("StablehloCase", branchSubgraphIndices=[branch.index for branch in branches])
    main.returns(main.apply("STABLEHLO_CASE", index, x, result=main.like(x), using=using))
    for chosen in range(-1, count + 1):
        agree(main.content(), np.int32([chosen]), noise(2))


@pytest.mark.parametrize("operator", ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL"])
def test_random_numbers_are_distributed_as_in_litert(operator):
    """The two generators differ, so the test is that of Kolmogorov and Smirnov, at a level of 1e-4."""
    count = 5000
    operands = (noise(2, 6), count) if operator == "MULTINOMIAL" else ([2, count],)
    using = options("Random", seed=3, seed2=4)
    result = np.int64 if operator == "MULTINOMIAL" else np.float32
    content = serialize(model_of(operator, *operands, using=using, result=result, inputs=0))
    interpreter = tercel.Interpreter(model_content=content)
    (first,), (second,), (theirs,) = run(interpreter, []), run(interpreter, []), run_litert(content, [])
    assert (first.dtype, first.shape) == (theirs.dtype, theirs.shape)
    assert (first != second).any()
    for ours, expected in zip(np.sort(first), np.sort(theirs), strict=True):
        gap = np.abs(np.searchsorted(ours, expected, "right") - np.searchsorted(expected, expected, "right")).max()
        assert gap / count < 2.23 * np.sqrt(2 / count)
