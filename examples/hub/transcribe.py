"""Whisper-tiny transcribes up to 30 seconds of English from a WAV file of 16-bit samples."""

import json
import sys
import wave
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from transformers import WhisperFeatureExtractor

from engine import Array, Engine, option_parser, present, timed

REPOSITORY = "Xenova/whisper-tiny"
PROMPT = "<|startoftranscript|><|en|><|transcribe|><|notimestamps|>"


def read_features(path: Path) -> Array:
    """The log-mel spectrogram, padded to 30 seconds."""
    extractor = WhisperFeatureExtractor()
    with wave.open(str(path)) as file:
        count = file.getnframes() * extractor.sampling_rate // file.getframerate()
        if file.getsampwidth() != 2 or not 0 < count <= extractor.n_samples:
            raise SystemExit(f"{path} must hold up to 30 seconds of 16-bit samples")
        frames = np.frombuffer(file.readframes(file.getnframes()), "<i2").reshape(-1, file.getnchannels())
    # Cutting or extending the spectrum changes the sampling rate.
    samples = np.fft.irfft(np.fft.rfft(frames.mean(axis=1) / 32768, norm="forward"), count, norm="forward")
    return np.asarray(extractor(samples, sampling_rate=extractor.sampling_rate).input_features, np.float32)


class Transcriber:
    def __init__(self, engine: Engine) -> None:
        self.tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
        self.config = json.loads(Path(hf_hub_download(REPOSITORY, "config.json")).read_bytes())
        heads = self.config["decoder_attention_heads"]
        empty = np.zeros((1, heads, 0, self.config["d_model"] // heads), np.float32)
        layers = range(self.config["decoder_layers"])
        text_cache, self.no_audio_cache = (
            {f"past_key_values.{layer}.{side}.{half}": empty for layer in layers for half in ("key", "value")}
            for side in ("decoder", "encoder")
        )
        encoder = hf_hub_download(REPOSITORY, "onnx/encoder_model.onnx")
        decoder = hf_hub_download(REPOSITORY, "onnx/decoder_model_merged.onnx")
        (self.encoder, self.decoder), self.load_ms = timed(
            lambda: (engine.load(encoder), engine.load(decoder, text_cache))
        )

    def transcribe(self, features: Array) -> str:
        [audio] = self.encoder.run({"input_features": features}, ["last_hidden_state"])
        tokens = self.tokenizer.encode(PROMPT, add_special_tokens=False).ids
        self.decoder.reset()
        # Only the first run computes the audio's keys and values.
        inputs = {"encoder_hidden_states": audio, "use_cache_branch": np.array([False])} | self.no_audio_cache
        logits, *audio_cache = self.decoder.run(
            inputs | {"input_ids": np.array([tokens], np.int64)}, ["logits", *map(present, self.no_audio_cache)]
        )
        inputs |= dict(zip(self.no_audio_cache, audio_cache, strict=True)) | {"use_cache_branch": np.array([True])}
        while len(tokens) < self.config["max_target_positions"]:
            tokens.append(int(logits[0, -1].argmax()))
            if tokens[-1] == self.config["eos_token_id"]:
                break
            [logits] = self.decoder.run(inputs | {"input_ids": np.array([tokens[-1:]], np.int64)}, ["logits"])
        return str(self.tokenizer.decode(tokens)).strip()


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("wav", type=Path)
    args = parser.parse_args()
    features = read_features(args.wav)
    transcriber = Transcriber(Engine(args.runtime, args.threads))
    words, milliseconds = timed(transcriber.transcribe, features)
    print(words)
    print(f"{milliseconds:.0f} ms, after {transcriber.load_ms:.0f} ms to load", file=sys.stderr)


if __name__ == "__main__":
    main()
