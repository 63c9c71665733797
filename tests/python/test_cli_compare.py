"""`tercel compare`. The CPU's sums have another order than the reference's, which a tolerance of 0 shows."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from conftest import DEVICE, DIGITS, WriteModel, tercel_command, tercel_process


def compared(*arguments: object, status: int = 0) -> Any:
    return json.loads(tercel_process("compare", *arguments, "--json", status=status).stdout)


def test_a_device_agrees_with_its_baseline() -> None:
    report = compared(DIGITS / "digits.onnx", DIGITS / "sample.png", "--device", DEVICE)
    assert report["baseline_device"].startswith("reference" if DEVICE == "cpu" else "cpu")
    assert (report["agrees"], report["first_divergence"], report["tolerance"]) == (True, None, 1e-3)


def test_fast_precision_is_checked_against_exact() -> None:
    report = compared(DIGITS / "digits.onnx", DIGITS / "sample.png", "--device", "cpu", "--precision", "fast")
    assert report["baseline_device"] == report["device"]
    assert (report["precision"], report["baseline_precision"], report["tolerance"]) == ("fast", "exact", 2e-2)


@pytest.mark.parametrize("before", [1, 63, 64, 150])
def test_names_the_first_node_that_diverges(write_model: WriteModel, before: int) -> None:
    exact = " ".join(f"t{i + 1} = Neg(t{i})" for i in range(before))
    model = write_model(f"""(float[16,999] t0) => (float[16,1] y) {{ {exact}
        [culprit] sums = ReduceMean<axes = [1]>(t{before})  size = Shape(t0)  y = Neg(sums) }}""")
    arguments = model, "--device", "cpu", "--tolerance", 0
    first = compared(*arguments, status=8)["first_divergence"]
    assert (first["node"], first["type"], first["earlier_difference"]) == ("culprit", "ReduceMean", 0)
    assert 0 < first["difference"] < 1e-4
    assert 'first to diverge: node "culprit" (ReduceMean)' in tercel_process("compare", *arguments, status=8).stdout


def test_the_same_nan_and_infinity_agree(write_model: WriteModel, tmp_path: Path) -> None:
    np.save(tmp_path / "x.npy", np.float32([np.nan, np.inf, 0]))
    model = write_model("(float[3] x) => (float[3] y) { y = Neg(x) }")
    assert compared(model, tmp_path / "x.npy", "--tolerance", 0)["outputs"][0]["difference"] == 0


@pytest.mark.parametrize("tolerance", ["-1", "nan"])
def test_rejects_a_senseless_tolerance(tolerance: str) -> None:
    assert "--tolerance" in tercel_command("compare", DIGITS / "digits.onnx", f"--tolerance={tolerance}", status=2)
