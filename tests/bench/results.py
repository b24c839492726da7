"""Samples and targets, and the file that keeps each row's latest."""

import json
import math
from dataclasses import asdict, dataclass, field
from typing import Optional

import places

OURS = "aecron"


def quantile(samples, part):
    """By nearest rank, except that the median of an even number is the mean of the middle two."""
    ordered = sorted(samples)
    if part == 0.5:
        return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2
    return ordered[max(math.ceil(part * len(ordered)) - 1, 0)]


@dataclass
class Measure:
    """One quantity, for aecron and for whatever stands beside it."""

    title: str
    unit: str
    part: float = 0.5  # the quantile that is its figure
    under: Optional[float] = None  # targets for our own figure
    most: Optional[float] = None
    least: Optional[float] = None
    beats: dict = field(default_factory=dict)  # how many times lower than each peer's
    close: dict = field(default_factory=dict)  # a smaller factor that is not yet a miss
    grows: dict = field(default_factory=dict)  # at most how many times another figure of ours
    samples: dict = field(default_factory=dict)

    def add(self, *values, of=OURS):
        self.samples.setdefault(of, []).extend(values)

    def figure(self, of=OURS):
        return quantile(self.samples[of], self.part) if self.samples.get(of) else None


@dataclass
class Record:
    """A row's latest run."""

    conditions: dict
    measures: list = field(default_factory=list)
    errors: list = field(default_factory=list)


def load():
    rows = json.loads(places.RESULTS.read_text()) if places.RESULTS.exists() else {}
    return {name: Record(row["conditions"], [Measure(**each) for each in row["measures"]],
                         row["errors"]) for name, row in rows.items()}


def merge(records):
    draft = places.RESULTS.with_suffix(".new")
    draft.write_text(json.dumps({name: asdict(row) for name, row in (load() | records).items()}))
    draft.replace(places.RESULTS)
