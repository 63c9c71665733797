"""Rewrites the table of operators in docs/operators.md from the importers of the installed tercel."""

import re
from collections import defaultdict
from pathlib import Path

import tercel

PAGE = Path(__file__).resolve().parent.parent / "docs" / "operators.md"
HEAD = "| Format | Count | Operators |\n|---|---|---|\n"


def table() -> str:
    rows: dict[str, list[str]] = defaultdict(list)
    for title in "ONNX", "TFLite", "Circle":
        for name in tercel.operator_names(title.lower()):
            # A prefix is an ONNX domain, or marks a TFLite custom operator.
            *prefix, own = re.split(r"[. ](?=\w+$)", name)
            rows[", ".join([title, *prefix])].append(own)
    return HEAD + "".join(f"| {title} | {len(names)} | {', '.join(names)} |\n" for title, names in rows.items())


def current_page() -> str:
    before, after = PAGE.read_text().split(HEAD)
    return before + table() + after[after.index("\n\n") + 1 :]


if __name__ == "__main__":
    PAGE.write_text(current_page())
