"""Runs the three examples on Tercel and on ONNX Runtime, and prints the times. Exits with 1 unless they agree."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from chat import QUESTION, Chat
from engine import RUNTIMES, Array, Engine, option_parser, timed
from speak import SENTENCE, Speaker
from transcribe import Transcriber, read_features

# The milliseconds that loading took, and the work.
Job = tuple[float, Callable[[], Any]]


def whisper(engine: Engine, wav: Path) -> Job:
    transcriber, features = Transcriber(engine), read_features(wav)
    return transcriber.load_ms, lambda: transcriber.transcribe(features)


def piper(engine: Engine, _wav: Path) -> Job:
    speaker = Speaker(engine)
    phonemes = speaker.phonemes(SENTENCE)
    return speaker.load_ms, lambda: speaker.speak(phonemes, varies=False)


def smollm(engine: Engine, _wav: Path) -> Job:
    chat = Chat(engine)
    return chat.load_ms, lambda: chat.answer(QUESTION)


EXAMPLES = {example.__name__: example for example in (whisper, piper, smollm)}


def agree(ours: str | list[int] | Array, theirs: str | list[int] | Array) -> bool:
    """Words and tokens are equal, and sounds differ by a root mean square of at most 1e-4 of the loudest sample."""
    if isinstance(ours, np.ndarray) and isinstance(theirs, np.ndarray):
        return ours.shape == theirs.shape and bool(np.sqrt(np.mean((ours - theirs) ** 2)) <= 1e-4 * abs(theirs).max())
    return ours == theirs


def main() -> None:
    parser = option_parser(__doc__, with_runtime=False)
    parser.add_argument("wav", type=Path, help="speech for Whisper")
    parser.add_argument("--only", choices=EXAMPLES)
    parser.add_argument("--repeats", type=int, default=3, help="runs after the first (default: 3)")
    args = parser.parse_args()
    print(f"{'ms':20} {'load':>8} {'first':>8} {'again':>8}")
    all_agree = True
    for name in [args.only] if args.only else EXAMPLES:
        results = []
        for runtime in RUNTIMES:
            load_ms, work = EXAMPLES[name](Engine(runtime, args.threads), args.wav)
            result, first_ms = timed(work)
            again_ms = min((timed(work)[1] for _ in range(args.repeats)), default=np.nan)
            del work  # and with it the runtime's threads
            results.append(result)
            print(f"{name:8} {runtime:11} {load_ms:8.0f} {first_ms:8.0f} {again_ms:8.0f}", flush=True)
        if not agree(*results):
            all_agree = False
            print(f"{name}: the results differ", *results, sep="\n  ")
    if not all_agree:
        raise SystemExit(1)
    print("The results agree.")


if __name__ == "__main__":
    main()
