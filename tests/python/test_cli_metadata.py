"""`tercel run` on a TFLite file that carries its own labels and input scaling."""

import zipfile
from collections.abc import Callable
from pathlib import Path

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from PIL import Image

from conftest import tercel_command
from operands import floats
from tflite_models import Quantized, model_of, serialize

Command = Callable[..., str]


def metadata() -> bytes:
    """The input is (pixel - [10, 20, 30]) / 100, and "colours.txt" names the output's classes."""
    builder = flatbuffers.Builder()

    def table(offsets: dict[int, int], kind: tuple[int, int] | None = None) -> int:
        builder.StartObject(8)
        for slot, offset in offsets.items():
            builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        if kind:
            builder.PrependUint8Slot(*kind, 0)
        return int(builder.EndObject())

    def list_of(offset: int) -> int:
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(offset)
        return int(builder.EndVector())

    scaling = table({0: builder.CreateNumpyVector(floats(10, 20, 30)), 1: builder.CreateNumpyVector(floats(100))})
    inputs = list_of(table({4: list_of(table({1: scaling}, kind=(0, 1)))}))
    outputs = list_of(table({6: list_of(table({0: builder.CreateString("colours.txt")}, kind=(2, 2)))}))
    builder.Finish(table({3: list_of(table({2: inputs, 3: outputs}))}), file_identifier=b"M001")
    return bytes(builder.Output())


@pytest.fixture
def run(tmp_path: Path) -> Command:
    """The model gives the real values of its one quantized pixel, which is (60, 220, 130)."""
    Image.new("RGB", (1, 1), (60, 220, 130)).save(tmp_path / "pixel.png")

    def command(*options: object, content: bytes = metadata(), archive: int | None = 0, status: int = 0) -> str:
        pixel = np.zeros((1, 1, 1, 3), np.int8)
        model = model_of("RELU", Quantized(pixel, 0.02, -100), result=Quantized(pixel, 0.01, -128))
        model.metadata = [schema.MetadataT(name="TFLITE_METADATA", buffer=len(model.buffers))]
        model.buffers.append(schema.BufferT(data=np.frombuffer(content, np.uint8)))
        path = tmp_path / "model.tflite"
        path.write_bytes(serialize(model))
        if archive is not None:
            with zipfile.ZipFile(path, "a", archive) as files:
                files.writestr("colours.txt", "red\ngreen\nblue\n")
        return tercel_command("run", path, tmp_path / "pixel.png", *options, status=status)

    return command


@pytest.mark.parametrize("archive", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_needs_no_option(run: Command, archive: int) -> None:
    output = run(archive=archive)
    assert "(pixel - 10,20,30) / 100, quantized with scale 0.02 and zero point -100, by the model's metadata" in output
    assert "2.0000  green (class 1)\n    1.0000  blue (class 2)\n    0.5000  red (class 0)" in output


def test_options_override(run: Command, tmp_path: Path) -> None:
    (tmp_path / "labels.txt").write_text("r\ng\nb\n")
    output = run("--std", 200, "--labels", tmp_path / "labels.txt", "--top", 1, content=b"never read")
    assert "(pixel - 0) / 200" in output
    assert "metadata" not in output.replace(str(tmp_path), "")
    assert "1.1000  g (class 1)\nloaded" in output


def test_without_the_archive_it_prints_values(run: Command) -> None:
    assert "int8[1,1,1,3]: -78 72 -28\n" in run(archive=None)
    complaint = run("--top", 1, archive=None, status=2)
    assert 'names the labels "colours.txt", but lacks that file' in complaint
    assert "--top requires --labels" in complaint


def test_corrupt_metadata(run: Command) -> None:
    assert "TFLITE_METADATA: the TFLite file is truncated or corrupt" in run(content=metadata()[:40], status=4)
