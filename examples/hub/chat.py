"""SmolLM2-135M answers a question, one greedy token at a time. The first use exports the model, with PyTorch."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from engine import Engine, option_parser, timed

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODEL = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tercel-examples" / "smollm2_135m.onnx"
QUESTION = "Why is the sky blue?"


class Chat:
    def __init__(self, engine: Engine) -> None:
        if not MODEL.exists():
            subprocess.run(
                [sys.executable, Path(__file__).with_name("export_smollm.py"), REPOSITORY, MODEL], check=True
            )
        self.tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
        config = json.loads(Path(hf_hub_download(REPOSITORY, "config.json")).read_bytes())
        self.end = config["eos_token_id"]
        depth = config["hidden_size"] // config["num_attention_heads"]
        empty = np.zeros((1, config["num_key_value_heads"], 0, depth), np.float32)
        layers = range(config["num_hidden_layers"])
        cache = {f"past_key_values.{layer}.{half}": empty for layer in layers for half in ("key", "value")}
        self.model, self.load_ms = timed(engine.load, MODEL, cache)

    def answer(self, question: str, most_tokens: int = 32) -> list[int]:
        new = self.tokenizer.encode(f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n").ids
        self.model.reset()
        tokens: list[int] = []
        total = 0
        while len(tokens) < most_tokens and tokens[-1:] != [self.end]:
            total += len(new)
            inputs = {
                "input_ids": np.array([new], np.int64),
                "attention_mask": np.ones((1, total), np.int64),
                "position_ids": np.arange(total - len(new), total, dtype=np.int64)[None],
            }
            [logits] = self.model.run(inputs, ["logits"])
            new = [int(logits[0, -1].argmax())]
            tokens += new
        return tokens


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("question", nargs="?", default=QUESTION)
    parser.add_argument("--tokens", type=int, default=32, help="at most (default: 32)")
    args = parser.parse_args()
    chat = Chat(Engine(args.runtime, args.threads))
    tokens, milliseconds = timed(chat.answer, args.question, args.tokens)
    print(chat.tokenizer.decode(tokens))
    print(f"{len(tokens)} tokens in {milliseconds:.0f} ms, after {chat.load_ms:.0f} ms to load", file=sys.stderr)


if __name__ == "__main__":
    main()
