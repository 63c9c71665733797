"""Every function of the two C libraries returns, in silence, whichever argument is NULL or out of range.

The calls are made in a process of their own, by this file as a program.
"""

import ctypes
import re
import subprocess
import sys
from pathlib import Path

import tercel

ROOT = Path(__file__).resolve().parents[2]
MODEL = bytes(ROOT / "examples/digits/digits.onnx")
NULL = ctypes.c_void_p()


def prototypes(path, prefix):
    """Each function's name and parameters."""
    source = re.sub(r"/\*.*?\*/", "", (ROOT / path).read_text(), flags=re.DOTALL)
    found = re.findall(rf"^\w[\w *]* \*?({prefix}\w+)\(([^)]*)\)", source, re.MULTILINE)
    return [(name, [part.strip() for part in parts.split(",") if part not in ("", "void")]) for name, parts in found]


def choices(parameter, handles):
    """A harmless argument, and then the wrong ones."""
    words = re.findall(r"\w+", parameter.replace("const ", ""))
    if parameter.count("*") == 1 and words[0] in handles:
        return [handles[words[0]], NULL]
    if "*" in parameter:
        return [ctypes.create_string_buffer(4096), NULL]
    if words[0] == "double":
        return [ctypes.c_double(value) for value in (0, -1, float("nan"), float("inf"))]
    if words[0] in ("Reporter", "tercel_operator_function"):
        return [NULL]
    # The length of an array cannot be checked, unless the array is NULL.
    is_length = words[-1] in ("count", "bytes")
    return [ctypes.c_int64(value) for value in ((1, 0) if is_length else (0, -1, 1 << 20))]


def misuse(library, functions, new_handles):
    for name, parameters in functions:
        counts = [len(choices(parameter, {})) for parameter in parameters]
        for wrong, turn in [(0, 0), *((at, turn) for at, count in enumerate(counts) for turn in range(1, count))]:
            handles = new_handles()
            print(name, wrong, turn, flush=True)
            library[name](*(choices(one, handles)[turn if at == wrong else 0] for at, one in enumerate(parameters)))


def misuse_tercel():
    library = ctypes.CDLL(str(Path(tercel.tflite_library()).with_name("libtercel.so")))

    def make(name, *arguments):
        made = ctypes.c_void_p()
        assert library[name](*arguments, ctypes.byref(made)) == 0, name
        return made

    def new_handles():
        model = make("tercel_model_load", MODEL)
        session = make("tercel_session_create", model, NULL)
        tensor = make("tercel_tensor_create", NULL, ctypes.create_string_buffer(4096), NULL)
        return {
            "tercel_model": model,
            "tercel_session": session,
            "tercel_tensor": tensor,
            "tercel_mapping": make("tercel_tensor_map", tensor, 0),
            "tercel_device": make("tercel_device_named", b"cpu"),
            "tercel_list": make("tercel_model_signature_names", model),
            "tercel_run": make("tercel_session_run_async", session, NULL),
            "tercel_image_input": make("tercel_image_input_create", model, ctypes.c_size_t(0), NULL),
        }

    # These take foreign pointers, which can only be told from NULL.
    foreign = ("tercel_release", "tercel_device_from_opencl")
    for name in foreign:
        library[name](NULL, NULL, ctypes.byref(ctypes.c_void_p()))
    functions = prototypes("include/tercel/tercel.h", "tercel_")
    misuse(library, [function for function in functions if function[0] not in foreign], new_handles)


def misuse_tflite():
    library = ctypes.CDLL(str(tercel.tflite_library()))
    reporter = ctypes.CFUNCTYPE(None)(lambda: None)

    def make(name, *arguments):
        function = library[name]
        function.restype = ctypes.c_void_p
        made = function(*arguments)
        assert made, name
        return ctypes.c_void_p(made)

    def new_handles():
        model, options = make("TfLiteModelCreateFromFile", MODEL), make("TfLiteInterpreterOptionsCreate")
        library.TfLiteInterpreterOptionsSetErrorReporter(options, reporter, NULL)
        interpreter = make("TfLiteInterpreterCreate", model, options)
        return {
            "File": model,
            "Options": options,
            "Interpreter": interpreter,
            "SignatureRunner": interpreter,
            "TensorFields": make("TfLiteInterpreterGetInputTensor", interpreter, 0),
            "CpuDelegate": make("TfLiteXNNPackDelegateCreate", NULL),
        }

    functions = prototypes("src/c_api/tflite/api.cpp", "TfLite")
    misuse(library, [function for function in functions if function[1]], new_handles)


def called_in(which):
    """The functions that were called, and the lines on the standard error stream."""
    result = subprocess.run([sys.executable, __file__, which], capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, (result.stdout.splitlines()[-1:], result.stderr)
    return {line.split()[0] for line in result.stdout.splitlines()}, result.stderr.splitlines()


def test_tercels_api():
    called, printed = called_in("tercel")
    assert len(called) > 70
    assert all(name.startswith("tercel_") for name in called)
    assert printed == []


def test_tflites_api():
    """As with TFLite's own, a model that fails to load without a reporter is reported on the standard error stream."""
    called, printed = called_in("tflite")
    assert len(called) > 50
    assert all(line.startswith("ERROR: ") for line in printed)


if __name__ == "__main__":
    {"tercel": misuse_tercel, "tflite": misuse_tflite}[sys.argv[1]]()
