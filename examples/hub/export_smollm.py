"""Exports SmolLM2 to ONNX with the ports that Optimum gives a decoder: the key-value cache goes in and comes out."""

import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, DynamicCache


class Decoder(torch.nn.Module):
    """The model with its cache as a flat list of tensors."""

    def __init__(self, repository: str) -> None:
        super().__init__()
        self.model = AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32)

    def forward(
        self, tokens: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, *past: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        cache = DynamicCache()
        for index, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, index)
        logits = self.model(tokens, mask, positions, cache, use_cache=True).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


def export(repository: str, path: Path) -> None:
    decoder = Decoder(repository).eval()
    config = decoder.model.config
    halves = [f"{layer}.{half}" for layer in range(config.num_hidden_layers) for half in ("key", "value")]
    inputs = {
        "input_ids": {0: "batch", 1: "new"},
        "attention_mask": {0: "batch", 1: "total"},
        "position_ids": {0: "batch", 1: "new"},
    } | {f"past_key_values.{half}": {0: "batch", 2: "past"} for half in halves}
    outputs = {"logits": {0: "batch", 1: "new"}} | {f"present.{half}": {0: "batch", 2: "total"} for half in halves}
    example = (
        torch.ones(2, 3, dtype=torch.int64),
        torch.ones(2, 8, dtype=torch.int64),
        torch.arange(5, 8).repeat(2, 1),
        *(torch.zeros(2, config.num_key_value_heads, 5, config.head_dim) for _ in halves),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    with torch.no_grad():
        torch.onnx.export(
            decoder,
            example,
            partial,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=inputs | outputs,
            opset_version=18,
            dynamo=False,
        )
    partial.rename(path)


if __name__ == "__main__":
    export(sys.argv[1], Path(sys.argv[2]))
