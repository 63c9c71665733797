"""Fixtures: small models from text, and the `tercel` command."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import onnx
import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # on by default, and read when ONNX Runtime loads

ROOT = Path(__file__).resolve().parents[2]
DIGITS = ROOT / "examples" / "digits"
# What the tests that compare a device with the reference take for that device.
DEVICE = os.environ.get("TERCEL_TEST_DEVICE", "cpu")
# Its loop never ends while x is at least 0.
ENDLESS = """(float[1] x) => (float[1] y) {
  yes = Constant<value=bool{1}>()
  y = Loop("", yes, x) <body = round(int64 i, bool c, float[1] a) => (bool[1] on, float[1] b) {
    zero = Constant<value=float{0}>()  b = Sqrt(a)  on = GreaterOrEqual(a, zero) }> }"""

WriteModel = Callable[[str], Path]


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """One module judges what the others have checked."""
    items.sort(key=lambda item: item.path.name == "test_operator_coverage.py")


@pytest.fixture
def write_model(tmp_path: Path) -> WriteModel:
    """Saves a graph in ONNX's text syntax: `(float[2] x) => (float[2] y) { y = Neg(x) }`."""

    def write(graph: str) -> Path:
        path = tmp_path / f"model{len(list(tmp_path.glob('*.onnx')))}.onnx"
        onnx.save(onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 17]> graph {graph}'), path)
        return path

    return write


def tercel_process(*arguments: object, status: int = 0) -> subprocess.CompletedProcess[str]:
    if "TERCEL_CLI" not in os.environ:
        pytest.fail("set TERCEL_CLI to the path of the tercel command")
    words = [os.environ["TERCEL_CLI"], *map(str, arguments)]
    # Not the process's own environment, which an OpenCL loader may have written over.
    result = subprocess.run(words, env=os.environ, capture_output=True, encoding="utf-8", errors="replace", timeout=300)
    assert result.returncode == status, result.stderr
    return result


def tercel_command(*arguments: object, status: int = 0) -> str:
    """What the command prints: its output if `status` is 0, and otherwise its complaint."""
    result = tercel_process(*arguments, status=status)
    return result.stderr if status else result.stdout
