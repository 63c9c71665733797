"""`tercel profile`: its report, its trace and its page. Nothing here depends on how fast the machine is."""

import json
import shutil
import subprocess
from html.parser import HTMLParser
from itertools import pairwise
from pathlib import Path
from typing import Any

import onnx
import pytest

from conftest import DIGITS, WriteModel, tercel_command

HOSTILE = ["</script><script>document.title='hacked'</script>", 'a"b\\', "<!--<script>", "<img src=x>&amp;\x1b[2J\né"]


def profiled(*arguments: object) -> Any:
    return json.loads(tercel_command("profile", *arguments, "--runs", 2, "--json"))


class Page(HTMLParser):
    """Each element's tag and attributes, and the text that follows its start."""

    def __init__(self, source: str) -> None:
        super().__init__()
        self.elements: list[dict[str, Any]] = []
        self.feed(source)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.elements.append({"tag": tag, "text": "", **dict(attrs)})

    def handle_data(self, data: str) -> None:
        if self.elements:
            self.elements[-1]["text"] += data

    def texts(self, key: str, value: str) -> list[str]:
        return [element["text"] for element in self.elements if element.get(key) == value]


@pytest.fixture
def hostile(write_model: WriteModel) -> Path:
    """Four steps in a row, each with a hostile name."""
    nodes = " ".join(f"t{i + 1} = Softmax(t{i})" for i in range(4))
    path = write_model(f"(float[9] t0) => (float[9] t4) {{ {nodes} }}")
    model = onnx.load(path)
    for node, name in zip(model.graph.node, HOSTILE, strict=True):
        node.name = name
    model.graph.input[0].name = model.graph.node[0].input[0] = HOSTILE[3]
    model.graph.output[0].name = model.graph.node[3].output[0] = HOSTILE[3] + "!"
    onnx.save(model, path)
    return path


def test_links_steps_through_views_and_joins(write_model: WriteModel) -> None:
    model = write_model("""(float[4,6] x) => (float[6,8] y) { a = Softmax(x)  b = Softmax(a)  c = Softmax(x)
        joined = Concat<axis = 0>(b, c)  last = Softmax(joined)  y = Transpose(last) }""")
    steps = profiled(model, "--device", "cpu")["steps"]
    reads = {step["node"]: {steps[i]["node"] for i in step["sources"]} for step in steps[:4]}
    assert reads == {"a": set(), "b": {"a"}, "c": set(), "last": {"b", "c"}}


def test_links_steps_across_stages(write_model: WriteModel) -> None:
    model = write_model("""(float[9] x) => (float[?] y) { a = Softmax(x)  at = NonZero(a)  y = Gather(a, at) }""")
    steps = profiled(model, "--device", "cpu")["steps"]
    assert {steps[i]["node"] for i in steps[-1]["sources"]} == {"a", "at"}


def test_trace_lays_the_steps_end_to_end(tmp_path: Path) -> None:
    report = profiled(DIGITS / "digits.onnx", "--trace", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    timed = [event for event in events if event["ph"] == "X" and event["tid"] == 1]
    assert [event["args"] for event in timed] == report["steps"]
    assert all(later["ts"] == pytest.approx(event["ts"] + event["dur"]) for event, later in pairwise(timed))
    assert sum(event["dur"] for event in timed) == pytest.approx(1e3 * report["ms"])


def test_names_stay_text_in_files(hostile: Path, tmp_path: Path) -> None:
    report = profiled(hostile, "--trace", tmp_path / "trace.json", "--html", tmp_path / "page.html")
    assert [step["node"] for step in report["steps"]] == HOSTILE
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["name"] for event in events if "cat" in event][::2] == HOSTILE
    page = Page((tmp_path / "page.html").read_text())
    assert len(page.texts("tag", "script")) == 2
    assert json.loads(page.texts("id", "report")[0]) == report


@pytest.mark.parametrize("command", ["profile", "inspect", "compare", "bench"])
def test_names_cannot_command_the_terminal(hostile: Path, command: str) -> None:
    runs = ["--runs", 1] if command in ("profile", "bench") else []
    output = tercel_command(command, hostile, *runs)
    assert "\x1b" not in output
    assert r"\x1b[2J\x0aé" in output
    assert "\x1b" not in tercel_command("run", hostile, status=2)


def test_bytes_that_are_no_utf8(hostile: Path, tmp_path: Path) -> None:
    hostile.write_bytes(hostile.read_bytes().replace(b'a"b', b"a\xff\0"))
    assert profiled(hostile, "--html", tmp_path / "page.html")["steps"][1]["node"] == "a\ufffd\0\\"


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_a_browser_shows_the_names_as_text(hostile: Path, tmp_path: Path) -> None:
    profiled(hostile, "--html", tmp_path / "page.html")
    # Nothing is to be fetched, so no name resolves.
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    browser = ["chromium", "--headless", "--no-sandbox", f"--user-data-dir={tmp_path / 'browser'}", *offline]
    shown = subprocess.check_output([*browser, "--dump-dom", (tmp_path / "page.html").as_uri()], text=True, timeout=120)
    page = Page(shown)
    assert page.texts("class", "node") == HOSTILE
    assert page.texts("tag", "title")[0].strip() == str(hostile)
    assert (len(page.texts("tag", "path")), page.texts("tag", "img"), page.texts("id", "heading")[0].strip()) == (
        3,
        [],
        "Step 0",
    )


def test_says_where_it_cannot_write(tmp_path: Path) -> None:
    assert "Is a directory" in tercel_command(
        "profile", DIGITS / "digits.onnx", "--runs", 1, "--html", tmp_path, status=3
    )
