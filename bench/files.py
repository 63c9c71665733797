"""Finds the suite's models and photographs: in the folder TERCEL_BENCH_FILES, or else in a cache that it fills."""

import csv
import hashlib
import os
import subprocess
import sys
import urllib.parse
import urllib.request
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tercel-bench"


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", restval=""))


def locate(name: str) -> Path:
    if folder := os.environ.get("TERCEL_BENCH_FILES"):
        if not Path(folder).is_dir():
            raise SystemExit(f"TERCEL_BENCH_FILES names {folder}, which is not a folder")
        if found := sorted(Path(folder).rglob(name)):
            return found[0].resolve()
    if not (CACHE / name).exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = CACHE / f"partial.{name}"
        sources = {row["file"]: row for row in read_table(HERE / "sources.tsv")}
        if name in sources:
            partial.write_bytes(download(sources[name]))
        # In a process of its own, so that PyTorch's threads are gone before anything is timed.
        elif subprocess.run([sys.executable, HERE / "export_models.py", name, partial]).returncode:
            raise SystemExit(f"cannot export {name}")
        partial.rename(CACHE / name)
    return CACHE / name


def download(source: dict[str, str]) -> bytes:
    url = f"https://github.com/{source['repository']}/raw/{source['commit']}/{urllib.parse.quote(source['path'])}"
    print(f"downloading {url} ({source['licence']})", file=sys.stderr)
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            content: bytes = response.read()
    except OSError as error:
        raise SystemExit(f"{url}: {error}; TERCEL_BENCH_FILES may name a folder with {source['file']}") from error
    if hashlib.sha256(content).hexdigest() != source["sha256"]:
        raise SystemExit(f"{url} does not have the checksum that sources.tsv gives")
    return content
