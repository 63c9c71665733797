"""Checks that each folder of src/ includes only from itself and from the layers that it stands on."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"
# Each may include from those before it.
LAYERS = ["base", "tensor", "graph", "import", "passes", "plan", "backends", "runtime", "image", "inspect", "c_api"]


def fault(source: tuple[str, ...], header: tuple[str, ...]) -> str | None:
    """Why `source` may not include `header`. Both are the parts of a path under src/."""
    if header[0] == "tercel":
        return None
    if source[0] not in LAYERS or header[0] not in LAYERS:
        return f"both paths must start with one of the layers {', '.join(LAYERS)}"
    if LAYERS.index(header[0]) > LAYERS.index(source[0]):
        return f"{header[0]} stands on {source[0]}"
    if header[0] == "import" and source[0] in ("passes", "plan", "backends"):
        return "planning may not know the file formats"
    # The CPU backend hands rare nodes to the reference.
    if (
        source[0] == header[0] == "backends"
        and source[1] != header[1]
        and (source[1], header[1]) != ("cpu", "reference")
    ):
        return "no backend may know another"
    return None


def faults() -> Iterator[str]:
    for file in sorted(SOURCE.rglob("*.[ch]pp")):
        for header in re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE):
            if reason := fault(file.relative_to(SOURCE).parts, Path(header).parts):
                yield f"{file.relative_to(SOURCE.parent)} includes {header}: {reason}"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
