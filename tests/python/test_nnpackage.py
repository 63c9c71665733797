"""nnpackages, as folders and as zips."""

import json
import zipfile

import numpy as np
import pytest

import tercel
from circle_models import as_circle
from conftest import tercel_command
from operands import assert_same, noise
from tflite_graphs import graphs
from tflite_models import Quantized, model_of, options, run, run_litert, serialize

X = noise(2, 4)


def shaped(model, shape):
    model.subgraphs[0].tensors[-1].shape = shape
    return serialize(model)


FIRST = shaped(model_of("FULLY_CONNECTED", X, noise(3, 4), noise(3), using=options("FullyConnected")), [2, 3])
SECOND = shaped(model_of("SUB", noise(2, 3), noise(2, 3), inputs=2), [2, 3])
LINKS = {
    "models": ["second.circle", "in/first.tflite"],
    "pkg-inputs": ["1:0:0", "0:0:1"],
    "pkg-outputs": ["0:0:0", "1:0:0"],
    "model-connect": [{"from": "1:0:0", "to": ["0:0:0"]}],
}


def members(**changes):
    manifest = {"major-version": "1", "minor-version": "3", "patch-version": "0", "configs": ["a.cfg"], **LINKS}
    manifest |= {key.replace("_", "-"): value for key, value in changes.items()}
    files = {"in/first.tflite": FIRST, "second.circle": as_circle(SECOND), "metadata/a.cfg": b"BACKENDS=cpu\n"}
    return files | {"metadata/MANIFEST": json.dumps(manifest).encode()}


def write_zip(path, files, prefix="", method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(prefix + name, content)
    return path


def write_folder(path, files):
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content)
    return path


@pytest.fixture(params=["folder", "zip", "stored zip of a folder"])
def pack(request, tmp_path):
    if request.param == "folder":
        return lambda files: write_folder(tmp_path / "package", files)
    settings = () if request.param == "zip" else ("name/", zipfile.ZIP_STORED)
    return lambda files: write_zip(tmp_path / "package.zip", files, *settings)


def test_connected_models_give_what_they_give_in_turn(pack):
    other = noise(2, 3, seed=1)
    (middle,) = run_litert(FIRST, [X])
    path = pack(members())
    assert tercel.Model.load(path).format == "nnpackage"
    assert_same(run(tercel.Interpreter(str(path)), [X, other]), [*run_litert(SECOND, [middle, other]), middle], "")


def test_without_connections_the_first_model_runs(pack):
    path = pack(members(models=["in/first.tflite", "second.circle"], pkg_inputs=[], pkg_outputs=[], model_connect=[]))
    assert_same(run(tercel.Interpreter(str(path)), [X]), run_litert(FIRST, [X]), "")


def test_the_command_takes_a_package(pack, tmp_path):
    np.save(tmp_path / "x.npy", X)
    path = pack(members(pkg_inputs=["1:0:0"], model_connect=[{"from": "1:0:0", "to": ["0:0:0", "0:0:1"]}]))
    assert "float32[2,3]" in tercel_command("run", path, tmp_path / "x.npy")


def chain(tmp_path, first, second):
    links = {"models": ["a", "b"], "pkg_inputs": ["0:0:0"], "pkg_outputs": ["0:0:0", "1:0:0"]}
    files = members(**links, model_connect=[{"from": "0:0:0", "to": ["1:0:0"]}]) | {"a": first, "b": second}
    return tercel.Interpreter(model_content=write_zip(tmp_path / "chain.zip", files).read_bytes())


def test_floats_are_quantized_on_their_way(tmp_path):
    second = serialize(model_of("DEQUANTIZE", Quantized(X.astype(np.int8), 0.25, 3)))
    assert_same(run(chain(tmp_path, shaped(model_of("NEG", X), [2, 4]), second), [X]), [-X, (-X * 4).round() / 4], "")
    with pytest.raises(tercel.InvalidModelError, match="is int32, but the input"):
        chain(tmp_path, serialize(model_of("CAST", X, result=np.int32)), second)


def test_each_model_has_its_own_state_and_control_flow(tmp_path):
    main, if_true, if_false = graphs(3)
    if_true.returns(if_true.apply("NEG", if_true.input([1])))
    if_false.returns(if_false.apply("SQUARE", if_false.input([1])))
    x, handle = main.input([1]), main.handle("total")
    total = main.apply("ADD", x, main.read(handle, [1]))
    main.assign(handle, total)
    is_low = main.apply("LESS", total, main.constant(np.float32([2])), result=main.tensor([1], np.bool_))
    main.returns(*main.branch(is_low, if_true, if_false, [total], [main.like(x)]))
    both = chain(tmp_path, main.content(), main.content())
    first, second = (tercel.Interpreter(model_content=main.content()) for _ in range(2))
    assert len({port["name"] for port in both.get_output_details()}) == 2
    for _ in range(4):
        middle = run(first, [np.float32([1])])
        np.testing.assert_equal(run(both, [np.float32([1])]), middle + run(second, middle))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"in/first.tflite": FIRST}, "metadata/MANIFEST: the nnpackage lacks this file"),
        ({"metadata/MANIFEST": b"{"}, "metadata/MANIFEST: it is not JSON"),
        ({"metadata/MANIFEST": b"[" * 200_000 + b"]" * 200_000}, '"models" must list'),
        (members(models="a"), '"models" is not a list'),
        (members(models=[1]), "where a string belongs"),
        (members(models=["second.circle", "gone"]), "gone: the nnpackage lacks this file"),
        (members(configs=["gone.cfg"]), "metadata/gone.cfg: the nnpackage lacks"),
        (members(models=["second.circle", "in/../../outside"]), "leads out of the package"),
        (members(models=["second.circle", "/outside"]), "leads out of the package"),
        (members(models=["second.circle", "metadata/a.cfg"]), "neither a TFLite nor a Circle"),
        (members() | {"second.circle": SECOND[:40]}, "second.circle: the TFLite file is truncated"),
        (members(model_types=["tvn", "tflite"]), 'model type "tvn"'),
        (members(major_version="2"), "major-version"),
        (members(pkg_inputs=["1:0"]), "is not model:subgraph:index"),
        (members(pkg_inputs=["2:0:0"]), "none of the 2 models"),
        (members(pkg_inputs=["1:0:1"]), "first.tflite has no input 1"),
        (members(pkg_inputs=["1:0:0"]), "nothing feeds input 1 of second.circle"),
        (members(pkg_inputs=["1:0:0", "0:0:0", "0:0:1"]), "is fed twice"),
        (members(pkg_outputs=[]), '"pkg-outputs" is missing'),
        (members(model_connect=[3]), 'lacks "from" or "to"'),
        (members(model_connect=[{"from": "0:0:0", "to": ["0:0:0"]}]), "in a circle"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_package_says_what_is_wrong(pack, files, cause):
    with pytest.raises((tercel.InvalidModelError, tercel.UnsupportedError), match=cause):
        tercel.Model.load(pack(files))


def test_a_link_cannot_leave_the_package(tmp_path):
    folder = write_folder(tmp_path / "package", members())
    (folder / "second.circle").rename(tmp_path / "outside")
    (folder / "second.circle").symlink_to(tmp_path / "outside")
    with pytest.raises(tercel.InvalidModelError, match="a link leads out"):
        tercel.Model.load(folder)


def test_a_zip_bomb_is_refused(tmp_path):
    with pytest.raises(tercel.UnsupportedError, match="above the limit unpacked="):
        tercel.Model.load(write_zip(tmp_path / "bomb.zip", members() | {"second.circle": bytes(65 << 20)}))


def test_a_damaged_zip_is_an_error_or_does_no_harm(tmp_path):
    content = write_zip(tmp_path / "package.zip", members()).read_bytes()
    values = [X, noise(2, 3)]
    expected = run(tercel.Interpreter(model_content=content), values)
    for at in range(1, len(content)):
        for damaged in content[:at], content[:at] + bytes([content[at] ^ 0x91]) + content[at + 1 :]:
            try:
                interpreter = tercel.Interpreter(model_content=damaged)
            except tercel.Error:
                continue
            np.testing.assert_equal(run(interpreter, values), expected)
