"""A claim, its criterion, and the verdict that the data give."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from handaxe.experiments.analysis.intervals import Estimate, interval_text

Verdict = Literal["holds", "unclear", "fails", "not testable"]
VERDICTS: tuple[Verdict, ...] = ("holds", "unclear", "fails", "not testable")
Source = Literal["paper", "misprint", "ours"]
# Claims of different sources are never added up.
SOURCES: dict[str, str] = {
    "paper": "The papers' claims",
    "misprint": "Suspected misprints, tested as printed",
    "ours": "Our own conjectures",
}
_GROUPS = {
    "classics": "The classics' claims",
    "extensions": "Our own conjectures in the extensions",
}
RULE = (
    "A claim holds if its whole 95% interval meets the criterion, fails if none of it does, and is "
    "otherwise unclear. A claim about several cases holds if it does in all and fails if it does "
    "in any; their intervals are widened to cover all at once. It is not testable if it rests on a "
    "figure that we lack. We read the papers as extracted text, so a misprint may be the "
    "extraction's."
)


@dataclass(frozen=True, slots=True)
class Criterion:
    """Where a measure must lie: between the bounds."""

    low: float = -math.inf
    high: float = math.inf

    def judge(self, low: float, high: float) -> Verdict:
        """Only a whole interval decides, so a lack of data never makes a claim hold."""
        if self.low < low and high < self.high:
            return "holds"
        if high <= self.low or low >= self.high:
            return "fails"
        return "unclear"

    def slack(self, low: float, high: float) -> float:
        """How far an interval is from breaking the criterion."""
        return min(low - self.low, self.high - high)

    def __str__(self) -> str:
        if self.high == math.inf:
            return f"above {self.low:g}"
        if self.low == -math.inf:
            return f"below {self.high:g}"
        return f"within {self.low:g} to {self.high:g}"


def above(bound: float) -> Criterion:
    return Criterion(low=bound)


def below(bound: float) -> Criterion:
    return Criterion(high=bound)


def near(centre: float, margin: float) -> Criterion:
    return Criterion(centre - margin, centre + margin)


class Case(NamedTuple):
    label: str
    value: float
    low: float
    high: float
    verdict: Verdict

    @property
    def interval(self) -> str:
        if self.verdict == "not testable":
            return ""
        return interval_text(self.value, self.low, self.high)


@dataclass(frozen=True, slots=True)
class Claim:
    statement: str
    source: Source
    measure: str  # or why there is none
    criterion: str
    cases: list[Case]  # the one that decides the verdict comes first

    @property
    def verdict(self) -> Verdict:
        return self.cases[0].verdict


def judge(
    statement: str,
    measure: str,
    criterion: Criterion,
    estimates: Mapping[str, Estimate],
    source: Source = "paper",
) -> Claim:
    """The claim holds if it does in every case, and fails if it does in any."""
    cases = []
    for label, estimate in estimates.items():
        margin = estimate.margin(len(estimates))
        low, high = estimate.value - margin, estimate.value + margin
        cases.append(Case(label, estimate.value, low, high, criterion.judge(low, high)))

    def standing(case: Case) -> tuple[int, float]:
        slack = criterion.slack(case.low, case.high)
        return -VERDICTS.index(case.verdict), math.inf if math.isnan(slack) else slack

    return Claim(statement, source, measure, str(criterion), sorted(cases, key=standing))


def tally(verdicts: Iterable[tuple[str, str, str]]) -> list[str]:
    """Count (group, source, verdict), in a sentence for each source and each further group."""
    counts = Counter(
        (_GROUPS.get(group, SOURCES[source]), verdict) for group, source, verdict in verdicts
    )
    plurals = {"holds": "hold", "fails": "fail"}
    sentences = []
    for title in (*SOURCES.values(), *_GROUPS.values()):
        parts = [
            f"{count} {plurals.get(verdict, verdict) if count > 1 else verdict}"
            for verdict in VERDICTS
            if (count := counts[title, verdict])
        ]
        if parts:
            sentences.append(f"{title}: {', '.join(parts)}.")
    return sentences


def first_zero(places: ArrayLike, values: ArrayLike) -> float:
    """Where a curve of straight pieces first rises through 0, or NaN if it never does."""
    places, values = np.asarray(places), np.asarray(values)
    if not (rises := np.flatnonzero((values[:-1] < 0) & (values[1:] >= 0))).size:
        return math.nan
    pair = slice(rises[0], rises[0] + 2)
    return float(np.interp(0, values[pair], places[pair]))
