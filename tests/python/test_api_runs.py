"""What Session adds to a plain run: DLPack, the caller's outputs, stopping, background runs, reports and pickles."""

import contextlib
import multiprocessing
import pickle
import signal
import threading
import weakref

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import tercel
from conftest import DIGITS, ENDLESS
from operands import floats
from tflite_graphs import graphs

GRID = np.arange(24, dtype=np.float32).reshape(4, 6)


class Foreign:
    """A tensor of another library: all that it has is DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@contextlib.contextmanager
def signalled(number, handler):
    """Another thread sends the signal, which it can only do while a run has released the GIL."""
    before = signal.signal(number, handler)
    threading.Timer(0.3, signal.raise_signal, [number]).start()
    try:
        yield
    finally:
        signal.signal(number, before)


@pytest.fixture
def model(write_model):
    return tercel.Model.load(
        write_model("(float[?,?] x) => (float[?,?] y, float[?,?] z) { y = Neg(x)  z = Add(x, x) }")
    )


@pytest.fixture
def endless(write_model):
    return tercel.Model(write_model(ENDLESS))


@pytest.mark.parametrize("seed", range(20))
def test_reads_and_writes_any_view_through_dlpack(model, seed):
    random = np.random.default_rng(seed)

    def view():
        steps = random.choice([1, 2, -1, -3], 2)
        return random.standard_normal((15, 15), np.float32).transpose(random.permutation(2))[:: steps[0], :: steps[1]][
            :4, :5
        ]

    session, x, target = tercel.Session(model), view(), view()
    y, z = session.run({"x": Foreign(x)}, out={"y": Foreign(target)})
    assert np.shares_memory(y, target)
    assert_array_equal([target, z], [-x, 2 * x])
    assert_array_equal(session.run({"x": GRID})[0], -GRID)
    assert_array_equal(target, -x)


@pytest.mark.parametrize(
    ("out", "message"),
    [
        ({"y": np.broadcast_to(GRID, GRID.shape)}, 'output "y": the array is read-only'),
        ({"z": GRID.copy(), "y": GRID[:1].copy()}, r'output "y" is \[4,6\]'),
        ({"y": GRID.astype(float)}, 'output "y": expected float32'),
        ({"y": Foreign(GRID.astype(">f4"))}, 'output "y": cannot read this .*Foreign'),
    ],
)
def test_a_refused_output_leaves_no_binding(model, out, message):
    session = tercel.Session(model)
    with pytest.raises(tercel.InvalidArgumentError, match=message):
        session.run({"x": GRID}, out=out)
    assert_array_equal(session.run({"x": GRID.T}), [-GRID.T, 2 * GRID.T])


def test_a_timeout_ends_a_run(endless):
    session = tercel.Session(endless)
    with pytest.raises(tercel.CancelledError):
        session.run({"x": floats(1)}, timeout=0.01)
    with pytest.raises(tercel.InvalidArgumentError, match="timeout"):
        session.run({"x": floats(1)}, timeout=np.nan)
    assert np.isnan(session.run({"x": floats(-1)}, timeout=np.inf))


@pytest.mark.parametrize(
    "run",
    [
        lambda model: tercel.Session(model).run({"x": floats(1)}),
        lambda model: tercel.Session(model).run_async({"x": floats(1)}).result(),
        lambda model: tercel.InferenceSession(model).run(None, {"x": floats(1)}),
    ],
)
def test_ctrl_c_ends_a_run(endless, run):
    with pytest.raises(KeyboardInterrupt), signalled(signal.SIGINT, signal.default_int_handler):
        run(endless)


def test_ctrl_c_ends_an_invocation_after_brief_ones(write_model):
    interpreter = tercel.Interpreter(write_model(ENDLESS))
    interpreter.allocate_tensors()
    x = interpreter.tensor(interpreter.get_input_details()[0]["index"])()
    x[0] = -1
    for _ in range(3):
        interpreter.invoke()
    x[0] = 1
    with pytest.raises(KeyboardInterrupt), signalled(signal.SIGINT, signal.default_int_handler):
        interpreter.invoke()


def test_a_session_refuses_a_call_from_its_own_run(endless):
    session = tercel.Session(endless)
    with (
        pytest.raises(tercel.Error, match="within its own run"),
        signalled(signal.SIGUSR1, lambda *_: session.reset_state()),
    ):
        session.run({"x": floats(1)})


def test_background_runs_hold_their_inputs_and_their_session(model):
    session = tercel.Session(model)
    session.run({"x": GRID})
    runs = [session.run_async({"x": GRID + i}, ["z"]) for i in range(8)]
    del session
    assert_array_equal([run.result()[0] for run in runs], [2 * (GRID + i) for i in range(8)])


def test_a_background_run_can_be_cancelled_or_dropped(endless):
    session, x = tercel.Session(endless), floats(1)
    run = session.run_async({"x": x})
    assert not run.wait(0.01)
    run.cancel()
    with pytest.raises(tercel.CancelledError):
        run.result()
    run, reference = session.run_async({"x": x}), weakref.ref(x)
    del run, x
    assert reference() is None


def test_reports(model):
    session = tercel.Session(model, device="cpu")
    steps = session.profile({"x": GRID}, runs=2)
    assert {name for step in steps for name in step.nodes} == {node.node for node in session.placement()}
    assert {(node.op, node.device) for node in session.placement()} == {("Neg", "cpu"), ("Add", "cpu")}
    assert session.memory_use().arena >= session.memory_use().peak_live


def test_a_pickle_needs_no_file(write_model):
    path = write_model(
        "(float[1] x, float[1] sum) => (float[1] next, float[1] y) { next = Add(x, sum)  y = Neg(next) }"
    )
    session = tercel.Session(tercel.Model.load(path), threads=1)
    session.pair("sum", "next", floats(10))
    session.run({"x": floats(1)})
    pickled = pickle.dumps(session)
    path.unlink()
    twin = pickle.loads(pickled)
    assert (twin.threads, twin.run({"x": floats(1)})) == (1, [-12])
    twin.reset_state()
    assert twin.run({"x": floats(1)}) == [-11]


def test_a_model_of_several_files_pickles_as_its_path(write_model, tmp_path, monkeypatch):
    model = onnx.load(write_model("(float[4,6] x) => (float[4,6] y) { y = Add(x, w) }"))
    model.graph.initializer.append(onnx.numpy_helper.from_array(GRID, "w"))
    onnx.save(model, tmp_path / "split.onnx", save_as_external_data=True, size_threshold=0)
    monkeypatch.chdir(tmp_path)
    pickled = pickle.dumps(tercel.InferenceSession("split.onnx"))
    monkeypatch.chdir("/")
    assert_array_equal(pickle.loads(pickled).run(None, {"x": GRID}), [2 * GRID])


def test_derived_models_pickle():
    [main] = graphs(1)
    x = main.input([2])
    inner = main.apply("NEG", x)
    main.returns(main.apply("ABS", inner))
    main.sign("minus", {"x": x}, {"y": inner})
    model = tercel.Model.from_bytes(main.content())
    wider = pickle.loads(pickle.dumps(model.resizable().with_outputs([inner]).with_outputs([x])))
    assert_array_equal(tercel.Session(wider).run({"t0_0": floats(-3)}), [[3], [3], [-3]])
    signature = pickle.loads(pickle.dumps(tercel.Session(model).signature("minus")))
    assert_array_equal(signature.run({"x": floats(1, 2)}), [[-1, -2]])


def read_digit(session, frame):
    return session.run({"image": frame})[0]


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_session_goes_to_other_processes(start):
    session = tercel.Session(
        tercel.ImageInput(tercel.Model.load(DIGITS / "digits.onnx"), "image").model, device="cpu", threads=2
    )
    frames = np.random.default_rng(0).integers(0, 256, (2, 900, 900, 3), np.uint8)
    expected = [read_digit(session, frame) for frame in frames]
    with multiprocessing.get_context(start).Pool(1) as pool:
        assert_array_equal(pool.starmap_async(read_digit, [(session, frame) for frame in frames]).get(120), expected)


def test_names_need_not_be_utf8(write_model):
    content = write_model("(float[ZZ] QQ) => (float[ZZ] RR) { RR = Neg(QQ) }").read_bytes()
    for old, new in {b"QQ": b"\xffq", b"RR": b"r\xc3", b"ZZ": b"\x80z"}.items():
        content = content.replace(old, new)
    session = tercel.InferenceSession(content)
    assert (session.get_inputs()[0].name, session.get_inputs()[0].shape) == ("\udcffq", ["\udc80z"])
    assert session.run([session.get_outputs()[0].name], {"\udcffq": floats(1)}) == [-1]
    assert tercel.Interpreter(model_content=content).get_output_details()[0]["name"] == "r\udcc3"
