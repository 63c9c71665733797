"""Usage: tidy.py BUILD [FILE ...]. Runs clang-tidy on each of the project's sources that BUILD compiles.

Most of its time goes into the standard headers, so files with the same options are checked several at a time, as one
source. Those of a batch that has a finding, or whose private names clash, are then checked one by one.
"""

import json
import os
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BATCH = 6


def batches(commands: dict[Path, str]) -> list[list[Path]]:
    """Neighbours are the likeliest to clash, so they go into different batches."""
    alike = defaultdict(list)
    for file, command in commands.items():
        alike[command.partition(" -o ")[0]].append(file)
    groups = [(files, -(-len(files) // BATCH)) for files in alike.values()]
    return [files[first::count] for files, count in groups for first in range(count)]


def main(build: Path, chosen: list[Path]) -> int:
    # A kernel has a command for each instruction set, and clang-tidy would run them all.
    commands = {
        Path(entry["file"]).resolve(): entry for entry in json.loads((build / "compile_commands.json").read_text())
    }
    database = build / "tidy"
    database.mkdir(exist_ok=True)
    (database / "compile_commands.json").write_text(json.dumps(list(commands.values())))
    own = [
        file
        for file in commands
        if file.is_relative_to(ROOT) and file.relative_to(ROOT).parts[0] not in ("build", ".venv")
    ]

    def count_clean(files: list[Path]) -> int:
        others = [f"--extra-arg=-include{file}" for file in files[1:]]
        words = ["clang-tidy-19", "--quiet", "--checks=-bugprone-suspicious-include", f"-p={database}", *others]
        result = subprocess.run([*words, files[0]], capture_output=True, text=True)
        if result.returncode == 0:
            return len(files)
        if others:
            return sum(count_clean([file]) for file in files)
        print(result.stdout, result.stderr, sep="", flush=True)
        return 0

    files = [file.resolve() for file in chosen] or own
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = sum(pool.map(count_clean, batches({file: commands[file]["command"] for file in files})))
    print(f"clang-tidy: {clean} of {len(files)} files are clean")
    return 0 if clean == len(files) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]]))
