"""Comparisons, their targets, and their Markdown and JSON forms."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import median

# Samples are in seconds, bytes or scores; each unit is its size in those.
UNITS = {"µs": 1e-6, "ms": 1e-3, "MiB": 2**20, "nDCG@10": 1}
# The one unit in which more is better.
QUALITY = "nDCG@10"


@dataclass(frozen=True)
class Target:
    """A bound on a ratio: at least so many times better than the baseline, or at most so many times its cost."""

    at_least: bool
    times: float

    def __str__(self) -> str:
        return f"{'≥' if self.at_least else '≤'} {self.times:g}×"


def better_by(times: float) -> Target:
    return Target(at_least=True, times=times)


def within(times: float) -> Target:
    return Target(at_least=False, times=times)


@dataclass(frozen=True)
class Row:
    """spm against a baseline. A row without a target is there for information."""

    measure: str
    samples: Sequence[float]
    baseline: str
    baseline_samples: Sequence[float]
    target: Target | None
    unit: str = "ms"

    @property
    def cost(self) -> float:
        """spm's median as a multiple of the baseline's."""
        return median(self.samples) / median(self.baseline_samples)

    @property
    def margin(self) -> float | None:
        """How many times better than its target the result is."""
        if self.target is None:
            return None
        if self.unit == QUALITY:
            return self.cost / self.target.times
        return 1 / self.cost / self.target.times if self.target.at_least else self.target.times / self.cost

    @property
    def met(self) -> bool | None:
        return None if self.margin is None else self.margin >= 1


def markdown(suites: dict[str, list[Row]]) -> str:
    lines = [
        "| Suite | Measure | spm | Baseline | Its figure | Ratio | Target | Result |",
        "|---|---|--:|---|--:|--:|--:|---|",
    ]
    for suite, rows in suites.items():
        lines += (f"| {suite} | {' | '.join(_cells(row))} |" for row in rows)
    return "\n".join(lines)


def document(suites: dict[str, list[Row]]) -> list[dict[str, object]]:
    """Every row with all its samples, in the row's unit."""
    return [
        {
            "suite": suite,
            **asdict(row),
            "samples": [sample / UNITS[row.unit] for sample in row.samples],
            "baseline_samples": [sample / UNITS[row.unit] for sample in row.baseline_samples],
            "cost": row.cost,
            "met": row.met,
        }
        for suite, rows in suites.items()
        for row in rows
    ]


def _cells(row: Row) -> list[str]:
    ours, theirs = (f"{_figure(median(s) / UNITS[row.unit])} {row.unit}" for s in (row.samples, row.baseline_samples))
    as_gain = row.unit != QUALITY and row.cost < 1 and (row.target is None or row.target.at_least)
    ratio = f"{_figure(1 / row.cost)}× less" if as_gain else f"{_figure(row.cost)}× as much"
    result = {True: "met", False: "**missed**", None: ""}[row.met]
    return [row.measure, ours, row.baseline, theirs, ratio, str(row.target or "none"), result]


def _figure(value: float) -> str:
    """Three significant digits, or all those before the point."""
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f}"
