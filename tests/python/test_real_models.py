"""Published models, which are not part of the project: they are read from models/ and inputs/ in ../shared."""

import pytest
from ai_edge_litert.interpreter import Interpreter
from numpy.testing import assert_equal

import accuracy
import suite
import tercel
from conftest import ROOT, tercel_command

FILES = ROOT.parent / "shared"
VISION = suite.read_suite(suite.SUITE, ["vision"])
SMALL_QUANTIZED = suite.read_suite(
    suite.SUITE,
    ["micro_kws_q", "kws_dscnn", "micro_speech", "anomaly", "vww", "resnet8_cifar10_int8", "mobilenet_v1_025_224_u"],
)
STREAMING = suite.read_suite(suite.SUITE, ["streaming", "mnist_lstm_int8"])
MIXED = suite.read_suite(suite.SUITE, ["selfie", "blazeface_full", "squeezenet"])

pytestmark = pytest.mark.skipif(not (FILES / "models").is_dir(), reason=f"the published models are not in {FILES}")


@pytest.fixture(autouse=True)
def use_files(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TERCEL_BENCH_FILES", str(FILES))


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("case", VISION + SMALL_QUANTIZED + MIXED, ids=lambda case: case.model)
def test_agrees_with_the_oracle(case: suite.Case, threads: int) -> None:
    distance, limit = accuracy.check(case, threads, steps=2)
    assert distance <= limit < float("inf")


@pytest.mark.parametrize("case", STREAMING, ids=lambda case: case.model)
def test_agrees_with_the_oracle_over_many_calls(case: suite.Case) -> None:
    distance, limit = accuracy.check(case, threads=1, steps=20)
    assert distance <= limit < float("inf")


@pytest.mark.parametrize("model", [case.model for case in VISION + SMALL_QUANTIZED if case.model.endswith(".tflite")])
def test_details_are_those_of_litert(model: str) -> None:
    ours, theirs = (load(str(FILES / "models" / model)) for load in (tercel.Interpreter, Interpreter))
    for interpreter in ours, theirs:
        interpreter.allocate_tensors()
    assert_equal(ours.get_input_details(), theirs.get_input_details())
    assert_equal(ours.get_output_details(), theirs.get_output_details())


def test_sees_a_cheeseburger() -> None:
    output = tercel_command(
        *("run", FILES / "models/mobilenet_v1_025_224_f32.tflite", FILES / "inputs/burger.jpg"),
        *("--labels", FILES / "inputs/imagenet_labels.txt", "--mean", 127.5, "--std", 127.5, "--top", 1),
    )
    assert "cheeseburger (class 934)" in output


def test_a_model_with_metadata_needs_no_option() -> None:
    output = tercel_command("run", FILES / "models/mobilenet_v2_100_224_int8.tflite", FILES / "inputs/grace_hopper.bmp")
    assert "military uniform (class 653)" in output.splitlines()[2]
