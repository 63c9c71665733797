"""`chart.py RACE ... > chart.svg` draws the leads in outputs of race.py, one colour for each."""

import math
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.sax.saxutils import escape

ROW, LEFT, TOP, WIDTH = 15, 280, 44, 460
LEAST, MOST = 0.8, 6.0
COLOURS = ("#1f6fb2", "#e08a1e", "#3a9b55", "#a04ab5")


def place(lead: float) -> int:
    return round(LEFT + WIDTH * math.log(min(max(lead, LEAST), MOST) / LEAST) / math.log(MOST / LEAST))


def text(x: int, y: int, words: str, anchor: str, colour: str = "#222") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'


def chart(reports: list[str]) -> Iterator[str]:
    races = [{case: float(lead) for lead, case in re.findall(r"([\d.]+)x (.+?) +ms:", report)} for report in reports]
    rows = {case: TOP + ROW * index for index, case in enumerate(races[0])}
    bottom = TOP + ROW * len(rows)
    size = f'width="{LEFT + WIDTH + 20}" height="{bottom + 10}"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">'
    yield f'<rect {size} fill="white"/>'
    for lead in (1, 1.5, 2, 3, 4, MOST):
        yield f'<path d="M{place(lead)} {TOP - 8}V{bottom}" stroke="{"#444" if lead in (1, 2) else "#ddd"}"/>'
        yield text(place(lead), TOP - 12, f"{lead:g}x{'+' if lead == MOST else ''}", "middle")
    for case, y in rows.items():
        yield f'<path d="M{LEFT} {y}h{WIDTH}" stroke="#eee"/>' + text(LEFT - 6, y + 4, case, "end")
    for index, (report, race) in enumerate(zip(reports, races, strict=True)):
        colour = COLOURS[index % len(COLOURS)]
        yield text(10 + 190 * index, 14, report.splitlines()[0], "start", colour)
        yield "".join(f'<circle cx="{place(race[case])}" cy="{rows[case]}" r="4" fill="{colour}"/>' for case in race)
    yield "</svg>"


if __name__ == "__main__":
    print(*chart([Path(name).read_text() for name in sys.argv[1:]]), sep="\n")
