"""A Piper voice speaks English text into a WAV file. The program espeak-ng turns the text into phonemes."""

import json
import shutil
import subprocess
import sys
import unicodedata
import wave
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from engine import Array, Engine, option_parser, timed

REPOSITORY = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SENTENCE = "The falcon folds its wings, and drops out of the sky."


class Speaker:
    def __init__(self, engine: Engine) -> None:
        self.config = json.loads(Path(hf_hub_download(REPOSITORY, f"{VOICE}.json")).read_bytes())
        self.model, self.load_ms = timed(engine.load, hf_hub_download(REPOSITORY, VOICE))

    def phonemes(self, text: str) -> Array:
        if not shutil.which("espeak-ng"):
            raise SystemExit("this example needs the program espeak-ng")
        command = ["espeak-ng", "-q", "--ipa", "--stdin", "-v", self.config["espeak"]["voice"]]
        clauses = subprocess.run(command, input=text, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout
        sounds = unicodedata.normalize("NFD", ", ".join(filter(None, map(str.strip, clauses.splitlines()))))
        ids = self.config["phoneme_id_map"]
        # The voice was trained with a mark at each end, and a blank between all symbols.
        symbols = "_".join(symbol for symbol in f"^{sounds}.$" if symbol in ids)
        return np.array([[number for symbol in symbols for number in ids[symbol]]], np.int64)

    def speak(self, phonemes: Array, *, varies: bool = True) -> Array:
        """Samples from -1 to 1. Unless it `varies`, the voice draws no noise, and every runtime says the same."""
        usual = self.config["inference"]
        scales = np.array([usual["noise_scale"] * varies, usual["length_scale"], usual["noise_w"] * varies], np.float32)
        inputs = {"input": phonemes, "input_lengths": np.array([phonemes.size], np.int64), "scales": scales}
        return self.model.run(inputs, ["output"])[0].ravel()


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("wav", type=Path, help="the file to write")
    parser.add_argument("text", nargs="?", default=SENTENCE)
    args = parser.parse_args()
    speaker = Speaker(Engine(args.runtime, args.threads))
    samples, milliseconds = timed(speaker.speak, speaker.phonemes(args.text))
    rate = speaker.config["audio"]["sample_rate"]
    with wave.open(str(args.wav), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())
    seconds = samples.size / rate
    print(
        f"{seconds:.1f} s of speech in {milliseconds:.0f} ms, after {speaker.load_ms:.0f} ms to load", file=sys.stderr
    )


if __name__ == "__main__":
    main()
