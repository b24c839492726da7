"""Figures beside their targets, as Markdown."""

import math
from dataclasses import dataclass
from typing import Optional

from results import OURS, quantile

MET, CLOSE, MISSED, UNMEASURED, BEHIND = "met", "close", "**missed**", "not measured", "behind"


@dataclass
class Line:
    target: str = ""
    verdict: str = ""
    other: str = ""
    ratio: Optional[float] = None  # the peer's figure over ours, or for growth ours over the other


def number(value):
    """Three significant digits, or all that come before the point."""
    if value == int(value):
        return f"{value:,.0f}"
    return f"{value:,.{max(2 - math.floor(math.log10(abs(value))), 0)}f}"


def cell(measure, of):
    if measure.figure(of) is None:
        return ""
    samples = measure.samples[of]
    text = f"{number(measure.figure(of))} {measure.unit}".strip()
    if len(samples) > 1 and measure.part == 0.5:
        return f"{text} ({number(quantile(samples, 0.1))} to {number(quantile(samples, 0.9))})"
    return f"{text} (of {len(samples):,})" if len(samples) > 1 else text


def _own_lines(measure):
    ours = measure.figure()
    for words, limit, holds in (("under", measure.under, lambda limit: ours < limit),
                                ("at most", measure.most, lambda limit: ours <= limit),
                                ("at least", measure.least, lambda limit: ours >= limit)):
        if limit is not None:
            yield Line(f"{words} {number(limit)} {measure.unit}".strip(),
                       UNMEASURED if ours is None else MET if holds(limit) else MISSED)


def _line_beside(measure, other):
    ours, theirs = measure.figure(), measure.figure(other)
    limit, factor = measure.grows.get(other), measure.beats.get(other)
    target = f"grows at most {limit:g}x" if limit else f"{factor:g}x" if factor else ""
    if ours is None or theirs is None:
        return Line(target, UNMEASURED, other)
    if limit:
        return Line(target, MET if ours <= theirs * limit else MISSED, other, ours / theirs)
    if not ours or not theirs:
        return Line(target, BEHIND if ours > theirs else "", other)
    ratio = theirs / ours
    if not factor:
        return Line("", BEHIND if ratio < 1 else "", other, ratio)
    shortfall = CLOSE if ratio >= measure.close.get(other, factor) else MISSED
    return Line(target, MET if ratio >= factor else shortfall, other, ratio)


def lines(measure):
    others = dict.fromkeys([*measure.beats, *measure.grows, *measure.samples])
    beside = [_line_beside(measure, other) for other in others if other != OURS]
    return [*_own_lines(measure), *beside] or [Line()]


def _markdown(head, body):
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [head, ["---"] * len(head), *body])


def _figures(record):
    for measure in record.measures:
        ours = [measure.title, cell(measure, OURS)]
        for line in lines(measure):
            ratio = f"{number(line.ratio)}x" if line.ratio else ""
            yield [*ours, line.other, cell(measure, line.other), ratio, line.target, line.verdict]
            ours = ["", ""]


def render(records):
    """The figures, what went wrong, and the conditions of the rows."""
    head = ["Measure", OURS, "Beside", "Its figure", "Ratio", "Target", "Verdict"]
    parts = [_markdown(head, [cells for row in records.values() for cells in _figures(row)])]
    alike = {}
    for name, row in records.items():
        parts += [f"`{name}` did not finish: {error}\n" for error in row.errors]
        alike.setdefault("; ".join(row.conditions.values()), []).append(f"`{name}`")
    parts += [f"{', '.join(names)}: {conditions}.\n" for conditions, names in alike.items()]
    return "\n".join(parts)
