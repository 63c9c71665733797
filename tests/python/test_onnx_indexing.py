"""ONNX's operators that go by indices, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import helper

import tercel
from onnx_models import check, model_of, run_tercel
from operands import Array, floats, grid, noise, scalar

X = noise(3, 4, 5, 2)
REDUCTIONS = ["add", "mul", "min", "max"]


def coordinates(shape: tuple[int, ...], sizes: tuple[int, ...]) -> Array:
    return np.stack([noise(*shape, low=-size, high=size, dtype=np.int64, seed=i) for i, size in enumerate(sizes)], -1)


def test_gather_nd() -> None:
    for case in grid(batch=[0, 1, 2], depth=[1, 2], shape=[(), (6,), (2, 3)]):
        batch = case["batch"]
        indices = coordinates(X.shape[:batch] + case["shape"], X.shape[batch : batch + case["depth"]])
        check("GatherND", X, indices, batch_dims=batch)


def test_scatter_nd() -> None:
    for case in grid(depth=[1, 2, 4], reduction=REDUCTIONS):
        indices = coordinates((2, 6), X.shape[: case["depth"]])
        check("ScatterND", X, indices, noise(2, 6, *X.shape[case["depth"] :]), reduction=case["reduction"])


def test_scatter_nd_into_boxes_and_their_like() -> None:
    everywhere = np.moveaxis(np.indices(X.shape[:3]), 0, -1)
    for part in np.s_[:], np.s_[1:2], np.s_[:, 1:3], np.s_[1:, :2, 2:4], np.s_[:, :, ::2], np.s_[:, ::-1]:
        box = everywhere[part]
        for indices in box, box - X.shape[:3], box.swapaxes(1, 2).copy():
            check("ScatterND", X, np.ascontiguousarray(indices), noise(*indices.shape[:-1], 2))


def test_elements() -> None:
    for case in grid(axis=[0, 2, -1], dtype=[np.int32, np.int64]):
        size = X.shape[case["axis"]]
        indices = noise(2, 3, 5, 2, low=-size, high=size, dtype=case["dtype"])
        check("GatherElements", X, indices, axis=case["axis"])
        for reduction in REDUCTIONS:
            check("ScatterElements", X, indices, noise(*indices.shape), axis=case["axis"], reduction=reduction)
    check("Scatter", X, np.argsort(X, 1)[:, :2].copy(), noise(3, 2, 5, 2), axis=1, opset=9)


@pytest.mark.parametrize("index", [4, -5, 2**62])
@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize("operator", ["GatherND", "ScatterND", "GatherElements", "ScatterElements"])
def test_an_index_never_reaches_a_neighbour(operator: str, is_constant: bool, index: int) -> None:
    is_nd = operator.endswith("ND")
    inputs, weights = {"x": noise(3, 4)}, {"updates": noise(2) if is_nd else noise(2, 1)}
    (weights if is_constant else inputs)["indices"] = np.array([[1, 0], [1, index]] if is_nd else [[0], [index]])
    names = ["x", "indices", "updates"][: 3 if operator.startswith("Scatter") else 2]
    node = helper.make_node(operator, names, ["y"])
    node.attribute.extend([] if is_nd else [helper.make_attribute("axis", 1)])
    with pytest.raises(tercel.Error, match=str(index)):
        run_tercel(model_of([node], inputs, weights), inputs)


def test_cumulative_sum() -> None:
    for case in grid(exclusive=[0, 1], reverse=[0, 1]):
        for x, axis in (X, 1), (X, -1), (noise(1, 9, low=-9, high=9, dtype=np.int64), 0):
            check("CumSum", x, scalar(axis, np.int32), **case)


def test_triangles() -> None:
    for case in grid(upper=[0, 1], edge=[None, -1, 2, 9], dtype=[np.float32, np.int64, np.bool_]):
        edge = None if case["edge"] is None else scalar(case["edge"], np.int64)
        check("Trilu", noise(2, 4, 5, dtype=case["dtype"]), edge, upper=case["upper"])


def test_one_hot() -> None:
    for axis in 0, 1, -1:
        check("OneHot", noise(3, 7, low=-8, high=8, dtype=np.int64), scalar(5, np.int64), floats(-1, 2), axis=axis)
