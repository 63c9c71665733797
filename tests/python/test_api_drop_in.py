"""Programs for ONNX Runtime and for LiteRT give the same on Tercel as on those."""

import queue
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from ai_edge_litert import interpreter as litert
from numpy.testing import assert_array_equal, assert_equal

import tercel
from conftest import ENDLESS
from operands import floats
from tflite_graphs import graphs

GRID = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture
def path(write_model):
    path = write_model("(float[n,3] x) => (float[n,3] y, float[n,3] z) { y = Neg(x)  z = Add(x, x) }")
    model = onnx.load(path)
    model.producer_name, model.domain, model.doc_string, model.model_version = "me", "org.test", "about", 7
    model.graph.doc_string = "about the graph"
    onnx.helper.set_model_props(model, {"character": "a\n\u5b57", "empty": ""})
    onnx.save(model, path)
    return path


def with_options(ort, path):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.log_severity_level, options.enable_cpu_mem_arena, options.inter_op_num_threads = 3, False, 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = ort.InferenceSession(
        path, options, [("CPUExecutionProvider", {"arena_extend_strategy": "kSameAsRequested"})]
    )
    entry = session.get_session_options().get_session_config_entry("session.intra_op.allow_spinning")
    return entry, session.get_providers(), ort.get_device(), session.run(["z"], {"x": [[1, 2, 3]]}, ort.RunOptions())


def with_metadata(ort, path):
    metadata = ort.InferenceSession(path).get_modelmeta()
    return [getattr(metadata, name) for name in tercel.Metadata._fields]


def with_values(ort, path):
    session, x = ort.InferenceSession(path), ort.OrtValue.ortvalue_from_numpy(GRID.copy())
    x.update_inplace(GRID + 1)
    [y] = session.run_with_ort_values(["y"], {"x": x})
    facts = y.shape(), y.data_type(), y.element_type(), y.device_name(), y.is_tensor(), y.tensor_size_in_bytes()
    return facts, y.numpy(), session.run(None, {"x": y})


def with_binding(ort, path):
    session = ort.InferenceSession(path)
    binding, x, y = session.io_binding(), GRID.copy(), np.zeros_like(GRID)
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("z")
    binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
    x += 1
    session.run_with_iobinding(binding)
    results = [y.copy(), binding.copy_outputs_to_cpu()]
    binding.clear_binding_outputs()
    z = ort.OrtValue.ortvalue_from_shape_and_type([1, 3], np.float32)
    binding.bind_cpu_input("x", GRID[1:])
    binding.bind_ortvalue_output("z", z)
    session.run_with_iobinding(binding)
    return results, z.numpy().copy(), binding.get_outputs()[0].data_ptr() == z.data_ptr()


def with_a_callback(ort, path):
    options, results = ort.SessionOptions(), queue.Queue()
    options.intra_op_num_threads = 2
    session = ort.InferenceSession(path, options)
    session.run_async(
        ["y"], {"x": GRID}, lambda outputs, *rest: results.put(([x.copy() for x in outputs], rest)), "mine"
    )
    return results.get(timeout=60)


@pytest.mark.parametrize("program", [with_options, with_metadata, with_values, with_binding, with_a_callback])
def test_a_program_for_onnx_runtime(path, program):
    assert_equal(program(tercel.onnxruntime, path), program(onnxruntime, path))


@pytest.mark.parametrize("names", [tercel.onnxruntime, onnxruntime.capi.onnxruntime_pybind11_state])
def test_onnx_runtimes_exceptions(path, names):
    ort = names if names is tercel.onnxruntime else onnxruntime
    with pytest.raises(names.NoSuchFile):
        ort.InferenceSession(path.with_name("absent.onnx"))
    with pytest.raises(names.InvalidProtobuf):
        ort.InferenceSession(b"no model at all")
    with pytest.raises(names.InvalidArgument):
        ort.InferenceSession(path).run(None, {"x": GRID.T})


def test_says_what_it_will_not_do(path):
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session = tercel.InferenceSession(path, providers=[("CUDAExecutionProvider", {})])
    with pytest.warns(UserWarning, match="no file for the option enable_profiling"):
        tercel.InferenceSession(path, tercel.SessionOptions(enable_profiling=True))
    with pytest.raises(tercel.UnsupportedError, match="cuda"):
        session.io_binding().bind_output("y", "cuda")
    with pytest.raises(ValueError, match='input "x": cannot read this list'):
        session.run(None, {"x": [[1, 2, 3], [4]]})
    with pytest.raises(ValueError, match=r"libedgetpu\.so"):
        tercel.litert.load_delegate("libedgetpu.so.1")


def test_terminate_ends_a_run(write_model):
    options, results = tercel.RunOptions(), queue.Queue()
    session = tercel.InferenceSession(write_model(ENDLESS))
    session.run_async(None, {"x": floats(1)}, lambda *result: results.put(result), None, options)
    options.terminate = True
    assert "cancelled" in results.get(timeout=60)[2]


@pytest.fixture
def content():
    """Its tensors are x, a constant, their sum, and the magnitude of that."""
    [main] = graphs(1)
    main.returns(main.apply("ABS", main.apply("ADD", main.input([1, 3]), main.constant(floats(-1, -2, -3)))))
    return main.content()


def with_views(interpreter):
    interpreter.allocate_tensors()
    x, y = interpreter.tensor(0), interpreter.tensor(3)
    for row in GRID:
        x()[0] = row
        interpreter.invoke()
        yield y().copy(), interpreter.get_tensor(0)


def with_a_fixed_size_changed(interpreter):
    with pytest.raises(RuntimeError):
        interpreter.resize_tensor_input(0, [2, 3], strict=True)
    interpreter.resize_tensor_input(0, [2, 4])
    with pytest.raises(RuntimeError):
        interpreter.allocate_tensors()
    interpreter.resize_tensor_input(0, [2, 3])
    with pytest.raises(RuntimeError):
        interpreter.invoke()
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, list(GRID))
    interpreter.invoke()
    yield interpreter.get_tensor(3), interpreter.get_input_details(), interpreter.get_output_details()


def with_inner_tensors(interpreter):
    interpreter.allocate_tensors()
    yield interpreter.get_tensor_details(), interpreter.get_tensor(1)
    for step in range(4):
        interpreter.set_tensor(0, GRID[:1] * step)
        interpreter.invoke()
        yield interpreter.get_tensor(2), interpreter.get_tensor(3), interpreter.get_output_details()


@pytest.mark.filterwarnings("ignore:.*experimental_preserve_all_tensors")
@pytest.mark.parametrize("program", [with_views, with_a_fixed_size_changed, with_inner_tensors])
def test_a_program_for_litert(content, program):
    def results(api):
        plain = api.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        return list(program(api.Interpreter(None, content, [], 1, plain, experimental_preserve_all_tensors=True)))

    assert_equal(results(tercel.litert), results(litert))


def test_a_view_outlives_its_tensor_and_may_be_its_value(content):
    interpreter = tercel.Interpreter(model_content=content)
    interpreter.allocate_tensors()
    view = interpreter.tensor(0)()
    view[...] = GRID[1]
    interpreter.set_tensor(0, view[:, ::-1])
    del interpreter
    assert_array_equal(view, [[5, 4, 3]])


def test_an_inner_tensor_of_a_model_with_variables_is_refused():
    [main] = graphs(1)
    handle = main.handle("last")
    main.assign(handle, inner := main.apply("NEG", main.input([1])))
    main.returns(main.read(handle, [1]))
    interpreter = tercel.Interpreter(model_content=main.content())
    interpreter.allocate_tensors()
    with pytest.raises(tercel.UnsupportedError, match="variables"):
        interpreter.get_tensor(inner)


def test_install_as():
    program = """if True:
        import importlib.util, sys, tercel
        assert not {"onnxruntime", "tflite_runtime", "ai_edge_litert"} & set(sys.modules)
        tercel.install_as("onnxruntime", "tflite_runtime")
        tercel.install_as("ai_edge_litert", "onnxruntime")
        import onnxruntime, tflite_runtime.interpreter as tflite
        from ai_edge_litert.interpreter import Interpreter, load_delegate
        from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
        assert onnxruntime.InferenceSession is tercel.InferenceSession and onnxruntime.__version__ > "1.2"
        assert tflite.Interpreter is Interpreter is tercel.Interpreter
        assert InvalidArgument is tercel.InvalidArgumentError
        assert importlib.util.find_spec("onnxruntime") and not importlib.util.find_spec("onnxruntime.quantization")
    """
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(("name", "message"), [("onnxruntime", "imported already"), ("torch", "cannot stand in")])
def test_install_as_refuses(name, message):
    with pytest.raises(tercel.InvalidArgumentError, match=message):
        tercel.install_as("tflite_runtime", name)
    assert "tflite_runtime" not in sys.modules
