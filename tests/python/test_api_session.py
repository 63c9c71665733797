"""Model, Session and InferenceSession."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_array_equal
from numpy.typing import NDArray

import tercel
from conftest import WriteModel

GRID = np.arange(24, dtype=np.float32).reshape(4, 6)


@pytest.fixture
def path(write_model: WriteModel) -> Path:
    return write_model("""(float[rows,?] a, float[1] b) => (float[rows,?] sum, float[rows,?] product)
                          { sum = Add(a, b)  product = Mul(a, b) }""")


@pytest.fixture
def session(path: Path) -> tercel.InferenceSession:
    return tercel.InferenceSession(path)


def feed(a: Any, b: float = 2) -> dict[str, Any]:
    return {"a": a, "b": np.array([b], np.float32)}


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_sessions_share_a_model(path: Path, device: str) -> None:
    model = tercel.Model.load(path)
    assert model.format == "onnx"
    ports = [(port.name, port.dtype.name, port.shape) for port in model.inputs]
    assert ports == [("a", "float32", [-1, -1]), ("b", "float32", [1])]
    first, second = tercel.Session(model, device=device), tercel.Session(model, device=device, threads=1)
    del model
    assert second.device.startswith(device)
    assert second.threads == 1
    assert_array_equal(first.run(feed(GRID)), [GRID + 2, GRID * 2])
    assert_array_equal(second.run(feed(GRID, 3), ["product"]), [GRID * 3])


def test_loads_from_bytes_with_options(path: Path) -> None:
    options = tercel.SessionOptions()
    options.intra_op_num_threads = 2
    session = tercel.InferenceSession(path.read_bytes(), options, ["CUDAExecutionProvider", "CPUExecutionProvider"])
    assert session.get_providers() == ["CPUExecutionProvider"]
    assert_array_equal(session.run(None, feed(GRID))[0], GRID + 2)


def test_describes_ports_as_onnx_runtime_does(path: Path, session: tercel.InferenceSession) -> None:
    peer = onnxruntime.InferenceSession(path)
    expected = [(port.name, port.type, port.shape) for port in peer.get_inputs() + peer.get_outputs()]
    assert list(map(astuple, session.get_inputs() + session.get_outputs())) == expected


def test_returns_outputs_in_the_order_asked(session: tercel.InferenceSession) -> None:
    assert_array_equal(session.run(["product", "sum"], feed(GRID)), [GRID * 2, GRID + 2])
    assert_array_equal(session.run([], feed(GRID)), [GRID + 2, GRID * 2])


@pytest.mark.parametrize(
    "array",
    [GRID.T, GRID[::-1, ::-2], GRID[1:3, 2:5], GRID[:0], np.broadcast_to(GRID[0], (3, 6)), GRID[:, None, 2]],
    ids=["transposed", "reversed", "window", "empty", "broadcast and read-only", "column"],
)
def test_reads_any_strides(session: tercel.InferenceSession, array: NDArray[np.float32]) -> None:
    assert_array_equal(session.run(["sum"], feed(array))[0], array + 2, strict=True)


@pytest.mark.parametrize(
    "name", ["float", "float16", "double", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "bool"]
)
def test_passes_every_type(write_model: WriteModel, name: str) -> None:
    session = tercel.InferenceSession(write_model(f"({name}[4,6] x) => ({name}[6,4] y) {{ y = Transpose(x) }}"))
    array = GRID.astype("float32" if name == "float" else name)
    assert session.get_inputs()[0].type == f"tensor({name})"
    assert_array_equal(session.run(None, {"x": array})[0], array.T, strict=True)


@pytest.mark.parametrize("scalar", [np.int64(7), np.array(7, np.longlong)])
def test_takes_numpy_scalars(write_model: WriteModel, scalar: Any) -> None:
    session = tercel.InferenceSession(write_model("(int64 x) => (int64 y) { y = Neg(x) }"))
    assert_array_equal(session.run(None, {"x": scalar})[0], np.array(-7), strict=True)


def test_an_input_may_change_its_strides_type_and_shape_between_runs(session: tercel.InferenceSession) -> None:
    square = GRID[:, :4].copy()
    for array in (square, square + 1, square.T, square, square[::-1], square[:1], square[:1][::-1], square[1:2]):
        assert_array_equal(session.run(["sum"], feed(array))[0], array + 2, strict=True)
        for wrong in (array.astype(np.int32), array.astype(">f4")):
            with pytest.raises(tercel.InvalidArgumentError, match='input "a"'):
                session.run(None, feed(wrong))


@pytest.mark.parametrize("grid", [GRID, GRID.repeat(100, 0)], ids=["copied", "shared"])
def test_outputs_outlive_later_runs_and_the_session(path: Path, grid: NDArray[np.float32]) -> None:
    session = tercel.InferenceSession(path)
    rows = [session.run(None, feed(grid, b))[0][1] for b in range(4)]
    del session
    gc.collect()
    assert_array_equal(rows, [grid[1] + b for b in range(4)])


def test_reuses_the_storage_of_a_dropped_output(session: tercel.InferenceSession) -> None:
    large = GRID.repeat(100, 0)
    output = session.run(None, feed(large))[0]
    address = output.ctypes.data
    assert not output.flags.owndata
    del output
    assert session.run(None, feed(large))[0].ctypes.data == address


def test_an_output_may_be_the_next_input(session: tercel.InferenceSession) -> None:
    state = GRID
    for _ in range(3):
        state, product = session.run(None, feed(state))
    assert_array_equal([state, product], [GRID + 6, (GRID + 4) * 2])


def test_outputs_never_alias_inputs_or_weights(write_model: WriteModel) -> None:
    graph = "(float[4,6] x) => (float[4,6] y, float[2] c) { y = Identity(x)  c = Constant<value=float[2]{1,2}>() }"
    session = tercel.InferenceSession(write_model(graph))
    array = GRID.copy()
    for output in session.run(None, {"x": array}):
        output[...] = -1
    del output
    assert_array_equal(array, GRID)
    assert_array_equal(session.run(["c"], {"x": array})[0], [1, 2])


def test_keeps_no_input_alive(session: tercel.InferenceSession) -> None:
    array = GRID.copy()
    reference = weakref.ref(array)
    session.run(None, feed(array))
    del array
    assert reference() is None
    with pytest.raises(tercel.InvalidArgumentError, match='missing inputs: "a", "b"'):
        session.run(None, {})


def test_threads_may_share_a_session(session: tercel.InferenceSession) -> None:
    def work(rows: int) -> None:
        array = np.ones((rows, 5000), np.float32)
        for b in range(100):
            assert_array_equal(session.run(["sum"], feed(array, b))[0], array + b, strict=True)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(1, 5)))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (feed(GRID.astype(float)), r'input "a": expected float32\[\?,\?\], got float64\[4,6\]'),
        (feed(GRID[0]), r'input "a": expected float32\[\?,\?\], got float32\[6\]'),
        (feed("GRID"), 'input "a": expected a NumPy array, got str'),
        (feed(GRID.astype(complex)), 'input "a": arrays of type complex128'),
        (feed(GRID.astype(">f4")), 'input "a": arrays of type >f4'),
        (feed(np.frombuffer(bytes(9), np.float32, offset=1).reshape(1, 2)), 'input "a": .*not aligned'),
        (feed(np.zeros([1] * 9, np.float32)), 'input "a": .*8'),
        ({"a": GRID}, 'missing inputs: "b"'),
        ({**feed(GRID), "c": GRID}, '"c".*"a", "b"'),
        ({0: GRID}, "name must be a str, got 0"),
    ],
)
def test_names_what_is_wrong_with_an_input(session: tercel.InferenceSession, inputs: Any, message: str) -> None:
    with pytest.raises(tercel.Error, match=message):
        session.run(None, inputs)
    assert_array_equal(session.run(None, feed(GRID))[0], GRID + 2)


def test_lists_the_outputs_for_an_unknown_name(session: tercel.InferenceSession) -> None:
    with pytest.raises(ValueError, match=r'"total".*"sum", "product"'):
        session.run(["total"], feed(GRID))


def test_each_kind_of_failure_has_its_exception(tmp_path: Path, path: Path, write_model: WriteModel) -> None:
    with pytest.raises(tercel.FileError, match=r"absent\\xff.onnx.*No such file"):
        tercel.Model.load(tmp_path / "absent\udcff.onnx")
    with pytest.raises(tercel.InvalidModelError, match="truncated"):
        tercel.Model.from_bytes(path.read_bytes()[:50])
    with pytest.raises(tercel.UnsupportedError, match="Invented"):
        tercel.Model.load(write_model("(float[1] x) => (float[1] y) { y = Invented(x) }"))
    with pytest.raises(tercel.InvalidArgumentError, match="abacus"):
        tercel.Session(tercel.Model.load(path), device="abacus")
