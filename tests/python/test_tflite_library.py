"""libtensorflowlite_c.so, through a C program and through ctypes. TFLite 2.17's own library prints the same."""

import ctypes
import subprocess
import threading

import numpy as np
import pytest

import tercel
from conftest import ENDLESS, ROOT
from operands import floats
from tflite_graphs import graphs
from tflite_models import Quantized, model_of, options, serialize


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder, library = tmp_path_factory.mktemp("tflite"), tercel.tflite_library()
    source = ROOT / "tests/c/tflite_program.c"
    linking = [f"-L{library.parent}", f"-Wl,-rpath,{library.parent}", "-ltensorflowlite_c"]
    subprocess.run(["cc", "-Wall", "-Werror", source, "-o", folder / "program", *linking], check=True)

    def run(content, *arguments):
        (folder / "model.tflite").write_bytes(content)
        words = [folder / "program", folder / "model.tflite", *arguments]
        result = subprocess.run(words, capture_output=True, text=True, timeout=60)
        return result.stdout.splitlines() if result.returncode == 0 else result.stderr

    return run


def test_resizes_a_fixed_batch(program):
    content = serialize(model_of("ADD", np.zeros((1, 3), np.float32), floats(10, 20, 30)))
    assert program(content, "2") == ["t0 FLOAT32 2 3", *["t2 FLOAT32 2 3", "= 10 21 32 13 24 30"] * 2]


def test_gives_the_quantization(program):
    result = Quantized(np.zeros(0, np.int8), 0.25, -3)
    content = serialize(model_of("RELU", Quantized(np.zeros(5, np.int8), 0.5, 1), result=result))
    assert program(content)[:3] == ["t0 INT8 5 scale 0.5 zero 1", "t1 INT8 5 scale 0.25 zero -3", "= -3 -3 -1 1 3"]


def test_an_outputs_shape_may_depend_on_the_data(program):
    content = serialize(
        model_of(
            "UNIQUE", np.zeros(7, np.float32), using=options("Unique", idxOutType=2), result=[np.float32, np.int32]
        )
    )
    assert program(content)[1:5] == ["t1 FLOAT32 5", "= 0 1 2 3 4", "t2 INT32 7", "= 0 1 2 3 4 0 1"]


def test_a_signature_shares_the_variables(program):
    main, setup = graphs(2)
    setup.assign(setup.handle("total"), setup.constant(floats(10, 10, 10)))
    main.call_once(setup)
    x, handle = main.input([3]), main.handle("total")
    total = main.apply("ADD", x, main.read(handle, [3]))
    main.assign(handle, total)
    main.returns(total)
    main.sign("count", {"step": x}, {"sum": total})
    lines = program(main.content())
    assert lines[2::2] == ["= 10 11 12", "= 10 12 14", "= 10 13 16"]
    assert lines[5].startswith("signature count gives sum: ")


def test_says_why_a_model_is_refused(program):
    assert "neither a TFLite nor an ONNX model" in program(b"no model at all")
    assert "do not broadcast" in program(serialize(model_of("ADD", floats(1, 2), floats(1, 2))), "3")


@pytest.fixture
def call():
    """Calls `TfLite` + name. Pointers and statuses both come back as numbers."""
    library = ctypes.CDLL(tercel.tflite_library())

    def call(name, *arguments, gives=ctypes.c_void_p):
        function = getattr(library, f"TfLite{name}")
        function.restype = gives
        return function(*(ctypes.c_void_p(x) if isinstance(x, int) else x for x in arguments))

    return call


def test_another_thread_cancels_an_invocation(call, write_model):
    settings = call("InterpreterOptionsCreate")
    call("InterpreterOptionsEnableCancellation", settings, 1)
    interpreter = call("InterpreterCreate", call("ModelCreateFromFile", bytes(write_model(ENDLESS))), settings)
    assert call("InterpreterAllocateTensors", interpreter, gives=ctypes.c_int) == 0
    statuses = []
    worker = threading.Thread(
        target=lambda: statuses.append(call("InterpreterInvoke", interpreter, gives=ctypes.c_int))
    )
    worker.start()
    while worker.is_alive():
        call("InterpreterCancel", interpreter)
        worker.join(0.01)
    assert statuses == [8]


def test_takes_xnnpacks_delegate_and_no_other(call, write_model, capfd):
    model = call("ModelCreateFromFile", bytes(write_model("(float[1] x) => (float[1] y) { y = Neg(x) }")))
    settings = call("InterpreterOptionsCreate")
    call("InterpreterOptionsAddDelegate", settings, call("XNNPackDelegateCreate", None))
    assert call("InterpreterCreate", model, settings)
    call("InterpreterOptionsAddDelegate", settings, ctypes.create_string_buffer(64))
    assert not call("InterpreterCreate", model, settings)
    assert "takes no delegates" in capfd.readouterr().err
