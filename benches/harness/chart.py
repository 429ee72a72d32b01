"""One SVG chart of how far each result is from its target."""

import math
from html import escape
from textwrap import shorten

from .report import Row

LABELS, BARS, LINE, TOP = 470, 330, 20, 44
# The axis is logarithmic, and a bar stops at its ends.
LEAST, MOST = 0.5, 8
# The most characters that fit left of the bars.
LONGEST_LABEL = 76
MET, MISSED, INK, GRID = "#2a7f62", "#c2410c", "#1f2328", "#d0d7de"


def svg(suites: dict[str, list[Row]]) -> str:
    rows = [(suite, row, row.margin) for suite, all_rows in suites.items() for row in all_rows if row.margin]
    width, height = LABELS + BARS + 60, TOP + LINE * len(rows) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}"'
        f' font-family="sans-serif" font-size="12" fill="{INK}">',
        '<rect width="100%" height="100%" fill="white"/>',
        _text(LABELS + BARS / 2, 16, "Times better than the target", "middle"),
    ]
    for tick in (0.5, 1, 2, 4, 8):
        parts.append(f'<path d="M{_x(tick):.0f} {TOP - 6}V{height - 8}" stroke="{INK if tick == 1 else GRID}"/>')
        parts.append(_text(_x(tick), TOP - 10, f"{tick:g}×", "middle"))
    for number, (suite, row, margin) in enumerate(rows):
        y = TOP + LINE * number
        left, right = sorted((_x(1), _x(margin)))
        colour = MET if row.met else MISSED
        parts.append(f'<rect x="{left:.0f}" y="{y + 3}" width="{max(1, right - left):.0f}" height="13" fill="{colour}"/>')
        label = shorten(f"{suite}: {row.measure.replace('`', '')}", LONGEST_LABEL, placeholder="…")
        parts.append(_text(LABELS - 8, y + 14, label, "end"))
        parts.append(_text(right + 5, y + 14, f"{margin:.2f}" + ("" if row.met else " missed"), "start"))
    return "\n".join([*parts, "</svg>\n"])


def _x(margin: float) -> float:
    return LABELS + BARS * math.log(min(max(margin, LEAST), MOST) / LEAST, MOST / LEAST)


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(text)}</text>'
