"""Tells when speech starts and ends in a stream of sound, with Silero VAD. The session carries the model's state."""

import argparse
import sys
import wave
from pathlib import Path

import numpy as np

import tercel

RATE, CHUNK, OVERLAP = 16000, 512, 64

parser = argparse.ArgumentParser(description=__doc__, epilog="arecord -f S16_LE -r 16000 | stream_audio.py MODEL")
parser.add_argument("model", type=Path)
parser.add_argument("sound", nargs="?", help="a WAV file; by default, the standard input")
arguments = parser.parse_args()

session = tercel.Session(tercel.Model.load(arguments.model), threads=1)
session.pair("state", "stateN")
window = np.zeros((1, OVERLAP + CHUNK), np.float32)
feed = {"input": window, "sr": np.array(RATE, np.int64)}

with wave.open(arguments.sound or sys.stdin.buffer, "rb") as sound:
    if (sound.getframerate(), sound.getnchannels(), sound.getsampwidth()) != (RATE, 1, 2):
        sys.exit("the sound must have one channel of 16 bits at 16 kHz")
    seconds, was_speech = 0.0, False
    while len(chunk := sound.readframes(CHUNK)) == 2 * CHUNK:
        window[0, :OVERLAP] = window[0, -OVERLAP:]
        window[0, OVERLAP:] = np.frombuffer(chunk, np.int16) / 32768
        [probability] = session.run(feed)
        if (is_speech := probability.item() > 0.5) != was_speech:
            print(f"{seconds:.2f} s: speech {'starts' if is_speech else 'ends'}", flush=True)
        seconds, was_speech = seconds + CHUNK / RATE, is_speech
