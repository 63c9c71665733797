"""Truncated and byte-changed copies of the published models, which are read from models/ in ../shared.

Each copy runs in a process of its own with the default limits. TERCEL_TEST_COPIES is the number for each model.
"""

import os
import resource
import subprocess

import numpy as np
import pytest

import suite
from conftest import ROOT

MODELS = sorted(path for path in (ROOT.parent / "shared" / "models").glob("*") if path.suffix != ".tsv")
COPIES = int(os.environ.get("TERCEL_TEST_COPIES", "2"))
MOST_BYTES = 2 << 30
MOST_SECONDS = 10
# Success, or else a wrong input, an invalid or an unsupported model, or too little memory.
CLEAR_ENDS = {0, 2, 4, 5, 6}
BLOCK = 64


def structure_of(content):
    """The places that are not among weights, which have many large bytes and few zeros."""
    blocks = content[: content.size // BLOCK * BLOCK].reshape(-1, BLOCK)
    return np.flatnonzero(np.repeat((blocks < 128).mean(axis=1) > 0.85, BLOCK))


def damaged(content, structure, random):
    if random.integers(8) == 0:
        return content[: random.integers(content.size)]
    copy = content.copy()
    for _ in range(random.choice([1, 1, 1, 2, 4, 16])):
        place = random.choice(structure) if random.integers(8) else random.integers(content.size)
        copy[place] = random.choice([0, 1, 127, 128, 255, copy[place] ^ 1 << random.integers(8), random.integers(256)])
    return copy


def shape_options(model):
    cases = [case for case in suite.read_suite(suite.SUITE, ["vision", "streaming", "mixed"]) if case.model == model]
    shapes = [word.partition(":")[0] for case in cases[:1] for word in case.overrides.split()]
    return [f"--shape={shape}" for shape in shapes if not shape.endswith("=")]


@pytest.mark.skipif(not MODELS, reason="the published models are not in ../shared/models")
@pytest.mark.parametrize("model", MODELS, ids=lambda path: path.name)
def test_ends_in_a_result_or_a_clear_error(model, tmp_path):
    content = np.fromfile(model, np.uint8)
    structure = structure_of(content)
    for seed in range(COPIES):
        path = tmp_path / f"seed{seed}{model.suffix}"
        damaged(content, structure, np.random.default_rng([seed, content.size])).tofile(path)
        result = subprocess.run(
            [os.environ["TERCEL_CLI"], "bench", path, "--runs=1", "--threads=1", *shape_options(model.name)],
            capture_output=True,
            timeout=MOST_SECONDS,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES)),
        )
        assert result.returncode in CLEAR_ENDS, (path, result.stderr)
        assert (result.returncode == 0) == (result.stderr == b""), (path, result.stderr)
        path.unlink()
