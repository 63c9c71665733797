"""Checks Tercel against each format's own runtime, by the rule in README.md. Exits with 1 if any case fails."""

import os
import statistics

import numpy as np

from runtimes import declared_inputs, open_runtime
from suite import Array, Case, Outputs, case_parser, read_suite


def distance(output: Array, expected: Array) -> float:
    """Root-mean-square difference over the output's range; for indices and flags, the share that differ."""
    if output.size != expected.size:
        return float("inf")
    if expected.size == 0:
        return 0.0
    a, b = output.astype(float).ravel(), expected.astype(float).ravel()
    if expected.dtype in (np.int32, np.int64, bool):
        return float(np.mean(a != b))
    span = 256.0**expected.itemsize if np.issubdtype(expected.dtype, np.integer) else max(abs(b).max(), 1e-2)
    return float(np.nan_to_num(np.sqrt(np.mean((a - b) ** 2)) / span, nan=np.inf))


def worst(outputs: Outputs, expected: Outputs) -> float:
    """The largest distance over a model's outputs, which must agree in order, shape and type."""
    if [(a.shape, a.dtype) for a in outputs] != [(b.shape, b.dtype) for b in expected]:
        return float("inf")
    return max(map(distance, outputs, expected))


def limit(case: Case, expected: Outputs, rounding: float) -> float:
    """`rounding` is the second opinion's distance from the oracle."""
    if os.environ.get("TERCEL_PRECISION") == "fast":
        return 2 * rounding + 2e-2
    coarse = case.quantized or any(output.dtype == np.float16 for output in expected)
    return 2 * rounding + (4e-3 if coarse else 1e-4)


def check(case: Case, threads: int, steps: int) -> tuple[float, float]:
    """Tercel's mean distance over consecutive calls on changing inputs, and its limit."""
    declared = declared_inputs(case.path)
    inputs = case.inputs(declared)
    oracle, second, tercel = (
        open_runtime(n, case.path, inputs, threads) for n in ("oracle", "second_opinion", "tercel")
    )
    ours, theirs = [], []
    for seed in range(steps):
        for name, array in case.inputs(declared, seed).items():
            inputs[name][...] = array
        expected = oracle()
        ours.append(worst(tercel(), expected))
        theirs.append(worst(second(), expected))
    return statistics.fmean(ours), limit(case, expected, statistics.fmean(theirs))


def main() -> None:
    parser = case_parser(__doc__)
    parser.add_argument("--steps", type=int, default=10, help="consecutive calls on changing inputs (default: 10)")
    args = parser.parse_args()
    cases = read_suite(args.suite, args.words)
    failed: list[str] = []
    for case in cases:
        try:
            found, allowed = check(case, args.threads, args.steps)
            passed, verdict = found <= allowed < float("inf"), f"{found:.1e} (limit {allowed:.1e})"
        except Exception as error:
            passed, verdict = False, f"{type(error).__name__}: {error}"
        print(f"{'ok  ' if passed else 'FAIL'} {case.label:48} {verdict}", flush=True)
        failed += [] if passed else [case.model]
    print(f"{len(cases) - len(failed)} of {len(cases)} within the limit", *(["- failed:", *failed] if failed else []))
    raise SystemExit(bool(failed))


if __name__ == "__main__":
    main()
