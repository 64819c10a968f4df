"""The arithmetic of the papers' analyses."""

from typing import NamedTuple

import numpy as np
from scipy.stats import wilcoxon  # type: ignore[import-untyped]

from nextpick.models.evaluation.outcomes import Measure, Outcomes
from nextpick.models.evaluation.survey import Pair

WINDOW = 100
_LONGEST_CURVE = 1000


class Contrast(NamedTuple):
    """Two probabilities for each pair, and a one-sided Wilcoxon test that the first is higher.

    The test takes each user's mean difference, since one user's pairs are not independent.
    """

    first: np.ndarray
    second: np.ndarray
    users: int
    p_value: float | None


def curve_cohort(outcomes: Outcomes) -> Outcomes:
    """The users who reach the median number of selections, or the cap, and those selections."""
    length = min(int(np.median(outcomes.sizes)), _LONGEST_CURVE)
    return outcomes.where(outcomes.each(outcomes.sizes >= length) & (outcomes.order() < length))


def learning_curve(cohort: Outcomes, label: str, measure: Measure) -> np.ndarray:
    """At each selection, the mean of the latest `WINDOW` scores, or of all so far."""
    scores = cohort.by_selection(label, measure).reshape(len(cohort.users), -1).mean(axis=0)
    sums = np.convolve(scores, np.ones(WINDOW))[: len(scores)]
    curve: np.ndarray = sums / np.minimum(np.arange(len(scores)) + 1, WINDOW)
    return curve


def peak_against_rest(pairs: list[Pair]) -> Contrast:
    """As in the paper: the share of a pair's busiest hour, against the mean of its other hours."""
    peaks = np.array([pair.hours.max() / pair.hours.sum() for pair in pairs])
    return _contrast(pairs, peaks, (1 - peaks) / 23)


def peak_held_out(pairs: list[Pair]) -> Contrast:
    """The early half's peak hour: its share of the late half, against its share of other items."""
    pairs = [pair for pair in pairs if pair.others.any()]
    own = [pair.late[pair.early.argmax()] / pair.late.sum() for pair in pairs]
    usual = [pair.others[pair.early.argmax()] / pair.others.sum() for pair in pairs]
    return _contrast(pairs, np.array(own), np.array(usual))


def prominence(pair: Pair) -> float:
    """How far its most unusual hour exceeds the user's other items, in Poisson deviations."""
    expected = (pair.others + 1) / (pair.others.sum() + 24) * pair.hours.sum()
    return float(((pair.hours - expected) / np.sqrt(expected + 1)).max())


def _contrast(pairs: list[Pair], first: np.ndarray, second: np.ndarray) -> Contrast:
    numbers: dict[str, int] = {}
    owners = np.array([numbers.setdefault(pair.user, len(numbers)) for pair in pairs], int)
    gaps = np.bincount(owners, first - second) / np.bincount(owners)
    testable = np.count_nonzero(gaps) > 1
    p_value = float(wilcoxon(gaps, alternative="greater").pvalue) if testable else None
    return Contrast(first, second, len(numbers), p_value)


def upper_of_two_means(values: np.ndarray) -> np.ndarray:
    """Which values are in the higher of two k-means groups. In one dimension this is exact."""
    ordered = np.sort(values)
    if ordered[0] == ordered[-1]:
        return np.zeros(len(values), bool)
    below = np.arange(1, len(values))
    sums = np.cumsum(ordered - ordered.mean())[:-1]
    explained = sums**2 / below + sums**2 / (len(values) - below)
    upper: np.ndarray = values > ordered[explained.argmax()]
    return upper
