"""The short examples. Those for published models run on stand-ins with their ports, and on the real ones if present."""

import os
import subprocess
import sys
import wave

import numpy as np
import pytest
from PIL import Image

from conftest import DIGITS, ROOT

FILES = ROOT.parent / "shared"
needs_models = pytest.mark.skipif(not (FILES / "models").is_dir(), reason=f"the published models are not in {FILES}")


def example(name, *arguments, **options):
    words = [sys.executable, ROOT / "examples" / name, *arguments]
    result = subprocess.run(words, capture_output=True, timeout=300, **options)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout.decode().splitlines()


def test_detect_maps_boxes_back_to_the_picture(write_model, tmp_path):
    model = write_model("""(uint8[1,10,10,3] image) => (float[1,2,4] b, float[1,2] c, float[1,2] s, float[1] n) {
      b = Constant<value=float[1,2,4]{0.3, 0.1, 0.6, 0.5, 0, 0, 1, 1}>()  c = Constant<value=float[1,2]{7, 1}>()
      s = Constant<value=float[1,2]{0.9, 0.2}>()  n = Constant<value=float[1]{2}>() }""")
    Image.new("RGB", (200, 120)).save(tmp_path / "in.png")
    printed = example("detect.py", model, tmp_path / "in.png", tmp_path / "out.png", "--labels", DIGITS / "labels.txt")
    assert printed == ["seven 0.90 at 20 20 100 80"]
    assert Image.open(tmp_path / "out.png").getpixel((100, 80)) == (255, 0, 0)


@needs_models
def test_detect_finds_a_cat(tmp_path):
    model, labels = FILES / "models/ssd_mobilenet_v1_coco_uint8.tflite", FILES / "inputs/coco_labels.txt"
    assert (
        example("detect.py", model, FILES / "inputs/cat.bmp", tmp_path / "out.png", "--labels", labels)[0][:3] == "cat"
    )


def test_stream_audio_carries_the_state(write_model, tmp_path):
    # It hears what was loud one chunk before.
    model = write_model("""(float[1,576] input, float[1,1] state, int64 sr) => (float[1,1] output, float[1,1] stateN)
                           { stateN = ReduceMin(input)  output = Identity(state) }""")
    with wave.open(str(tmp_path / "sound.wav"), "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes(np.repeat(np.array([0, 30000, 0], np.int16), 5120).tobytes())
    printed = example("stream_audio.py", model, input=(tmp_path / "sound.wav").read_bytes())
    assert printed == ["0.38 s: speech starts", "0.67 s: speech ends"]


@needs_models
def test_stream_audio_hears_a_word():
    printed = example("stream_audio.py", FILES / "models/silero_vad_opset16_f32.onnx", FILES / "inputs/speech_yes.wav")
    assert printed[0].endswith("speech starts")


def test_classify_folder(tmp_path):
    (tmp_path / "pictures").mkdir()
    for size in (50, 112, 200):
        Image.open(DIGITS / "sample.png").resize((size, size)).save(tmp_path / f"pictures/{size}.png")
    # Without this file in its home, Ray asks the clouds' metadata services where it runs, even with its reports off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    on_loopback = {"RAY_ADDRESS": "local", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    environment = os.environ | on_loopback | {"HOME": str(tmp_path)}
    printed = example(
        "classify_folder.py", DIGITS / "digits.onnx", tmp_path / "pictures", "--workers=1", env=environment
    )
    assert printed[-3:] == [f"{size}.png: class 7" for size in (112, 200, 50)]
