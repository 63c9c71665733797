"""A pytest plugin that saves the small models which the tests load, as seeds for the fuzzers, under TERCEL_SEEDS."""

import contextlib
import hashlib
import io
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import onnx

import tercel

LARGEST_SEED = 16384


def save(fuzzer, content):
    folder = Path(os.environ["TERCEL_SEEDS"]) / fuzzer
    folder.mkdir(parents=True, exist_ok=True)
    if len(content) <= LARGEST_SEED:
        (folder / hashlib.sha256(content).hexdigest()[:16]).write_bytes(content)


def as_folder(content):
    """A zip in the package fuzzer's form of a folder."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    manifest = json.loads(archive.read("metadata/MANIFEST"))
    models = [archive.read(name) for name in manifest["models"]]
    manifest |= {"models": [str(number) for number in range(len(models))], "configs": []}
    return b"<next file>".join([json.dumps(manifest).encode(), *models])


def save_file(content):
    if content.startswith(b"PK"):
        save("package", content)
        with contextlib.suppress(Exception):  # the tests have broken ones too
            save("package", as_folder(content))
    else:
        save("tflite" if content[4:8] in (b"TFL3", b"CIR0") else "onnx", content)


def with_feed(content, feed):
    """Made-up inputs are rarely valid sizes or axes, so all small ones but the first become constants."""
    model = onnx.load_from_string(content)
    for index, port in enumerate(model.graph.input):
        value = feed.get(port.name)
        if not isinstance(value, np.ndarray):
            continue
        port.type.CopyFrom(onnx.helper.make_tensor_type_proto(port.type.tensor_type.elem_type, value.shape))
        if index > 0 and value.size <= 16:
            model.graph.initializer.append(onnx.numpy_helper.from_array(value, port.name))
    return model.SerializeToString()


def pytest_configure():
    native, start, run = tercel._native, tercel.InferenceSession.__init__, tercel.InferenceSession.run
    load, from_bytes = native.load, native.from_bytes

    def saving_load(path, *rest):
        with contextlib.suppress(Exception):  # whatever is wrong with the path, the test expects Tercel to say so
            if Path(path).is_file() and Path(path).stat().st_size <= LARGEST_SEED:
                save_file(Path(path).read_bytes())
        return load(path, *rest)

    def saving_from_bytes(content, *rest):
        if isinstance(content, bytes):
            save_file(content)
        return from_bytes(content, *rest)

    def noting_start(session, path_or_bytes, *rest, **options):
        start(session, path_or_bytes, *rest, **options)
        session.source = path_or_bytes

    def saving_run(session, output_names, input_feed, run_options=None):
        with contextlib.suppress(Exception):  # the source may be a path, or of another format
            if len(session.source) <= LARGEST_SEED:
                save("onnx", with_feed(session.source, input_feed))
        return run(session, output_names, input_feed, run_options)

    native.load, native.from_bytes = saving_load, saving_from_bytes
    tercel.InferenceSession.__init__, tercel.InferenceSession.run = noting_start, saving_run
