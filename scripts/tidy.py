"""Usage: tidy.py BUILD [FILE ...]. Runs clang-tidy once on each of the project's sources that BUILD compiles."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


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

    def is_clean(file: Path) -> bool:
        result = subprocess.run(["clang-tidy-19", "--quiet", "-p", database, file], capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout, result.stderr, sep="", flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(is_clean, chosen or own))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]]))
