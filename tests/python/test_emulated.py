"""Trained models give the same results on other CPUs, under qemu. TERCEL_AARCH64_CLI is the cross-built command."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from conftest import DIGITS, ROOT

MODELS = ROOT.parent / "shared" / "models"
LEVELS = {"cortex-a53": "neon", "cortex-a76": "dotprod", "max": "i8mm", "Nehalem": "sse2"}

pytestmark = pytest.mark.skipif("TERCEL_AARCH64_CLI" not in os.environ, reason="TERCEL_AARCH64_CLI is not set")


def scores(cpu: str | None, model: Path, folder: Path, precision: str = "exact") -> np.ndarray:
    if not model.exists():
        pytest.skip(f"{model} is not there")
    command = [os.environ["TERCEL_CLI"]]
    if cpu == "Nehalem":
        command = ["qemu-x86_64", "-cpu", cpu, *command]
    elif cpu:
        command = ["qemu-aarch64", "-cpu", cpu, "-L", "/usr/aarch64-linux-gnu", os.environ["TERCEL_AARCH64_CLI"]]
    command += ["run", model, DIGITS / "sample.png", "--precision", precision, "--output", folder / str(cpu)]
    if model.parent == MODELS:  # the labels inside a model would need minizip for AArch64
        command += ["--labels", MODELS.parent / "inputs" / "imagenet_labels.txt"]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=300).stdout
    assert cpu is None or f"cpu ({LEVELS[cpu]})" in printed
    [file] = (folder / str(cpu)).iterdir()
    return np.load(file)


@pytest.mark.parametrize("cpu", LEVELS)
@pytest.mark.parametrize("model", ["mobilenet_v2_100_224_int8.tflite", "mobilenet_v1_025_224_uint8.tflite"])
def test_integers_are_identical(model: str, cpu: str, tmp_path: Path) -> None:
    np.testing.assert_array_equal(scores(cpu, MODELS / model, tmp_path), scores(None, MODELS / model, tmp_path))


@pytest.mark.parametrize(
    ("cpu", "precision"), [*((cpu, "exact") for cpu in LEVELS), ("cortex-a76", "fast"), ("max", "fast")]
)
@pytest.mark.parametrize(
    "model", [DIGITS / "digits.onnx", MODELS / "mobilenet_v1_025_224_f32.tflite"], ids=lambda path: path.name
)
def test_floats_agree(model: Path, cpu: str, precision: str, tmp_path: Path) -> None:
    found, expected = scores(cpu, model, tmp_path, precision), scores(None, model, tmp_path)
    assert np.sqrt(np.mean((found - expected) ** 2)) <= {"exact": 1e-5, "fast": 2e-2}[precision] * abs(expected).max()
    assert found.argmax() == expected.argmax()
