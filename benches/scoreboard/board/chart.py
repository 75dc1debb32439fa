"""Draws each case's ratio as a bar from 1 on a logarithmic axis, in SVG."""

import math
from dataclasses import dataclass
from html import escape
from statistics import geometric_mean

from .results import Score, by_group, by_suite, ratios

WIDTH, LEFT, RIGHT = 720, 220, 690  # The picture's width, and where the axis starts and ends.
TOP, ROW, BAR, GAP = 48, 15, 10, 8
HEADROOM = 1.3  # The axis runs this factor past the longest bars, to leave room for their figures.
WIN, LOSS, INK, FAINT, GRID = "#2b6cb0", "#dd6b20", "#1a202c", "#718096", "#e2e8f0"


@dataclass(frozen=True)
class Axis:
    least: float
    most: float

    def x(self, ratio: float) -> float:
        return LEFT + (RIGHT - LEFT) * math.log(ratio / self.least) / math.log(self.most / self.least)

    def ticks(self) -> list[float]:
        return [2.0**e for e in range(math.ceil(math.log2(self.least)), math.floor(math.log2(self.most)) + 1)]


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = INK, bold: bool = False) -> str:
    weight = ' font-weight="bold"' if bold else ""
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}" fill="{colour}"{weight}>{escape(words)}</text>'


def rectangle(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def bar(axis: Axis, y: int, score: Score) -> list[str]:
    """A case's name, bar and figure, on the baseline `y`."""
    name, one = text(LEFT - GAP, y, score.case, "end"), axis.x(1)
    if not (ratio := score.ratio()):
        return [name, text(one + 4, y, "failed" if "tcomp" in score.failures else "no ratio", colour=LOSS)]
    end = axis.x(ratio)
    colour, offset, anchor = (WIN, 4, "start") if ratio >= 1 else (LOSS, -4, "end")
    shape = rectangle(min(one, end), y - BAR + 1, abs(end - one), BAR, colour)
    return [name, shape, text(end + offset, y, f"{ratio:.2f}", anchor)]


def grid(axis: Axis, top: int, bottom: int) -> list[str]:
    shapes = []
    for tick in axis.ticks():
        shapes.append(rectangle(axis.x(tick) - 0.5, top, 1, bottom - top, INK if tick == 1 else GRID))
        shapes.append(text(axis.x(tick), bottom + ROW, f"{tick:g}x", "middle", FAINT))
    return shapes


def panel(axis: Axis, top: int, suite: str, scores: list[Score]) -> tuple[list[str], int]:
    """Returns the shapes of one suite, and where the next may start."""
    found = ratios(scores).values()
    heading = f"The {suite} suite" + (f": geometric mean {geometric_mean(found):.2f}x" if found else "")
    shapes, y = [text(2 * GAP, top, heading, bold=True)], top
    for group, members in by_group(scores).items():
        y += GAP
        shapes.append(text(2 * GAP, y + ROW, group, colour=FAINT))
        for score in members:
            y += ROW
            shapes += bar(axis, y, score)
    return grid(axis, top + GAP, y + GAP) + shapes, y + 3 * ROW


def draw(scores: list[Score]) -> str:
    shown = [0.5, 2, *ratios(scores).values()]
    axis = Axis(min(shown) / HEADROOM, max(shown) * HEADROOM)
    title = "The best peer's time over tcomp's: above 1, tcomp is faster"
    shapes, y = [text(WIDTH / 2, TOP // 2, title, "middle")], TOP
    for suite, members in by_suite(scores).items():
        drawn, y = panel(axis, y, suite, members)
        shapes += drawn
    size = f'width="{WIDTH}" height="{y}" viewBox="0 0 {WIDTH} {y}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([opening, f"<title>{title}</title>", rectangle(0, 0, WIDTH, y, "white"), *shapes, "</svg>\n"])
