"""Each target against a peer as a bar on a logarithmic scale, in SVG."""

import math
from xml.sax.saxutils import escape

import table

WIDTH, LEFT, RIGHT, TOP, STEP = 900, 430, 830, 84, 19
COLOURS = {table.MET: "#2a7ab0", table.CLOSE: "#e0a526", table.MISSED: "#c8442f"}
INK, FAINT = "#222222", "#dddddd"


def _text(x, y, words, anchor="start", weight="normal"):
    return (f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}" font-weight="{weight}" '
            f'fill="{INK}">{escape(words)}</text>')


def _box(x, y, width, height, colour):
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def _legend():
    yield _text(16, 24, "How many times faster or smaller aecron is than each peer", weight="bold")
    for i, (verdict, colour) in enumerate(COLOURS.items()):
        yield _box(16 + 80 * i, 36, 12, 12, colour)
        yield _text(33 + 80 * i, 46, verdict.strip("*"))
    yield _box(266, 34, 2, 16, INK)
    yield _text(274, 46, "target")


def _bar(y, line, target, place):
    ends = sorted([place(1), place(line.ratio)])
    yield _text(LEFT - 10, y + 11, line.other, "end")
    yield _box(ends[0], y + 1, max(ends[1] - ends[0], 1), 12, COLOURS[line.verdict])
    yield _box(place(target) - 1, y - 1, 2, 16, INK)
    yield _text(max(ends[1], place(target)) + 6, y + 11, f"{table.number(line.ratio)}x")


def draw(records):
    groups = [(measure, bars) for row in records.values() for measure in row.measures
              if (bars := [line for line in table.lines(measure)
                           if line.ratio and line.other in measure.beats])]
    powers = [math.log10(value) for measure, bars in groups for line in bars
              for value in (line.ratio, measure.beats[line.other])]
    low, high = math.floor(min([0, *powers])), math.ceil(max([1, *powers]))

    def place(ratio):
        return LEFT + (RIGHT - LEFT) * (math.log10(ratio) - low) / (high - low)

    shapes, y = [], TOP
    for measure, bars in groups:
        shapes.append(_text(16, y + 11, measure.title.replace("`", "")))
        for line in bars:
            shapes += _bar(y, line, measure.beats[line.other], place)
            y += STEP
        y += 6
    grid = [shape for ratio in (10 ** power for power in range(low, high + 1))
            for shape in (_box(place(ratio) - 0.5, TOP - 6, 1, y - TOP + 6, FAINT),
                          _text(place(ratio), TOP - 12, f"{ratio:,}x", "middle"))]
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 10}" '
        'font-family="sans-serif" font-size="12">',
        _box(0, 0, WIDTH, y + 10, "#ffffff"), *_legend(), *grid, *shapes, "</svg>\n"])
